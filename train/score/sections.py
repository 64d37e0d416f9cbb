"""Written music, whatever file it came from. Times are in quarter notes."""

import enum
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtamt.score.options import Metre

WRITTEN = np.dtype(
    [("start", "f8"), ("length", "f8"), ("pitch", "i2"), ("staff", "i1"), ("signs", "i1"), ("velocity", "i2")]
)
RIGHT, LEFT, SINGER, UNKNOWN = range(4)  # the values of "staff"
_FEWEST_BARS = 8
_FEWEST_ONSETS = 32
# A usual beat in seconds, for a score with no metronome mark. The first match counts.
_PACES = {
    r"larg|adagio|lent|grave|funèbre|noct": 1.2,
    r"andantino|moderato": 0.68,
    r"andante|sostenuto": 0.88,
    r"allegretto|pol+on|polacca|maestoso|men?uet": 0.6,
    r"presto|scherzo|galop": 0.33,
    r"vivace|vivo|mazur|valse|wal[cz]": 0.4,
    r"allegro": 0.46,
    r"": 0.56,
}


class Sign(enum.IntEnum):
    """The bits of "signs"."""

    GRACE = 1
    TRILL = 2
    MORDENT = 4
    STACCATO = 8
    FERMATA = 16
    ARPEGGIO = 32
    CROSSED = 64  # it is printed on the other hand's staff


class Bar(NamedTuple):
    start: float
    metre: Metre
    fifths: int
    quarter_s: float  # 0 where the score has no metronome mark
    heading: str  # the words that give its tempo


@dataclass(frozen=True)
class Section:
    """A stretch with one metre and one key signature, timed from its first barline."""

    work: str  # its source and name; the editions of a work share it
    is_opening: bool
    metre: Metre
    fifths: int
    quarter_s: float
    notes: np.ndarray  # WRITTEN, in order of start and pitch; a velocity is 0 unless it was sequenced
    clock: np.ndarray | None = None  # a sequenced file's tempo map: (quarters and seconds, points)
    pedal: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))


def home_staves(notes: np.ndarray) -> np.ndarray:
    """The staff of each note's voice, and so of its hand, even where it is printed across."""
    is_crossed = (notes["signs"] & Sign.CROSSED > 0) & (notes["staff"] != UNKNOWN)
    return np.where(is_crossed, LEFT + RIGHT - notes["staff"], notes["staff"])


def _usual_quarter_s(heading: str, metre: Metre, onsets: np.ndarray) -> float:
    """By the words, and slower the more notes a beat holds."""
    beat_s = next(pace for words, pace in _PACES.items() if re.search(words, heading.lower()))
    crowding = len(onsets) * float(metre.beat) / np.ptp(onsets) / (3.2 if metre.is_compound else 2.4)
    return beat_s * (1.3 if metre.is_compound else 1) * crowding**0.45 / float(metre.beat)


def split(work: str, rows: list, bars: list[Bar], end: float) -> Iterator[tuple[float, Section]]:
    """Each section and its first barline. A bar of odd length ends one, unless it is a pickup or split by a repeat."""
    notes = np.array(rows, WRITTEN)
    notes["start"] = notes["start"].round(5)
    notes.sort(order=["start", "pitch"])
    lengths = np.diff([*(bar.start for bar in bars), end])
    spans = [(bar, length) for bar, length in zip(bars, lengths, strict=True) if length > 1e-3]
    grids: list[tuple[Metre, int, float] | None] = [None]
    for bar, length in reversed(spans):
        spare = float(bar.metre.bar) - length
        full = bar.metre, bar.fifths, round(round(bar.start, 3) % float(bar.metre.bar), 3)
        is_short = spare > 1e-3 and grids[-1] is not None and grids[-1][:2] == full[:2]
        grids.append(full if abs(spare) < 1e-3 else grids[-1] if is_short else None)

    for grid, run in itertools.groupby(zip(grids[:0:-1], spans, strict=True), lambda pair: pair[0]):
        inside = [span for _, span in run]
        if grid is None or len(inside) < _FEWEST_BARS:
            continue
        (metre, fifths, phase), first, (last, length) = grid, inside[0][0], inside[-1]
        part = notes[slice(*np.searchsorted(notes["start"], [first.start - 1e-3, last.start + length - 1e-3]))].copy()
        if len(onsets := np.unique(part["start"])) < _FEWEST_ONSETS:
            continue
        barline = first.start - (first.start - phase + 1e-2) % float(metre.bar) + 1e-2
        part["start"] = (part["start"] - barline).round(4).clip(0)
        quarter_s = float(np.median([bar.quarter_s for bar, _ in inside]))
        quarter_s = quarter_s or _usual_quarter_s(inside[len(inside) // 2][0].heading, metre, onsets)
        yield barline, Section(work, first.start < 16, metre, fifths, quarter_s, part)
