"""Dynamics and fermatas. Places are in beats."""

import bisect
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from rtamt.score.beats import Beats
from rtamt.score.runs import steadiest
from rtamt.score.values import Chord

_LEVELS = {"pp": 36, "p": 50, "mp": 60, "mf": 70, "f": 84, "ff": 100}  # the velocity of a strike's loudest note
_CHANGE = 45.0  # the cost of a new mark, in velocity times seconds
_PAUSE, _SHORTEST_PAUSE_S = 1.8, 1.0  # a fermata lasts so many times its value, and at least so much longer


def find_dynamics(velocities: np.ndarray, starts: Sequence[Fraction], beats: Beats) -> list[tuple[Fraction, str]]:
    """A mark at the first note of each bar in which the level changes for long. Even velocities get none."""
    if np.ptp(velocities) == 0:
        return []
    loudest: dict[Fraction, int] = {}
    for start, velocity in zip(starts, velocities.tolist(), strict=True):
        loudest[start] = max(velocity, loudest.get(start, 0))
    bars: dict[int, list[Fraction]] = {}
    for start in sorted(loudest):
        bars.setdefault(start // beats.metre.beats, []).append(start)
    levels = np.array([np.mean([loudest[start] for start in bar]) for bar in bars.values()])
    bar_s = min(beats.period_s * beats.metre.beats, 3)
    path = steadiest(bar_s * np.abs(levels[:, None] - list(_LEVELS.values())), _CHANGE)
    marks = zip(bars.values(), path, [-1, *path], strict=False)
    return [(bar[0], list(_LEVELS)[level]) for bar, level, before in marks if level != before]


def add_fermatas(staves: list[list[list[Chord]]], beats: Beats) -> None:
    """Where the music stands still on a note of a beat or more. A shorter wait is a hesitation, and is not written."""
    starts = sorted({chord.start for staff in staves for voice in staff for chord in voice})
    places = np.array(starts, float)
    gaps, gaps_s = np.diff(places), np.diff(beats.seconds(places))
    before, after = (
        np.diff(beats.seconds(np.stack(each)), axis=0)[0] / 3
        for each in ((places[:-1] - 3, places[:-1]), (places[1:], places[1:] + 3))
    )
    written_s = gaps * np.maximum(beats.period_s, np.minimum(before, after))
    for at in np.flatnonzero((gaps > 0.99) & (gaps_s > _PAUSE * written_s) & (gaps_s > written_s + _SHORTEST_PAUSE_S)):
        for staff in staves:
            for voice in staff:
                last = bisect.bisect(voice, starts[at], key=lambda chord: chord.start) - 1
                if last >= 0 and voice[last].end > starts[at] and "staccato" not in voice[last].signs:
                    voice[last] = voice[last]._replace(signs=(*voice[last].signs, "fermata"))
                    break
