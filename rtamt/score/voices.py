"""How long each note is written, and in which of its staff's two voices. Lengths are in beats."""

import bisect
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rtamt.notes import Performance
from rtamt.score.beats import Beats
from rtamt.score.rhythm import Rhythm

_LEGATO = 0.6  # a note that fills this much of the way to the next is written up to it
_OVERLAP_S = 0.4  # one that runs into the next for less than this is only played legato


class Chord(NamedTuple):
    start: Fraction
    end: Fraction
    notes: list[int]  # indices, from the lowest pitch
    graces: list[int]  # earlier strikes of these keys that the rhythm had no place for


def write_voices(performance: Performance, rhythm: Rhythm, beats: Beats) -> tuple[list[Chord], list[Chord]]:
    """One hand's moving voice, and the voice of notes that a finger holds through it.

    What only the pedal holds is written up to the hand's next strike, and no further.
    """
    notes, metre = performance.notes, beats.metre
    pitch = notes["pitch"].tolist()
    numbers = np.arange(len(beats.times_s))
    key_up = np.interp(notes["offset_s"], beats.times_s, numbers)
    damped = np.interp(performance.sustained()["offset_s"], beats.times_s, numbers)
    pedalled = performance.pedal_down(notes["offset_s"] - 0.1)
    struck: dict[Fraction, list[int]] = {}
    for index in sorted(rhythm.starts):
        struck.setdefault(rhythm.starts[index], []).append(index)
    starts = sorted(struck)

    def next_barline(at: Fraction) -> Fraction:
        return Fraction((at // metre.beats + 1) * metre.beats)

    def end_before_rest(start: Fraction, heard: float) -> Fraction:
        """A short note takes its beat's unit, and a longer one ends on a beat."""
        beat = math.floor(start)
        division = rhythm.divisions.get(beat, 1)
        unit = Fraction(1, 3 if metre.is_compound and division != 2 else division if division % 3 == 0 else 2)
        if heard - start > 0.45 or (start == beat and beats.period_s < 0.7 and not metre.is_compound):
            return Fraction(max(beat + 1, math.floor(heard + 0.65)))
        return (start // unit + 1) * unit

    def held_until(index: int, at: int) -> Fraction | None:
        """Where a note ends, if its finger stays down through later strikes that all lie to one side of it."""
        start = starts[at]
        end = Fraction(math.floor(key_up[index] + 0.4))
        if pedalled[index]:  # the key's own end is then a guess
            end = min(end, next_barline(start))
        passed = starts[at + 1 : min(bisect.bisect_left(starts, end), at + 200)]
        if not passed or end - start < Fraction(3, 4):
            return None
        if key_up[index] - passed[0] < max(0.6 * (passed[0] - start), _OVERLAP_S / beats.period_s):
            return None
        sides = {np.sign(pitch[other] - pitch[index]) for each in passed for other in struck[each]}
        return end if sides in ({1}, {-1}) else None

    moving: list[Chord] = []
    held: list[Chord] = []
    for at, (start, following) in enumerate(itertools.pairwise([*starts, None])):
        assert start is not None
        last_of_key = {pitch[index]: index for index in struck[start]}
        chord = [last_of_key[each] for each in sorted(last_of_key)]
        graces = [index for index in struck[start] if index not in chord]
        if start.denominator <= 4 and start % 1 <= Fraction(1, 2) and (not held or held[-1].end <= start):
            ends = {index: end for index in chord if (end := held_until(index, at))}
            if ends and not (graces and len(ends) == len(chord)):
                held.append(Chord(start, min(ends.values()), list(ends), []))
                chord = [index for index in chord if index not in ends]
        if not chord:
            continue
        heard = float(np.median(np.maximum(key_up[chord], np.minimum(damped[chord], float(next_barline(start))))))
        end = end_before_rest(start, heard)
        if following is not None and (
            following - start <= Fraction(1, 2) or heard - start > _LEGATO * (following - start)
        ):
            end = following if following.denominator == 1 or following - end < 1 else end
        moving.append(Chord(start, end if following is None else min(end, following), chord, graces))
    return moving, held
