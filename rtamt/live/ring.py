"""The buffer between the audio callback and the worker."""

import threading
import time

import numpy as np


class RingBuffer:
    """For one writer and one reader. The writer never waits and never allocates a buffer.

    Positions count samples from the start of the stream. A reader that is lapped loses
    the oldest audio, and learns of it from ``read``.
    """

    def __init__(self, capacity: int, channels: int) -> None:
        self._data = np.zeros((capacity, channels), np.float32)
        self._claimed = 0  # moves before a write, so that the reader can tell a torn copy
        self._wake = threading.Lock()  # a binary semaphore: the reader acquires it, and the writer only releases it
        self.written = 0
        self.last_write = (0, 0.0)  # ``written``, and the monotonic time at which it was reached

    def write(self, block: np.ndarray) -> None:
        capacity = len(self._data)
        self._claimed = end = self.written + len(block)
        block = block[-capacity:]
        start = (end - len(block)) % capacity
        first = min(len(block), capacity - start)
        self._data[start : start + first] = block[:first]
        self._data[: len(block) - first] = block[first:]
        self.written = end
        self.last_write = end, time.monotonic()
        if self._wake.locked():
            self._wake.release()

    def wait(self, position: int, timeout_s: float) -> bool:
        """Sleep until the next write, unless ``position`` has been reached. True if it then has."""
        self._wake.acquire(blocking=False)
        if self.written < position:
            self._wake.acquire(timeout=timeout_s)
        return self.written >= position

    def read(self, position: int, count: int) -> np.ndarray | None:
        """A copy of samples that have been written, or None if they have been written over."""
        block = self._data[position % len(self._data) :][:count]
        block = np.concatenate([block, self._data[: count - len(block)]])
        return block if self._claimed - position <= len(self._data) else None
