"""The keyboard, and a performance's notes and pedal as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

KEYS = 88
LOWEST_PITCH = 21
HIGHEST_PITCH = LOWEST_PITCH + KEYS - 1
PEDAL = -1  # stands for the sustain pedal where a key or a note is expected
NOTE = np.dtype([("onset_s", "f8"), ("offset_s", "f8"), ("pitch", "i2"), ("velocity", "i2")])
_NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")


def note_name(pitch: int) -> str:
    """Middle C, pitch 60, is C4."""
    return f"{_NAMES[pitch % 12]}{pitch // 12 - 1}"


def note_array(rows: Iterable[tuple[float, float, int, int]]) -> np.ndarray:
    """A ``NOTE`` array in order of onset, from (onset_s, offset_s, pitch, velocity) rows."""
    return np.sort(np.array(list(rows), dtype=NOTE), order=["onset_s", "pitch"])


@dataclass(frozen=True)
class Performance:
    """What the fingers and the sustain pedal did."""

    notes: np.ndarray  # NOTE, in order of onset
    pedal_s: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # (presses, down and up)

    def pedal_down(self, times_s: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.pedal_s.ravel(), times_s, side="right") % 2 == 1

    def between(self, start_s: float, end_s: float) -> "Performance":
        """The notes that are struck from ``start_s`` until ``end_s``, and the pedal, all let go by then."""
        notes = self.notes[(start_s <= self.notes["onset_s"]) & (self.notes["onset_s"] < end_s)]
        notes["offset_s"] = np.minimum(notes["offset_s"], end_s)
        pedal_s = self.pedal_s[(start_s < self.pedal_s[:, 1]) & (self.pedal_s[:, 0] < end_s)]
        return Performance(notes, pedal_s.clip(start_s, end_s))

    def later(self, by_s: float) -> "Performance":
        notes = self.notes.copy()
        notes["onset_s"] += by_s
        notes["offset_s"] += by_s
        return Performance(notes, self.pedal_s + by_s)

    def sustained(self) -> np.ndarray:
        """The notes, lengthened by the pedal up to each key's next strike."""
        notes = self.notes.copy()
        if len(self.pedal_s):
            press = np.searchsorted(self.pedal_s[:, 0], notes["offset_s"], side="right") - 1
            lifted_s = np.where(press >= 0, self.pedal_s[press, 1], -np.inf)
            notes["offset_s"] = np.maximum(notes["offset_s"], lifted_s)
        for pitch in np.unique(notes["pitch"]):
            same = np.flatnonzero(notes["pitch"] == pitch)
            notes["offset_s"][same[:-1]] = np.minimum(notes["offset_s"][same[:-1]], notes["onset_s"][same[1:]])
        return notes
