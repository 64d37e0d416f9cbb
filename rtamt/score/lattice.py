"""Viterbi decoding of a metrical hidden Markov model. A state is an event's place in its bar, and the tempo there."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtamt.score.networks import STEPS, TICKS

_STRETCHES = 0.11 * np.arange(-5, 8)  # the logarithm of a beat's length, against the usual one
_LIKELY_STEPS = 6  # tried at each event and tempo
_UNEVENNESS, _UNEVENNESS_S = 0.13, 0.025
_WAIT, _HURRY = 3.0, 4.0  # the cost of a gap that is far too long, or too short, for the tempo
_EMPTY_BEAT = 1.2  # the cost of each beat, past the second, in which nothing is struck
_TIMING_WEIGHT = 0.8
_DRIFT = 0.25  # the cost of moving to the next tempo, over a second
_JUMP = 5.0  # and to any
_PULL = 1.5  # and of a second away from the usual one
_BLOCK = 512


def _likely_steps(step_odds: np.ndarray, gaps_s: np.ndarray, beat_s: float) -> tuple[np.ndarray, np.ndarray]:
    """(events, tempos, _LIKELY_STEPS): steps in ticks, and their log odds by the network and by the clock."""
    gaps_s = gaps_s.astype("f4")[:, None, None]
    lengths_s = (beat_s * np.exp(_STRETCHES)[:, None] * STEPS / TICKS).clip(0.04).astype("f4")
    late = np.log(gaps_s) - np.log(lengths_s)
    far = np.where(late > 0, _WAIT + late, _HURRY - 2 * late)
    cost = np.minimum(late**2 / (2 * (_UNEVENNESS**2 + (_UNEVENNESS_S / gaps_s) ** 2)), far)
    cost[..., 0] = np.minimum(0.5 * (gaps_s[..., 0] / 0.07) ** 2, _HURRY + 4 * gaps_s[..., 0])
    step_odds = step_odds - _EMPTY_BEAT * (STEPS / TICKS - 2).clip(0).astype("f4")
    odds = (
        step_odds[:, None] - _TIMING_WEIGHT * cost - _PULL * gaps_s.clip(0, 1) * _STRETCHES[:, None].astype("f4") ** 2
    )
    best = np.argpartition(-odds, _LIKELY_STEPS, axis=2)[..., :_LIKELY_STEPS]
    return STEPS.astype("i2")[best], np.take_along_axis(odds, best, axis=2)


def best_path(
    place_odds: np.ndarray, step_odds: np.ndarray, gaps_s: np.ndarray, beat_s: float
) -> tuple[np.ndarray, float]:
    """Each event's ticks from the first barline, and the path's log odds.

    Args:
        place_odds: (events, ticks in a bar), as logarithms.
        step_odds: (events, STEPS), as logarithms.
        gaps_s: the time from the event before.
        beat_s: the usual length of a beat.
    """
    (count, bar), tempos = place_odds.shape, np.arange(len(_STRETCHES))
    blocks = [
        _likely_steps(step_odds[at : at + _BLOCK], gaps_s[at : at + _BLOCK], beat_s) for at in range(0, count, _BLOCK)
    ]
    steps, odds = (np.concatenate(each) for each in zip(*blocks, strict=True))
    drifts = (_DRIFT / gaps_s.clip(0.05, 1)).tolist()

    scores = (place_odds[0] - 4 * _STRETCHES[:, None] ** 2).astype("f4")
    history = np.empty((count, *scores.shape), "f2")
    rows, shifts = tempos[None], (-steps % bar).transpose(0, 2, 1)
    gains = odds.transpose(0, 2, 1)[..., None]
    twice = np.empty((len(tempos), 2 * bar), "f4")  # two bars, so that a step back is a window
    moved, windows, total = twice[:, :bar], sliding_window_view(twice, bar, axis=1), 0.0
    for now in range(1, count):
        total += (best := scores.max())
        scores -= best
        history[now - 1] = scores
        np.maximum(scores, scores.max(axis=0) - _JUMP, out=moved)
        scores -= drifts[now]
        np.maximum(moved[1:], scores[:-1], out=moved[1:])
        np.maximum(moved[:-1], scores[1:], out=moved[:-1])
        twice[:, bar:] = moved
        scores = (windows[rows, shifts[now]] + gains[now]).max(axis=0) + place_odds[now]

    tempo, place = divmod(int(scores.argmax()), bar)
    taken, away = np.zeros(count, int), np.abs(tempos[:, None] - tempos)[..., None]
    jumps, slides = _JUMP * (away > 1), away == 1
    for now in range(count - 1, 0, -1):
        moves = jumps[tempo] + slides[tempo] * min(drifts[now], _JUMP)
        options = history[now - 1].take(place - steps[now, tempo], axis=1, mode="wrap") + (odds[now, tempo] - moves)
        before, choice = divmod(int(options.argmax()), _LIKELY_STEPS)
        taken[now] = step = int(steps[now, tempo, choice])
        tempo, place = before, (place - step) % bar
    return place + np.cumsum(taken), float(total + scores.max())
