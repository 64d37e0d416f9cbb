"""From MIDI messages and files to a performance."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import mido
import numpy as np

from rtamt.errors import RtamtError
from rtamt.midi.messages import SUSTAIN_CONTROL
from rtamt.notes import Performance, note_array

MIDI_SUFFIXES = (".mid", ".midi")
_DRUM_CHANNEL = 9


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
