"""Timing a worker, from the arrival of a sample until the notes that it settles are out."""

import bisect
import time
from typing import NamedTuple

import mido
import numpy as np

from rtamt.live.ring import RingBuffer
from rtamt.live.sources import RING_S
from rtamt.live.worker import Worker
from rtamt.metrics import match_live
from rtamt.notes import note_array


class NoteTimes(NamedTuple):
    """For each strike that was heard."""

    pitch: np.ndarray
    model_s: np.ndarray  # how much of its sound the engine had taken in
    compute_s: np.ndarray  # from the arrival of the last of that sound to the message


class _StampedRing(RingBuffer):
    def __init__(self, capacity: int, channels: int) -> None:
        super().__init__(capacity, channels)
        self._arrivals: list[tuple[int, float]] = []

    def write(self, block: np.ndarray) -> None:
        self._arrivals.append((self.written + len(block), time.perf_counter()))
        super().write(block)

    def since_arrival_s(self, position: int) -> float:
        return time.perf_counter() - self._arrivals[bisect.bisect_left(self._arrivals, (position,))][1]


class Stopwatch:
    """Make it before the source starts. Waking the worker is in each time, and so is any backlog."""

    def __init__(self, worker: Worker) -> None:
        self.hops_s: list[float] = []
        self._worker = worker
        self._note_ons: list[tuple[float, int, float]] = []  # the stream's time, the pitch, and the compute
        worker.source.ring = self._ring = _StampedRing(RING_S * worker.source.sample_rate, worker.source.channels)
        worker.audio_listeners.append(lambda *_: self.hops_s.append(self._compute_s()))
        worker.router.listeners.append(self._stamp)

    def note_times(self, truth: np.ndarray, late_s: float = 0.0) -> NoteTimes:
        """``late_s`` is how long after ``truth`` its sound came in."""
        note_ons = sorted(self._note_ons)
        heard = note_array((out_s - late_s, out_s, pitch, 0) for out_s, pitch, _ in note_ons)
        true, found = match_live(truth, heard).T
        compute_s = np.array([spent_s for *_, spent_s in note_ons])
        return NoteTimes(truth["pitch"][true], heard["onset_s"][found] - truth["onset_s"][true], compute_s[found])

    def _compute_s(self) -> float:
        return self._ring.since_arrival_s(round(self._worker.engine.time_s * self._worker.source.sample_rate))

    def _stamp(self, message: mido.Message) -> None:
        if message.type == "note_on":
            self._note_ons.append((self._worker.engine.time_s, message.note, self._compute_s()))
