"""How long each note is written, and in which of its staff's two voices. Lengths are in beats."""

import bisect
import itertools
import math
from fractions import Fraction

import numpy as np

from rtamt.notes import Performance
from rtamt.score import figures
from rtamt.score.beats import Beats
from rtamt.score.networks import Parts
from rtamt.score.ornaments import Ornament, find_graces
from rtamt.score.rhythm import Rhythm
from rtamt.score.values import Chord, tie_points

_HELD = 0.5  # the logit past which a note gets the second voice
_LEGATO = 0.75  # a note that fills this much of the way to the next is written up to it
_STACCATO, _LONGEST_STACCATO_S, _SHORTEST_DETACHED_S = 0.45, 0.19, 0.19
_TIED = 0.65  # the share of a tied value through which the key must stay down
_MOST_PASSED = 200


class _Hand:
    def __init__(self, performance: Performance, parts: Parts, rhythm: Rhythm, beats: Beats) -> None:
        notes = performance.notes
        self._beats, self._metre, self._divisions = beats, beats.metre, rhythm.divisions
        self._triplets = {
            beat for beat, count in rhythm.divisions.items() if (self._metre.beat / count).denominator % 3 == 0
        }
        self._pitch: list[int] = notes["pitch"].tolist()
        struck: dict[Fraction, list[int]] = {}
        for index in sorted(rhythm.starts):
            struck.setdefault(rhythm.starts[index], []).append(index)
        rows = notes.tolist()
        self.starts = sorted(struck)
        self.graces = {start: find_graces(rows, chord) for start, chord in struck.items()}
        self.chords = {
            start: sorted(set(chord) - set(self.graces[start]), key=self._pitch.__getitem__)
            for start, chord in struck.items()
        }

        labels = figures.same_bar(self.chords, self._pitch, self._metre.beats)
        own, groups = list(labels), [figures.numbered(each) for each in zip(*labels.values(), strict=True)]

        def pooled(values: np.ndarray, *, loosely: bool = False) -> dict[int, float]:
            return dict(zip(own, figures.pooled(values[own], groups[loosely]).tolist(), strict=True))

        damped_s = performance.sustained()["offset_s"]
        self._held, self._rest = pooled(parts.held, loosely=True), pooled(parts.rest)
        pressed = beats.beats(notes["offset_s"]) - beats.places
        self._pressed, self._usually_pressed = pooled(pressed), pooled(pressed, loosely=True)
        self._rung = pooled(beats.beats(damped_s) - beats.places)
        rung_s = damped_s - notes["onset_s"]
        # A figure may be played detached once and joined another time, which a plain difference shows.
        usual_s = pooled(rung_s).items()
        self._rung_s = {at: usual if usual / 2 < rung_s[at] < 2 * usual else float(rung_s[at]) for at, usual in usual_s}
        self._pedalled = pooled(performance.pedal_down(notes["offset_s"] - 0.1).astype(float))

    def _next_barline(self, at: Fraction) -> Fraction:
        return Fraction((at // self._metre.beats + 1) * self._metre.beats)

    def _untied(self, start: Fraction, end: Fraction, chord: list[int]) -> Fraction:
        """A note is tied only as far as its key stays down, and a full chord only for a beat or more."""
        key_up = start + min(self._pressed[index] for index in chord)
        points = tie_points(start, end, self._metre, self._triplets)
        kept = next(points)
        for point in points:
            is_slight = point - kept < 1 and (len(chord) > 2 or kept - start > 1)
            if is_slight or key_up < kept + _TIED * (point - kept):
                break
            kept = point
        return kept

    def held_until(self, index: int, at: int) -> Fraction | None:
        """Where a note ends, if it lasts through later strikes that all lie to one side of it."""
        start = self.starts[at]
        if self._held[index] < _HELD or start.denominator > 4:
            return None
        end = Fraction(math.floor(start + self._usually_pressed[index] + 0.45))
        if self._pedalled[index] > 0.5 or end < self._next_barline(start) + 1:  # under the pedal, its end is a guess
            end = min(end, self._next_barline(start))
        passed = self.starts[at + 1 : min(bisect.bisect_left(self.starts, end), at + _MOST_PASSED)]
        if not passed or end - start < Fraction(3, 4):
            return None
        others = [self._pitch[other] - self._pitch[index] for each in passed for other in self.chords[each]]
        return end if min(others) > 0 or max(others) < 0 else None

    def held(self, start: Fraction, ends: dict[int, Fraction]) -> Chord:
        return Chord(start, self._untied(start, min(ends.values()), list(ends)), list(ends), [])

    def _end_before_rest(self, start: Fraction, heard: float) -> Fraction:
        """A short note takes its beat's unit, and a longer one ends on a beat."""
        beat, is_compound = math.floor(start), self._metre.is_compound
        division = self._divisions.get(beat, 1)
        unit = Fraction(1, 3 if is_compound and division != 2 else division if division % 3 == 0 else 2)
        if heard > 0.5 or (start == beat and self._beats.period_s < 0.75 and not is_compound):
            return Fraction(max(beat + 1, math.floor(start + heard + 0.6)))
        return (start // unit + 1) * unit

    def moving(self, start: Fraction, following: Fraction | None, chord: list[int]) -> Chord:
        """What only the pedal holds is written up to the next strike or barline, and no further."""
        top = chord[-1]
        heard = max(self._pressed[top], min(self._rung[top], float(self._next_barline(start) - start)))
        end = self._end_before_rest(start, heard)
        if following is not None:
            gap = following - start
            is_joined = gap <= self._metre.beats and max(self._rest[index] for index in chord) < 0
            if gap < 1 or is_joined or heard > _LEGATO * gap:
                end = following if following.denominator == 1 or following - end < 1 else end
            end = min(end, following)
        end = self._untied(start, end, chord)
        written_s, rung_s = float(end - start) * self._beats.period_s, max(self._rung_s[index] for index in chord)
        is_detached = rung_s < min(_STACCATO * written_s, _LONGEST_STACCATO_S) and written_s > _SHORTEST_DETACHED_S
        is_plain = (end - start) * self._metre.beat in (1, Fraction(1, 2), Fraction(1, 3), Fraction(1, 4))
        return Chord(start, end, chord, self.graces[start], ("staccato",) * (is_detached and is_plain))


def _with_ornament(chord: Chord, ornaments: dict[int, Ornament]) -> Chord:
    found = [ornaments[index] for index in (*chord.graces, *chord.notes) if index in ornaments]
    further = tuple(index for each in found for index in each.notes)
    return chord._replace(signs=(found[-1].sign,), ornament=further) if found else chord


def _steady_staccato(voice: list[Chord]) -> list[Chord]:
    """A dot with no other near it is chance, and so is one note without a dot among like notes with them."""
    dots = [False] * 2 + ["staccato" in chord.signs for chord in voice] + [False] * 2
    lengths = [None, *(chord.end - chord.start for chord in voice), None]
    steady = []
    for at, chord in enumerate(voice):
        is_between = dots[at + 1] and dots[at + 3] and lengths[at] == lengths[at + 1] == lengths[at + 2]
        steady.append(
            chord._replace(signs=("staccato",) * (is_between or (dots[at + 2] and sum(dots[at : at + 5]) > 1)))
        )
    return steady


def write_voices(
    performance: Performance, parts: Parts, rhythm: Rhythm, beats: Beats, ornaments: dict[int, Ornament]
) -> list[list[Chord]]:
    """One hand's moving voice, and the voice of notes that are held through it."""
    if not rhythm.starts:
        return [[], []]
    hand = _Hand(performance, parts, rhythm, beats)
    moving: list[Chord] = []
    held: list[Chord] = []
    for at, (start, following) in enumerate(itertools.pairwise([*hand.starts, None])):
        assert start is not None
        chord = hand.chords[start]
        if not held or held[-1].end <= start:
            ends = {index: end for index in chord if (end := hand.held_until(index, at))}
            is_whole = len(ends) == len(chord)
            if ends and following is not None and (long := hand.held(start, ends)).end > following:
                held.append(long._replace(graces=hand.graces[start] if is_whole else []))
                chord = [index for index in chord if index not in ends]
        if chord:
            moving.append(hand.moving(start, following, chord))
    return [[_with_ornament(chord, ornaments) for chord in voice] for voice in (_steady_staccato(moving), held)]
