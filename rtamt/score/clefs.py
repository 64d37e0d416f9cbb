"""Clefs and octave lines: the fewest ledger lines for the fewest changes."""

import itertools
from collections.abc import Sequence

import numpy as np

from rtamt.score.runs import steadiest
from rtamt.score.values import Value

CLEFS = ("G", "F")
_CLEF_CHANGE = 7.0  # in semitones of ledger lines, over a bar
_LINE_CHANGE = 4.0  # the same, over a beat
# For each clef: which way is outwards, the last pitch that is easily read, and MusicXML's name for the line.
_OCTAVE_LINES = {"G": (1, 88, "down"), "F": (-1, 31, "up")}


def choose_clefs(bars: list[list[int]], usual: str) -> list[str]:
    """For each bar's pitches."""
    outside = [np.maximum(0, [59 - np.array(bar or [60]), np.array(bar or [60]) - 62]) for bar in bars]
    # One note far from the staff is as hard to read as many near it.
    costs = np.array([each.mean(axis=1) + 0.7 * (each.max(axis=1) - 9).clip(0) for each in outside])
    costs[:, 1 - CLEFS.index(usual)] += 1.5
    costs[0, 1 - CLEFS.index(usual)] += _CLEF_CHANGE / 2
    return [CLEFS[each] for each in steadiest(costs, _CLEF_CHANGE)]


def add_octave_lines(stretches: Sequence[list[Value]], clef: str, pitch: Sequence[int]) -> None:
    """Over or under one staff, while it keeps one clef. A line takes the whole of a stretch, or none of it."""
    outwards, edge, name = _OCTAVE_LINES[clef]
    costs = [[0.0, 1e3]]
    for values in stretches:
        beyond = [outwards * (pitch[index] - edge) for each in values if each.chord for index in each.chord.notes]
        # Under a line, the other end of the stretch must not leave the staff.
        costs.append([1.5 * max([0, *beyond]), 0.5 + max([0, *(-14 - each for each in beyond)])] if beyond else [0, 2])
    path = steadiest(np.array([*costs, costs[0]]), _LINE_CHANGE)[1:-1]
    for is_shifted, run in itertools.groupby(zip(path, stretches, strict=True), lambda pair: pair[0]):
        if is_shifted and (sounding := [value for _, values in run for value in values if value.chord]):
            sounding[0].octave_line.append(name)
            sounding[-1].octave_line.append("stop")
