"""Notes as arrays, and how MIDI messages and files become them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import mido
import numpy as np

from rtamt.errors import RtamtError

KEYS = 88
LOWEST_PITCH = 21
HIGHEST_PITCH = LOWEST_PITCH + KEYS - 1
SUSTAIN_CONTROL = 64
MIDI_SUFFIXES = (".mid", ".midi")
NOTE = np.dtype([("onset_s", "f8"), ("offset_s", "f8"), ("pitch", "i2"), ("velocity", "i2")])
_DRUM_CHANNEL = 9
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


def from_messages(timed: Iterable[tuple[float, mido.Message]]) -> Performance:
    """Pair up (time_s, message) events. Whatever is still down ends with the last event."""
    rows = []
    presses = []
    held: dict[int, tuple[float, int]] = {}
    restruck_s: dict[int, float] = {}
    pedal_since_s = None
    time_s = 0.0
    for time_s, message in timed:
        if message.type in ("note_on", "note_off"):
            strike = message.type == "note_on" and message.velocity > 0
            if not strike and restruck_s.pop(message.note, None) == time_s:
                continue  # the last note's end, written just after this one's start
            if message.note in held:
                onset_s, velocity = held.pop(message.note)
                if time_s > onset_s or not strike:  # else two voices share one strike
                    rows.append((onset_s, time_s, message.note, velocity))
                if strike:
                    restruck_s[message.note] = time_s
            if strike:
                held[message.note] = time_s, message.velocity
        elif message.is_cc(SUSTAIN_CONTROL):
            if message.value >= 64 and pedal_since_s is None:
                pedal_since_s = time_s
            elif message.value < 64 and pedal_since_s is not None:
                presses.append((pedal_since_s, time_s))
                pedal_since_s = None
    rows += [(onset_s, time_s, pitch, velocity) for pitch, (onset_s, velocity) in held.items()]
    if pedal_since_s is not None:
        presses.append((pedal_since_s, time_s))
    return Performance(note_array(rows), np.array(presses).reshape(-1, 2))


def is_midi(path: Path) -> bool:
    return path.suffix.lower() in MIDI_SUFFIXES


def open_midi(path: Path, file: IO[bytes] | None = None) -> mido.MidiFile:
    """With ``file``, ``path`` is only its name."""
    try:
        midi = mido.MidiFile(path, file=file, clip=True)
    except (OSError, EOFError, ValueError, TypeError, IndexError, mido.KeySignatureError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is cut short"
        raise RtamtError(f"cannot read {path} as MIDI: {cause}") from error
    if midi.type == 2 or midi.ticks_per_beat <= 0:
        raise RtamtError(f"cannot read {path} as MIDI: save it as type 0 or 1, timed in beats")
    return midi


def from_midi(midi: mido.MidiFile) -> Performance:
    """Every track, less the drums. A file with notes on the drums' channel alone is a take that was sent there."""
    channels = {message.channel for track in midi.tracks for message in track if message.type == "note_on"}
    drums = _DRUM_CHANNEL if channels != {_DRUM_CHANNEL} else -1

    def timed() -> Iterator[tuple[float, mido.Message]]:
        time_s = 0.0
        for message in midi:
            time_s += message.time
            if getattr(message, "channel", None) != drums:
                yield time_s, message

    return from_messages(timed())


def read_midi(path: Path) -> Performance:
    return from_midi(open_midi(path))
