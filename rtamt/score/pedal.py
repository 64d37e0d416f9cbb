"""The sustain pedal in a score. Lengths are in beats."""

import bisect
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from rtamt.notes import Performance
from rtamt.score.beats import Beats

_TOGETHER_S = 0.09
_FEWEST_STRIKES = 4
_LATE_S = 0.08
_SHORTEST_MARK_S = 0.4  # a dab of the pedal is the player's own affair


def with_pedal(performance: Performance) -> Performance:
    """A live take has no pedal, only long notes. Where many that were struck apart end as one, it was down."""
    if len(performance.pedal_s):
        return performance
    notes = np.sort(performance.notes, order="offset_s")
    presses: list[list[float]] = []
    for group in np.split(notes, np.flatnonzero(np.diff(notes["offset_s"]) > _TOGETHER_S / 2) + 1):
        up_s = group["offset_s"][0]
        onset_s = np.sort(group["onset_s"][group["offset_s"] < up_s + _TOGETHER_S])
        onset_s = onset_s[onset_s > (presses[-1][1] - _TOGETHER_S if presses else -1)]
        if 1 + np.count_nonzero(np.diff(onset_s) > _TOGETHER_S) >= _FEWEST_STRIKES and onset_s[0] + 0.3 < up_s:
            presses.append([onset_s[0] + 1.1 * _TOGETHER_S, up_s])
    return Performance(performance.notes, np.array(presses).reshape(-1, 2))


def pedal_marks(
    performance: Performance, starts: Sequence[Fraction], beats: Beats, end: Fraction
) -> list[tuple[Fraction, Fraction]]:
    """Each press, from the strike that it caught to the strike or beat at which it was lifted."""
    onset_s = performance.notes["onset_s"]
    places = sorted({*starts, *map(Fraction, range(int(end) + 1))})
    places_s = beats.seconds(np.array(places, float))
    marks: list[tuple[Fraction, Fraction]] = []
    for down_s, up_s in performance.pedal_s:
        if up_s - down_s < _SHORTEST_MARK_S:
            continue
        # A pianist presses just after the strike, and lifts just as the next harmony is struck.
        caught = max(0, bisect.bisect(onset_s, down_s + _LATE_S) - 1)
        if down_s - onset_s[caught] > 0.6 and caught + 1 < len(starts):
            caught += 1
        down, up = starts[caught], places[int(np.abs(places_s - up_s).argmin())]
        if marks and down - marks[-1][1] <= Fraction(1, 2):
            down = marks[-1][1]
        down = max(down, marks[-1][1]) if marks else down
        if down < up <= end:
            marks.append((down, up))
    return marks
