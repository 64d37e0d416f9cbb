"""Quantising: for each beat of each hand, the simplest division that fits what was played in it."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rtamt.score.beats import Beats
from rtamt.score.hands import strikes, unrolled
from rtamt.score.options import Metre

# What it costs a beat to be divided so.
_SIMPLE = {1: 0.0, 2: 0.6, 4: 2.0, 3: 2.8, 6: 5.0, 8: 5.5, 12: 9.0, 16: 10.0}
_COMPOUND = {1: 0.0, 3: 1.0, 2: 3.0, 6: 3.0, 12: 7.5, 24: 12.0}
_WAITS = {1.13: 3.5, 1.28: 4.5, 1.5: 5.5}  # a beat's stretch by a wait at its end, and the cost
_EMPTY_SLOT = 0.35
_COLLISION = 3.5  # two strikes written as one
_SWITCH = 1.5  # between twos and threes, from one beat to the next
_UNLIKE_OTHER_HAND = 1.5
_SLOPPINESS_S = 0.02
_SLOPPINESS_OF_BEAT = 0.018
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
    times_s = np.array([notes["onset_s"][group].mean() for group in groups])
    place = np.interp(times_s, beats.times_s, np.arange(len(beats.times_s)))
    period_s = np.diff(beats.times_s)[place.astype(int).clip(max=len(beats.times_s) - 2)]
    spread = np.hypot(_SLOPPINESS_S / period_s, _SLOPPINESS_OF_BEAT)
    beat = np.floor(place + np.minimum(1.2 * spread, 0.12)).astype(int)  # a strike just early belongs to the next
    used, firsts = np.unique(beat, return_index=True)
    parts = np.array(list(costs))
    is_triple = parts % 3 == 0
    clash = (is_triple[:, None] != is_triple) & (parts[:, None] > 1) & (parts > 1)

    slots, totals, came = [], np.zeros(len(parts)), []
    for number, inside in zip(used, np.split(np.arange(len(place)), firsts[1:]), strict=True):
        slot, cost = _fit(place[inside] - number, spread[inside], parts)
        cost += list(costs.values())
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
            rhythm.starts.update(dict.fromkeys(groups[group], number + Fraction(step, division)))
        choice = before[choice]
    return rhythm


def _fit(shares: np.ndarray, spread: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each division of one beat: the slot of each strike, and the cost."""
    count = parts[:, None]
    # An even run that drifts is still one strike to a slot.
    in_turn = np.arange(len(shares)) + np.round((shares * count - np.arange(len(shares))).mean(axis=1, keepdims=True))
    # And a player who waits before the next beat has played this one in less than its length.
    readings = shares * np.array([1, 1, *_WAITS])[:, None, None]
    slots = np.round(readings * count)
    slots[1] = in_turn
    slots = slots.clip(0, count)
    errors = (readings - slots / count) / spread
    errors[..., 1:] -= 0.35 * errors[..., :-1]  # a player who is late on one note tends to be late on the next
    collisions = (np.diff(slots) == 0).sum(axis=-1)
    cost = 2.5 * np.log1p(errors**2 / 4).sum(axis=-1) + _COLLISION * collisions
    cost += np.array([0, 0, *_WAITS.values()])[:, None] + _EMPTY_SLOT * np.sqrt(np.maximum(0, parts - len(shares)))
    return slots[cost.argmin(axis=0), np.arange(len(parts))].astype(int), cost.min(axis=0)
