"""Quantising: for each beat of each hand, the simplest division that fits what was played in it."""

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rtamt.score import figures
from rtamt.score.beats import Beats
from rtamt.score.hands import strikes, unrolled
from rtamt.score.options import Metre

# What it costs a beat to be divided so.
_SIMPLE = {1: 0.0, 2: 0.6, 4: 2.0, 3: 2.8, 6: 5.0, 8: 5.5, 12: 9.0, 16: 10.0}
_COMPOUND = {1: 0.0, 3: 1.0, 2: 3.0, 6: 3.0, 12: 7.5, 24: 12.0}
_EMPTY_SLOT = 0.35
_COLLISION = 3.5  # two strikes written as one
_SWITCH = 1.5  # between twos and threes, from one beat to the next
_UNLIKE_OTHER_HAND = 1.5
_SLOPPINESS_S = 0.012
_SLOPPINESS_OF_BEAT = 0.02
_SHORTEST = Fraction(1, 24)  # of a quarter: a triplet 64th


class Rhythm(NamedTuple):
    starts: dict[int, Fraction]  # of each note, by its index, in beats
    divisions: dict[int, int]  # of each beat in which something is struck


def allowed_divisions(metre: Metre, grid: Sequence[Fraction] | None) -> dict[int, float]:
    costs = _COMPOUND if metre.is_compound else _SIMPLE
    return {
        parts: cost
        for parts, cost in costs.items()
        if parts == 1
        or (any(metre.beat / parts % step == 0 for step in grid) if grid else metre.beat / parts >= _SHORTEST)
    }


def quantise(
    notes: np.ndarray, hand: np.ndarray, beats: Beats, costs: dict[int, float], other_hand: Rhythm | None = None
) -> Rhythm:
    """``hand`` holds the indices of one hand's notes."""
    if not len(hand):
        return Rhythm({}, {})
    groups = unrolled(notes, strikes(notes, hand))
    place = beats.places[[group[len(group) // 2] for group in groups]]
    is_new = np.diff(place, prepend=-1) > 0  # grace notes and the rest of a spread chord share their place
    place, strike = place[is_new], np.cumsum(is_new) - 1
    chords: list[list[int]] = [[] for _ in place]
    for number, group in zip(strike.tolist(), groups, strict=True):
        chords[number] += group
    spread = float(np.hypot(_SLOPPINESS_S / beats.period_s, _SLOPPINESS_OF_BEAT))
    used, firsts = np.unique(np.floor(place + 0.05).astype(int), return_index=True)  # one just early is in the next
    insides, pitch = np.split(np.arange(len(place)), firsts[1:]), notes["pitch"].tolist()
    shares = figures.evened(
        [place[inside] - number for number, inside in zip(used, insides, strict=True)],
        [[[pitch[index] for index in chords[each]] for each in inside] for inside in insides],
    )
    parts = np.array(list(costs))
    is_triple = parts % 3 == 0
    clash = (is_triple[:, None] != is_triple) & (parts[:, None] > 1) & (parts > 1)

    slots, totals, came = [], np.zeros(len(parts)), []
    for number, inside, each in zip(used, insides, shares, strict=True):
        slot, cost = _fit(tuple(each.round(4)), spread, tuple(costs))
        cost = cost + list(costs.values())
        if other_hand and (theirs := other_hand.divisions.get(number, 1)) > 1:
            cost += _UNLIKE_OTHER_HAND * (parts > 1) * (is_triple != (theirs % 3 == 0))
        options = totals + _SWITCH * clash
        totals = options.min(axis=1) + cost
        slots.append((inside, slot))
        came.append(options.argmin(axis=1))

    rhythm, choice = Rhythm({}, {}), int(totals.argmin())
    for number, (inside, slot), before in reversed(list(zip(used.tolist(), slots, came, strict=True))):
        rhythm.divisions[number] = division = int(parts[choice])
        for group, step in zip(inside, slot[choice].tolist(), strict=True):
            rhythm.starts.update(dict.fromkeys(chords[group], number + Fraction(step, division)))
        choice = before[choice]
    return rhythm


@functools.lru_cache(1024)
def _fit(shares: tuple[float, ...], spread: float, parts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each division of one beat: the slot of each strike, and the cost."""
    count, turns = np.array(parts)[:, None], np.arange(len(shares))
    # An even run that drifts is still one strike to a slot.
    in_turn = turns + np.round((count * shares - turns).mean(axis=1, keepdims=True))
    slots = np.stack([np.round(count * shares), in_turn]).clip(0, count)
    errors = (shares - slots / count) / spread
    errors[..., 1:] -= 0.35 * errors[..., :-1]  # a player who is late on one note tends to be late on the next
    cost = 2.5 * np.log1p(errors**2 / 4).sum(axis=-1) + _COLLISION * (np.diff(slots) == 0).sum(axis=-1)
    cost += _EMPTY_SLOT * np.sqrt(np.maximum(0, count[:, 0] - len(shares)))
    return slots[cost.argmin(axis=0), np.arange(len(parts))].astype(int), cost.min(axis=0)
