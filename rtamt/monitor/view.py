"""What the page draws, read from a running worker without holding it up."""

import base64
import itertools
import math
from collections import deque
from statistics import median
from typing import Any

import mido
import numpy as np

from rtamt.audio import tuning
from rtamt.audio.blocks import sanitise
from rtamt.live.worker import Worker
from rtamt.monitor.harmony import Harmony
from rtamt.monitor.level import LevelAdvice

HOPS_PER_FRAME = 3
_FLOOR_DB = -100
_GATED_SHOWN_S = 1.5
_TUNING_MEMORY = 0.97


def decibels(amplitude: float) -> float:
    return max(_FLOOR_DB, 20 * math.log10(amplitude + 1e-9))


class View:
    """Pitches here are the keys that were struck, before any transposition, so that they line up with the CQT."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._sounding: dict[tuple[int, int], tuple[int, int]] = {}  # by channel and note: pitch and velocity
        self._events: deque[tuple[int, float, int, int]] = deque(maxlen=400)
        self._numbers = itertools.count(1)
        self._ended_s = self._tuned_s = -math.inf
        self._arrows = 0j
        self._harmony, self._level = Harmony(), LevelAdvice(0)
        self._judged_input = worker.source, worker.channel

    @property
    def sounded_s(self) -> float:
        """When a note last sounded."""
        return self._worker.engine.time_s if self._sounding else self._ended_s

    def hear(self, _audio: np.ndarray, start_s: float, _rate: int) -> None:
        """Called by the worker for each hop."""
        worker = self._worker
        if self._judged_input != (worker.source, worker.channel):
            self._judged_input, self._level = (worker.source, worker.channel), LevelAdvice(start_s)
        self._level.hop(worker.peaks[-1], start_s)

    def notice(self, message: mido.Message) -> None:
        """Called by whoever sends a message."""
        if message.is_cc():
            return
        voice = message.channel, message.note
        if message.velocity:
            pitch = message.note - self._worker.engine.options.transpose
            self._sounding[voice] = pitch, message.velocity
            self._level.strike(message.time)
        else:
            pitch, _ = self._sounding.pop(voice)
            self._ended_s = message.time
        self._harmony.notice(message.time, pitch, message.velocity)
        self._events.append((next(self._numbers), round(message.time, 3), pitch, message.velocity))

    def events_after(self, number: int) -> list[tuple[int, float, int, int]]:
        """Rows of (number, time, pitch, velocity). A page that has missed hundreds gets only the newest."""
        return list(itertools.takewhile(lambda event: event[0] > number, reversed(self._events.copy())))[::-1]

    def frame(self) -> dict[str, Any]:
        worker, engine = self._worker, self._worker.engine
        now_s = engine.time_s
        peak = max(list(worker.peaks.copy())[-2 * HOPS_PER_FRAME :])
        sounding = dict(self._sounding.copy().values())
        if sounding and now_s - self._tuned_s > tuning.WINDOW_S:
            self._tuned_s = now_s
            self._arrows = _TUNING_MEMORY * self._arrows + self._detuning()
        spectrum = (2 * (engine.spectrum_db() - _FLOOR_DB)).clip(0, 255).astype(np.uint8)  # in half decibels
        compute_s = worker.compute_s.copy()
        return {
            "time_s": round(now_s, 3),
            "level_db": round(decibels(peak * engine.options.gain), 1),
            "advice": self._level.advice,
            "gated": now_s - engine.gated_s < _GATED_SHOWN_S,
            "spectrum": base64.b64encode(spectrum.tobytes()).decode(),
            "sounding": sounding,
            "pedal": worker.router.pedal_down(),
            "chord": self._harmony.name(now_s),
            "a4_hz": round(tuning.a4_hz(self._arrows), 1) if self._arrows else None,
            "compute_ms": round(1000 * median(compute_s), 2),
            "worst_ms": round(1000 * max(compute_s), 2),
            "dropouts": worker.dropouts,
            "channel": worker.picker.channel + 1,
        }

    def last_audio(self, length_s: float) -> np.ndarray:
        """Of the channel that is heard, before the gain."""
        source, channel = self._worker.source, self._worker.picker.channel
        end = source.ring.written
        count = min(end, round(length_s * source.sample_rate))
        block = source.ring.read(end - count, count)
        return np.zeros(0) if block is None else sanitise(block[:, min(channel, source.channels - 1)])

    def _detuning(self) -> complex:
        return complex(tuning.detuning(self.last_audio(tuning.WINDOW_S)[:, None], self._worker.source.sample_rate)[0])
