"""Blocks of samples."""

from collections.abc import Iterator

import numpy as np

_LOUDEST_SAMPLE = 100.0  # 40 dB over full scale; far below what would overflow the filters' power


def sanitise(samples: np.ndarray) -> np.ndarray:
    """Silence what is not a number, so that one bad sample cannot poison a recursive state."""
    return np.where(np.abs(samples) <= _LOUDEST_SAMPLE, samples, 0)


def regroup(blocks: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same samples in blocks of ``size``, but for a shorter last one."""
    waiting: list[np.ndarray] = []
    count = 0
    for block in blocks:
        waiting.append(block)
        count += len(block)
        if count >= size:
            *whole, rest = np.split(np.concatenate(waiting), range(size, count + 1, size))
            yield from whole
            waiting, count = [rest], len(rest)
    if count:
        yield np.concatenate(waiting)
