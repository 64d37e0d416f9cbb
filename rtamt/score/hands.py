"""Giving each note to a hand, and gathering each hand's notes into strikes."""

import numpy as np

from rtamt.notes import Performance
from rtamt.score import features, figures, networks
from rtamt.score.networks import Parts

_CHORD_S = 0.04  # between one note of a chord and the next
_WIDEST_CHORD_S = 0.09
_REPEAT_S, _SAME_HAND = 0.8, 0.6
_ROLL_S = 0.085  # between one note of a rolled chord and the next


def strikes(notes: np.ndarray, indices: np.ndarray) -> list[list[int]]:
    """Those of the notes, in groups that were struck as one."""
    groups: list[list[int]] = []
    first_s = last_s = -np.inf
    pitches: set[int] = set()
    for index, (onset_s, _, pitch, _) in zip(indices.tolist(), notes[indices].tolist(), strict=True):
        is_run = onset_s - last_s > 0.75 * _CHORD_S and bool(pitches & {pitch - 2, pitch - 1, pitch + 1, pitch + 2})
        if onset_s - last_s > _CHORD_S or onset_s - first_s > _WIDEST_CHORD_S or pitch in pitches or is_run:
            groups.append([])
            first_s, pitches = onset_s, set()
        groups[-1].append(index)
        pitches.add(pitch)
        last_s = onset_s
    return groups


def unrolled(notes: np.ndarray, groups: list[list[int]]) -> list[list[int]]:
    """Join the strikes of each rolled chord: quick leaps upwards, all held, with a pause before and after."""
    firsts_s = np.array([notes["onset_s"][group[0]] for group in groups])
    gaps_s = np.diff(np.r_[-np.inf, firsts_s, np.inf])
    joined: list[list[int]] = []
    for run in np.split(np.arange(len(groups)), np.flatnonzero(gaps_s[1:-1] > _ROLL_S) + 1):
        indices = [index for each in run for index in groups[each]]
        is_roll = (
            1 < len(run) <= 5
            and min(gaps_s[run[0]], gaps_s[run[-1] + 1]) > 2.5 * gaps_s[run[1:]].max()
            and (np.diff(notes["pitch"][indices]) >= 3).all()
            and notes["offset_s"][indices].min() > firsts_s[run[-1]] + _ROLL_S
        )
        joined += [indices] if is_roll else [groups[each] for each in run]
    return joined


def read_parts(performance: Performance) -> Parts:
    return Parts(*networks.in_windows(networks.shipped().parts, features.note_features(performance)))


def split_hands(notes: np.ndarray, places: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """True for the left. Within a chord the hands do not interleave, so each chord is cut in one place."""
    logits = figures.pooled(logits, figures.same_passage(notes["pitch"], places))
    # A key that is struck again soon is most likely struck by the same hand.
    by_key = np.argsort(notes["pitch"], kind="stable")
    again = (np.diff(notes["pitch"][by_key]) == 0) & (np.diff(notes["onset_s"][by_key]) < _REPEAT_S)
    firsts, seconds, leaning = by_key[:-1][again], by_key[1:][again], _SAME_HAND * logits.clip(-2, 2)
    logits[firsts] += leaning[seconds]
    logits[seconds] += leaning[firsts]
    left = logits > 0
    for group in np.split(np.arange(len(notes)), np.flatnonzero(np.diff(places)) + 1):
        if len(group) > 2:
            upwards = group[np.argsort(notes["pitch"][group])]
            left[upwards] = np.arange(len(group)) < np.cumsum(np.append(0, logits[upwards])).argmax()
    return left
