"""Following the player's beat, and finding the metre and the barlines."""

from typing import NamedTuple

import numpy as np

from rtamt.notes import Performance
from rtamt.score import features
from rtamt.score.networks import METRES, PERIODS_S, pulse_logits
from rtamt.score.options import Metre

_STEP_S = 0.02
_RUBATO = (0.62, 2.0)  # the shortest and longest beat, against the usual one
_STIFFNESS = 14.0  # the cost of a change of tempo from one beat to the next
_PULL = 5.0  # and of a tempo away from the usual one
_REWARD = 1.5  # for each beat, since even a plain one's logit is near 0
_BARLINE_WEIGHT = 0.6
_OPENING_REWARD = 2.5  # most pieces have no pickup
_SNAP_S = 0.045


class Beats(NamedTuple):
    times_s: np.ndarray  # from a barline before the first note to past the last note's end
    metre: Metre
    period_s: float


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


class _Tracker:
    def __init__(self, performance: Performance) -> None:
        self._onset_s = onset_s = performance.notes["onset_s"]
        pulse = pulse_logits(performance)
        frames_s = np.arange(len(pulse.beat)) * features.FRAME_S - features.LEAD_S
        self._times_s = np.arange(onset_s[0] - 2 * _STEP_S, onset_s[-1] + 3 * _STEP_S, _STEP_S)
        self.beat, self.downbeat, self.division = (
            np.interp(self._times_s, frames_s, logits).clip(-7, 3) for logits in pulse[:3]
        )
        playing = np.unique(np.searchsorted(frames_s, onset_s))
        odds = np.exp(_log_softmax(pulse.period[playing])).mean(axis=0)
        best = np.convolve(odds, np.ones(3), "same").argmax()
        near = slice(max(0, best - 2), best + 3)
        self.period_s = float(np.exp(np.average(np.log(PERIODS_S[near]), weights=odds[near])))
        self.metre_odds = np.log(np.exp(_log_softmax(pulse.metre[playing])).mean(axis=0) + 1e-3)

    def follow(self, period_s: float, beats_per_bar: int) -> tuple[np.ndarray, int]:
        """The best row of beats, and the first one's place in its bar, by dynamic programming.

        A state is a beat's time, its place in the bar, and the length of the beat before it.
        """
        lengths = np.unique((np.geomspace(*_RUBATO, 48) * period_s / _STEP_S).round().astype(int))
        change = np.abs(np.log(lengths[:, None] / lengths))
        turn = -(_STIFFNESS * np.minimum(change, 0.25 + 0.25 * change) ** 2 / 0.25).astype("f4")
        stay = -_PULL * np.log(lengths * _STEP_S / period_s) ** 2
        # The given tempo may be twice or three times the one that the network taps.
        rewards = np.logaddexp(self.beat, self.division - 2.5)[:, None] + _REWARD + np.zeros(beats_per_bar)
        if beats_per_bar > 1:
            rewards[:, 0] += _BARLINE_WEIGHT * (self.downbeat - self.beat + 1).clip(-4, 2)
            rewards[self._times_s < self._onset_s[0] + _SNAP_S, 0] += _OPENING_REWARD

        count, longest = len(rewards), lengths[-1]
        scores = np.full((longest + count, beats_per_bar, len(lengths)), -np.inf, "f4")
        came = np.full((count, *scores.shape[1:]), -1, np.int8)
        for now in range(count):
            options = scores[longest + now - lengths] + turn[:, None]  # (this length, place, last length)
            choice = options.argmax(axis=2)
            best = options.max(axis=2)
            if now * _STEP_S < period_s:  # it may be the first
                choice, best = np.where(best > 0, choice, -1), np.maximum(best, 0)
            came[now, 0], came[now, 1:] = choice[:, -1], choice[:, :-1].T
            scores[longest + now, 0], scores[longest + now, 1:] = best[:, -1], best[:, :-1].T
            scores[longest + now] += stay + rewards[now][:, None]

        last = scores[-min(count, round(period_s / _STEP_S)) :]
        now, place, length = map(int, np.unravel_index(last.argmax(), last.shape))
        path = [now + count - len(last)]
        while (before := came[path[-1], place, length]) >= 0:
            path.append(path[-1] - lengths[length])
            place, length = (place - 1) % beats_per_bar, before
        return self._snapped(self._times_s[path[::-1]]), place

    def _snapped(self, beats_s: np.ndarray) -> np.ndarray:
        """Move each beat to the middle of the notes on it. One with no notes goes evenly between its neighbours."""
        low, high = np.searchsorted(self._onset_s, [beats_s - _SNAP_S, beats_s + _SNAP_S])
        total = np.r_[0, np.cumsum(self._onset_s)]
        struck = np.flatnonzero(high > low)
        if len(struck) < 2:
            return beats_s
        centres_s = (total[high] - total[low])[struck] / (high - low)[struck]
        every = np.arange(len(beats_s))
        inside = (every >= struck[0]) & (every <= struck[-1])
        snapped = np.where(inside, np.interp(every, struck, centres_s), beats_s)
        return snapped if (np.diff(snapped) > _STEP_S).all() else beats_s

    def fit(self, beats_s: np.ndarray, metre: Metre) -> float:
        """How well a metre suits these beats, for each beat: by how they divide, and by how they group."""
        if len(beats_s) < 2:
            return 0.0
        every = np.arange(len(beats_s))
        shares = (1 / 3, 2 / 3) if metre.is_compound else (1 / 2,)
        inner_s = np.interp(every[:-1, None] + shares, every, beats_s)
        divides = np.mean(0.5 + 0.5 * np.tanh(np.interp(inner_s, self._times_s, self.division) / 2))
        accent = np.exp(np.interp(beats_s, self._times_s, self.downbeat - self.beat).clip(-4, 0))
        # In runs of a few bars, so that one slip of the beat does not spoil the rest.
        runs = np.array_split(accent, max(1, len(accent) // 24))
        contrasts = [
            max(run[first :: metre.beats].mean() for first in range(min(len(run), metre.beats))) - run.mean()
            for run in runs
        ]
        return float(divides + np.mean(contrasts) * metre.beats / max(1, metre.beats - 1))


def _usual_metre(beats: int, is_compound: bool) -> Metre:
    return Metre(3 * beats, 8) if is_compound else Metre(beats, 4)


def find_beats(performance: Performance, tempo_bpm: float | None, metre: Metre | None) -> Beats:
    tracker = _Tracker(performance)
    period_s = 60 / tempo_bpm if tempo_bpm else tracker.period_s
    heard = _usual_metre(*METRES[tracker.metre_odds.argmax()])
    if metre is None:
        beats_s, _ = tracker.follow(period_s, 1)
        trust = 0.08 if abs(np.log(period_s / tracker.period_s)) < 0.2 else 0.01
        metres = [_usual_metre(*each) for each in METRES]
        metre = metres[np.argmax([tracker.fit(beats_s, each) for each in metres] + trust * tracker.metre_odds)]
    elif not tempo_bpm and (metre.beats, metre.is_compound) != (heard.beats, heard.is_compound):
        # The beat of the metre that is asked for may be another level of the pulse that was heard.
        periods_s = [each for each in period_s * np.array([1, 2, 1 / 2, 3, 1 / 3, 3 / 2, 2 / 3]) if 0.2 < each < 2.4]
        fits = [
            tracker.fit(tracker.follow(each, 1)[0], metre) - 0.3 * abs(np.log(each / period_s)) for each in periods_s
        ]
        period_s = periods_s[np.argmax(fits)]
    beats_s, place = tracker.follow(period_s, metre.beats)

    lengths_s = np.diff(beats_s) if len(beats_s) > 1 else np.array([period_s])
    first_s, last_s = np.median(lengths_s[:3]), np.median(lengths_s[-3:])
    before = np.arange(-place - 2 * metre.beats, 0)
    after = np.arange(1, 3 + metre.beats + (performance.notes["offset_s"].max() - beats_s[-1]) // last_s)
    times_s = np.r_[beats_s[0] + before * first_s, beats_s, beats_s[-1] + after * last_s]
    return Beats(times_s, metre, float(np.median(lengths_s)))
