"""MIDI files that were sequenced from a score, and so carry their beats, metre, key and hands."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import mido
import numpy as np

from rtamt.errors import RtamtError
from rtamt.midi.reader import from_messages
from rtamt.notes import Performance
from rtamt.score.keys import parse_key
from rtamt.score.options import Metre
from train.data.midi import midi_files

# Kept from training and tuning, for `python -m bench score`.
HELD_OUT = ("Albeniz", "Brahms", "Grieg", "Haydn", "Mendelssohn", "Schumann", "Tchaikovsky")
_SHORTEST_SECTION_BARS = 8


@dataclass(frozen=True)
class Section:
    """A stretch in one metre, timed in quarter notes from its first barline."""

    name: str
    composer: str  # the folder that held the file
    is_opening: bool
    metre: Metre
    fifths: int  # the key signature at its start
    key_quarters: float  # how long that lasts
    score: Performance  # with quarters where the fields say seconds
    left: np.ndarray  # for each note, 1 for the left hand, 0 for the right, -1 if its track does not say
    clock: np.ndarray  # (quarters and seconds, points)

    def performed(self, clock: np.ndarray | None = None) -> Performance:
        """The notes stay in the score's order."""
        quarters, seconds = self.clock if clock is None else clock
        notes = self.score.notes.copy()
        for time in ("onset_s", "offset_s"):
            notes[time] = np.interp(notes[time], quarters, seconds)
        return Performance(notes, np.interp(self.score.pedal_s, quarters, seconds))


def read_sections(path: Path) -> list[Section]:
    """From a folder or tar archive with a folder for each composer. Tracks are named for their hand."""
    sections = [section for name, midi in midi_files(path) for section in _sections(name, midi)]
    if not sections:
        raise RtamtError(f"{path} holds no MIDI file with a time signature and a track named 'left'")
    return sorted(sections, key=lambda section: (section.composer, section.name))


def _sections(path: Path, midi: mido.MidiFile) -> Iterator[Section]:
    def timed(track: mido.MidiTrack) -> list[tuple[float, mido.Message]]:
        ticks = itertools.accumulate(message.time for message in track)
        return [(tick / midi.ticks_per_beat, message) for tick, message in zip(ticks, track, strict=True)]

    tracks = [timed(track) for track in midi.tracks]
    everything = sorted(itertools.chain(*tracks), key=lambda event: event[0])
    hands: dict[tuple[float, int], int] = {}
    for track, events in zip(midi.tracks, tracks, strict=True):
        if "left" in track.name.lower() or "right" in track.name.lower():
            hands |= {
                (at, each.note): "left" in track.name.lower()
                for at, each in events
                if each.type == "note_on" and each.velocity
            }
    if not any(hands.values()):
        return
    whole, end = from_messages(everything), everything[-1][0]
    tempos = {0.0: 500000} | {at: each.tempo for at, each in everything if each.type == "set_tempo"}
    quarters = np.r_[list(tempos), end + 1]
    seconds = np.r_[0, np.cumsum(np.diff(quarters) * list(tempos.values()) / 1e6)]
    keys = {0.0: 0} | {at: parse_key(each.key).fifths for at, each in everything if each.type == "key_signature"}
    metres = {at: Metre(each.numerator, each.denominator) for at, each in everything if each.type == "time_signature"}

    is_opening = True
    for (start, metre), stop in zip(metres.items(), [*metres, end][1:], strict=True):
        notes = whole.notes[(whole.notes["onset_s"] >= start) & (whole.notes["onset_s"] < stop)]
        if stop - start < _SHORTEST_SECTION_BARS * metre.bar or len(notes) < 20:
            continue
        left = np.array([hands.get((at, pitch), -1) for at, _, pitch, _ in notes.tolist()])
        for time in ("onset_s", "offset_s"):
            notes[time] -= start
        fifths = keys[max(at for at in keys if at <= start)]
        key_stop = min((at for at in keys if at > start and keys[at] != fifths), default=stop)
        clock = np.stack([quarters - start, seconds - np.interp(start, quarters, seconds)])
        score = Performance(notes, whole.pedal_s[(whole.pedal_s[:, 1] > start) & (whole.pedal_s[:, 0] < stop)] - start)
        yield Section(
            path.stem, path.parent.name, is_opening and start < 16, metre, fifths, key_stop - start, score, left, clock
        )
        is_opening = False
