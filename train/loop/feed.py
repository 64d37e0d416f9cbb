"""Batches for the steps of a run, drawn while earlier ones are learned.

A draw gives ``windows`` batches in a row, cut from the same streams. A round takes ``interleave`` draws, and visits
them in turn, window by window, so that neighbouring steps learn from different streams.
"""

import itertools
import multiprocessing
import os
import pickle
import shutil
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib

from rtamt.errors import RtamtError
from train.loop.config import TrainConfig

Draw = Callable[[int], list[Any]]
"""From a draw's number to its batches."""

_draw: Draw  # in a renderer's process


def batches(drawn: Callable[[Iterator[int]], Iterator[list[Any]]], config: TrainConfig, start: int) -> Iterator[Any]:
    """For each step from ``start`` on. ``drawn`` turns the numbers of draws into their batches."""
    first_round, skipped = divmod(start, config.round_steps)
    first_fresh, uses_gone = divmod(first_round, 1 + config.repeats)
    draws = drawn(itertools.count(first_fresh * config.interleave))

    def every() -> Iterator[Any]:
        while True:
            some = list(itertools.islice(draws, config.interleave))
            yield from [batch for window in zip(*some, strict=True) for batch in window] * (1 + config.repeats)

    gone = uses_gone * config.round_steps + skipped
    return itertools.islice(every(), gone, gone + config.steps - start)


def one_ahead(batches: Iterator[Any]) -> Generator[Any]:
    """A thread fetches the next while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def _adopt(path: Path) -> None:
    def follow_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _draw
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_the_parent, daemon=True).start()
    _draw = joblib.load(path, mmap_mode="c")  # so that all the processes share one copy of the samples


def _store(number: int, folder: Path) -> Path:
    with (path := folder / str(number)).open("wb") as file:
        pickle.dump(_draw(number), file, pickle.HIGHEST_PROTOCOL)
    return path


@contextmanager
def renderers(
    draw: Draw, processes: int, ahead: int, folder: Path
) -> Iterator[Callable[[Iterator[int]], Iterator[Any]]]:
    """A GPU learns faster than one core renders, or a pipe carries. So ``processes`` leave their draws in ``folder``.

    They are spawned, since a fork would copy JAX's threads and locks. Each works on one draw, and ``ahead`` more wait.
    """
    if not processes:
        yield lambda numbers: map(draw, numbers)
        return

    def collect(numbers: Iterator[int]) -> Iterator[Any]:
        orders = (pool.submit(_store, number, folder) for number in numbers)
        try:
            coming = deque(itertools.islice(orders, processes + ahead))
            while coming:
                coming.extend(itertools.islice(orders, 1))
                with (path := coming.popleft().result()).open("rb") as file:
                    windows = pickle.load(file)
                path.unlink()
                yield windows
        except BrokenProcessPool as error:
            advice = "the same command goes on from the last checkpoint; if memory ran out, use fewer --renderers"
            raise RtamtError(f"a renderer's process died: {advice}") from error

    folder.mkdir(parents=True, exist_ok=True)
    joblib.dump(draw, folder / "draw")
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _adopt, (folder / "draw",))
    try:
        yield collect
    finally:
        pool.shutdown(cancel_futures=True)
        shutil.rmtree(folder)
