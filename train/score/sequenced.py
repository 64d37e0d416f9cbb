"""MIDI files that were sequenced from a score, and so carry their beats, metre, key and hands."""

import io
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import mido
import numpy as np

from rtamt.midi.reader import from_messages, open_midi
from rtamt.score.keys import parse_key
from rtamt.score.options import Metre
from train.score.sections import LEFT, RIGHT, UNKNOWN, Bar, Section, split


def read_sequenced(work: str, content: bytes) -> Iterator[Section]:
    """Tracks are named for their hand. A file with no left hand is not taken for a score."""
    midi = open_midi(Path(work), io.BytesIO(content))

    def timed(track: mido.MidiTrack) -> list[tuple[float, mido.Message]]:
        ticks = itertools.accumulate(message.time for message in track)
        return [(tick / midi.ticks_per_beat, message) for tick, message in zip(ticks, track, strict=True)]

    tracks = [timed(track) for track in midi.tracks]
    staves = {
        (at, each.note): staff
        for track, events in zip(midi.tracks, tracks, strict=True)
        for staff, name in ((RIGHT, "right"), (LEFT, "left"))
        for at, each in (events if name in track.name.lower() else ())
        if each.type == "note_on" and each.velocity
    }
    if LEFT not in staves.values():
        return
    everything = sorted(itertools.chain(*tracks), key=lambda event: event[0])
    whole, end = from_messages(everything), everything[-1][0]
    tempos = {0.0: 500000} | {at: each.tempo for at, each in everything if each.type == "set_tempo"}
    quarters = np.r_[list(tempos), end + 1]
    seconds = np.r_[0, np.cumsum(np.diff(quarters) * list(tempos.values()) / 1e6)]
    keys = {0.0: 0} | {at: parse_key(each.key).fifths for at, each in everything if each.type == "key_signature"}
    metres = {at: Metre(each.numerator, each.denominator) for at, each in everything if each.type == "time_signature"}

    bars = []
    for (first, metre), stop in zip(metres.items(), [*metres, end][1:], strict=True):
        for start in np.arange(first, stop, float(metre.bar)).tolist():
            quarter_s = np.ptp(np.interp([start, start + float(metre.bar)], quarters, seconds)) / float(metre.bar)
            bars.append(Bar(start, metre, keys[max(at for at in keys if at <= start)], quarter_s, ""))
    rows = [
        (start, stop - start, pitch, staves.get((start, pitch), UNKNOWN), 0, velocity)
        for start, stop, pitch, velocity in whole.notes.tolist()
    ]
    for barline, section in split(work, rows, bars, end):
        yield replace(section, clock=np.stack([quarters - barline, seconds]), pedal=whole.pedal_s - barline)
