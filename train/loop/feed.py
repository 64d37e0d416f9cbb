"""Batches for the steps of a run, drawn while earlier ones are learned."""

import itertools
import multiprocessing
import pickle
import shutil
import signal
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

Draw = Callable[[int], Any]
"""From a step's number to its batch."""

ROUND = 16  # steps between two uses of one batch
_AHEAD = 2  # batches for each process
_draw: Draw  # in a forked process


def _first_use(step: int, repeats: int) -> int:
    return step - step // ROUND % (1 + repeats) * ROUND


def _is_fresh(step: int, steps: range, repeats: int) -> bool:
    return _first_use(step, repeats) == step or step - ROUND < steps.start


def fresh_steps(steps: range, repeats: int) -> Iterator[int]:
    """The steps whose batches have to be drawn. A resumed run draws again those that it is still to repeat."""
    return (_first_use(step, repeats) for step in steps if _is_fresh(step, steps, repeats))


def repeated(fresh: Iterator[Any], steps: range, repeats: int) -> Iterator[Any]:
    """A batch for each step, from those of ``fresh_steps``."""
    kept: deque[Any] = deque(maxlen=ROUND if repeats else 1)
    for step in steps:
        kept.append(next(fresh) if _is_fresh(step, steps, repeats) else kept[0])
        yield kept[-1]


def one_ahead(batches: Iterator[Any]) -> Generator[Any]:
    """A thread fetches the next while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def _adopt(draw: Draw) -> None:
    global _draw
    _draw = draw
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _store(step: int, folder: Path) -> Path:
    with (path := folder / str(step)).open("wb") as file:
        pickle.dump(_draw(step), file, pickle.HIGHEST_PROTOCOL)
    return path


def _collect(pool: Pool, steps: Iterator[int], ahead: int, folder: Path) -> Iterator[Any]:
    orders = (pool.apply_async(_store, (step, folder)) for step in steps)
    coming = deque(itertools.islice(orders, ahead))
    while coming:
        coming.extend(itertools.islice(orders, 1))
        with (path := coming.popleft().get()).open("rb") as file:
            batch = pickle.load(file)
        path.unlink()
        yield batch


@contextmanager
def drawn(draw: Draw, steps: Iterator[int], processes: int, folder: Path) -> Iterator[Iterator[Any]]:
    """A GPU learns faster than one core renders, or a pipe carries. So ``processes`` leave batches in ``folder``."""
    if not processes:
        yield map(draw, steps)
        return
    folder.mkdir(exist_ok=True)
    with warnings.catch_warnings(action="ignore"):  # JAX warns of any fork, but these processes never call it
        pool = multiprocessing.get_context("fork").Pool(processes, _adopt, (draw,))
    try:
        with pool:
            yield _collect(pool, steps, _AHEAD * processes, folder)
    finally:
        shutil.rmtree(folder)
