"""Blocks of samples."""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from rtamt.errors import RtamtError

_LOUDEST_SAMPLE = 2.0**32  # past the scale of any integer format, and short of overflowing the filters' power


def sanitise(samples: np.ndarray) -> np.ndarray:
    """Silence what is not a number, so that one bad sample cannot poison a recursive state."""
    return np.where(np.abs(samples) <= _LOUDEST_SAMPLE, samples, 0)


def as_floats(samples: npt.ArrayLike) -> np.ndarray:
    """A program's samples, of shape (n,) or (n, channels), as floats with a full scale of 1."""
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise RtamtError("samples must be an array of numbers, with as many in each row") from error
    # A list of Python's integers becomes 64-bit ones, whose full scale nobody can have meant.
    whole = array.dtype.kind in "iu" and array.dtype.itemsize <= 4
    if array.ndim not in (1, 2) or array.shape[1:] == (0,) or (array.size and not (whole or array.dtype.kind == "f")):
        given = f"{array.dtype} of shape {array.shape}"
        raise RtamtError(f"samples must be floats or integers of up to 32 bits, as (n,) or (n, channels), not {given}")
    if whole:
        floats = array / np.float32(2 ** (8 * array.dtype.itemsize - 1))
        return floats - 1 if array.dtype.kind == "u" else floats
    return array.astype(np.float32) if array.dtype == np.float16 else array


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
