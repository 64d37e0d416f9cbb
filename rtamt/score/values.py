"""Cutting a voice into written values that show the beat: ties, rests, triplets and beams. Lengths are in quarters."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from rtamt.score.options import Metre

_PLAIN = [Fraction(2) ** power for power in range(3, -7, -1)]
_VALUES = sorted([*((plain, False) for plain in _PLAIN), *((plain * 3 / 2, True) for plain in _PLAIN)], reverse=True)
_TRIPLET = Fraction(2, 3)


class Chord(NamedTuple):
    """Its places are in beats, and its notes are indices."""

    start: Fraction
    end: Fraction
    notes: list[int]  # from the lowest pitch
    graces: list[int]  # in the order played
    signs: tuple[str, ...] = ()  # by MusicXML's names: staccato, fermata, trill-mark and the mordents
    ornament: tuple[int, ...] = ()  # the further notes that a trill or a mordent stands for


@dataclass
class Value:
    """One note, chord or rest on the page."""

    start: Fraction  # in its bar
    length: Fraction
    plain: Fraction  # what its head and flags say, without a dot or a triplet's squeeze
    dotted: bool
    triplet: bool
    chord: Chord | None
    tied_from: bool = False
    tied_on: bool = False
    bracket: list[str] = field(default_factory=list)  # MusicXML's "start" and "stop"
    beams: list[str] = field(default_factory=list)
    octave_line: list[str] = field(default_factory=list)  # "down" or "up" starts one before it, and "stop" follows it

    @property
    def flags(self) -> int:
        return self.plain.denominator.bit_length() - 1 if self.chord else 0


def bar_values(chords: list[Chord], metre: Metre, bar: int, opening: Fraction) -> list[Value]:
    """``chords`` are those of one voice that sound in the bar. Their places, and ``opening``, are in beats."""
    barline = bar * metre.beats
    spans: list[tuple[Fraction, Fraction, Chord | None]] = []
    at = max(Fraction(0), opening - barline)
    for sounding in chords:
        start, end = max(at, sounding.start - barline), min(Fraction(metre.beats), sounding.end - barline)
        spans += [(at, start, None), (start, end, sounding)]
        at = end
    spans.append((at, Fraction(metre.beats), None))
    triplets = {start // 1 for start, _, _ in spans if start % 1 and (start * metre.beat).denominator % 3 == 0}

    values = []
    for start, end, chord in spans:
        pieces = list(_cut(start * metre.beat, end * metre.beat, chord, metre, triplets))
        for piece in pieces if chord else ():
            assert chord is not None
            piece.tied_from = barline + piece.start / metre.beat > chord.start
            piece.tied_on = barline + (piece.start + piece.length) / metre.beat < chord.end
        values += pieces
    for beat, group in itertools.groupby(values, lambda value: value.start // metre.beat):
        if beat in triplets:
            inside = list(group)
            inside[0].bracket.append("start")
            inside[-1].bracket.append("stop")
    _beam(values, metre)
    return values


def tie_points(start: Fraction, end: Fraction, metre: Metre, triplets: set[int]) -> Iterator[Fraction]:
    """Where each of the values of one note ends. All are in beats, as are the beats that are cut into ``triplets``."""
    for barline in range(start // metre.beats * metre.beats, math.ceil(end), metre.beats):
        span = (max(start - barline, Fraction(0)) * metre.beat, min(end - barline, Fraction(metre.beats)) * metre.beat)
        inside = {beat for beat in range(metre.beats) if barline + beat in triplets}
        for value in _cut(*span, Chord(start, end, [], []), metre, inside):
            yield barline + (value.start + value.length) / metre.beat


def _cut(start: Fraction, end: Fraction, chord: Chord | None, metre: Metre, triplets: set[int]) -> Iterator[Value]:
    while start < end:
        beat, offset = divmod(start, metre.beat)
        if beat in triplets:
            room = min(end - start, metre.beat - offset) / _TRIPLET
            length, dotted = next(each for each in _VALUES if each[0] <= room and (chord or not each[1]))
        else:
            room = min([end, *(each * metre.beat for each in triplets if each > beat)]) - start
            length, dotted = next(
                each for each in _VALUES if each[0] <= room and _reads_well(start, *each, not chord, metre)
            )
        actual = length * _TRIPLET if beat in triplets else length
        yield Value(start, actual, length * 2 / 3 if dotted else length, dotted, beat in triplets, chord)
        start += actual


def _reads_well(start: Fraction, length: Fraction, dotted: bool, is_rest: bool, metre: Metre) -> bool:
    beat, end = metre.beat, start + length
    if start % beat + length <= beat:  # within one beat
        if metre.is_compound:
            third = beat / 3
            if start % third + length > third:
                if is_rest:
                    return start % beat == 0 and length % third == 0
                return start % third == 0 or length * 2 == beat == 2 * (start % beat)
        if is_rest:
            return not dotted and start % length == 0
        return start % (length / (3 if dotted else 2)) == 0
    crosses_middle = metre.beats == 4 and start < 2 * beat < end
    if start % beat == 0 and length % beat == 0:
        return not is_rest or (start % length == 0 and metre.beats != 3) or length == metre.bar
    if is_rest or metre.is_compound or (crosses_middle and start % beat):
        return False
    # A dotted beat, or a syncopation of one beat.
    return start % (beat / 2) == 0 and length in (beat, beat * 3 / 2) and not crosses_middle


def _beam(values: list[Value], metre: Metre) -> None:
    """By the beat. Plain eighths go by the half bar in 4/4 and by the bar in 3/4, and so does all of 3/8."""
    span = metre.bar if metre.beats <= 3 else 2 * metre.beat
    for _, stretch in itertools.groupby(values, lambda value: value.start // span):
        inside = list(stretch)
        plain_eighths = all(each.chord and each.length == Fraction(1, 2) for each in inside)
        unit = span if not metre.is_compound and (plain_eighths or metre.unit >= 8) else metre.beat
        groups = [value.start // unit if value.flags else None for value in inside]
        for group, run in itertools.groupby(zip(groups, inside, strict=True), lambda pair: pair[0]):
            flagged = [value for _, value in run]
            if group is None or len(flagged) < 2:
                continue
            flags = [0, *(each.flags for each in flagged), 0]
            for index, value in enumerate(flagged):
                for level in range(1, value.flags + 1):
                    before, after = flags[index] >= level, flags[index + 2] >= level
                    hook = "backward hook" if index else "forward hook"
                    value.beams.append(("continue" if after else "end") if before else "begin" if after else hook)
