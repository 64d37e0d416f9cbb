"""Deciding the metre, the level of the beat and each note's place in its bar, together."""

import functools
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtamt.notes import Performance
from rtamt.score import features, networks
from rtamt.score.lattice import best_path
from rtamt.score.networks import BEATS_S, METRES, TICKS, log_softmax
from rtamt.score.options import Metre

_READINGS = 7  # the most that are tried
_WORTH_TRYING = 4.5  # the log odds by which one may trail the first
_TRIAL_EVENTS = 400
_TICK_WEIGHT, _BEAT_WEIGHT, _BARLINE_WEIGHT = 0.6, 0.35, 0.4  # the last is for a metre that was not learned
_OPENING_REWARD = 1.0  # most pieces have no pickup
_HESITATION, _SHORTEST_HESITATION_S = 1.6, 0.4  # against the longest gap near it
_NEAR, _FEWEST_EVENTS = 16, 6
_LONGEST_WAIT_S = 3.0  # a longer one is written as bars of rest


class _Evidence(NamedTuple):
    """For one reading of the metre and the tempo."""

    odds: float  # as a logarithm, by the network
    path: float  # the log odds of its best path, for each event
    beats: float  # the F-measure that the network expects of that path's beats
    barlines: float
    slowness: float  # the logarithm of its beat's length
    sparseness: float  # of a slow beat: a primer's quarter notes are not eighths at half the tempo
    is_long: bool  # three beats or four, whose barlines are the harder to expect
    is_compound: bool


# By multinomial logistic regression over the readings of held-out scores. Those hold no primers, so the weight of
# sparseness is set by beginners' tunes.
_WEIGHTS = (0.14, 2.7, 1.8, 8.7, 1.5, -4.0, 0.8, -0.7)


class Beats(NamedTuple):
    metre: Metre
    period_s: float  # the usual length of a beat
    places: np.ndarray  # of each note, in beats from the first barline
    clock: np.ndarray  # (beats and seconds, points), from that barline to past the last note's end

    def seconds(self, places: np.ndarray) -> np.ndarray:
        return np.interp(places, *self.clock)

    def beats(self, times_s: np.ndarray) -> np.ndarray:
        return np.interp(times_s, self.clock[1], self.clock[0])


def _usual_metre(beats: int, is_compound: bool) -> Metre:
    return Metre(3 * beats, 8) if is_compound else Metre(beats, 4)


def _nearest_learned(metre: Metre) -> int:
    """The networks take a bar of one, five or more beats for one of four."""
    return METRES.index((metre.beats if 2 <= metre.beats <= 4 else 4, metre.is_compound))


def _hesitations(gaps_s: np.ndarray) -> np.ndarray:
    """The events that follow a gap far longer than any near it."""
    around = sliding_window_view(np.pad(gaps_s[1:], (_NEAR + 1, _NEAR)), 2 * _NEAR + 1)
    longest_s = np.delete(around, _NEAR, axis=1).max(axis=1)
    found = np.flatnonzero((gaps_s > _HESITATION * longest_s) & (gaps_s > longest_s + _SHORTEST_HESITATION_S))
    return found[(found >= _FEWEST_EVENTS) & (found <= len(gaps_s) - _FEWEST_EVENTS)]


class _Listener:
    def __init__(self, performance: Performance, events: features.Events) -> None:
        self._gaps_s, inputs = events.gaps_s, features.event_features(performance, events)
        # The accents are the logits of a beat and of a barline, whatever the reading.
        self._cuts = _hesitations(self._gaps_s)
        self._hidden, self._accents, joint = self._run(networks.shipped().listen, inputs)
        self._odds = np.exp(log_softmax(joint.reshape(len(joint), -1))).mean(axis=0).reshape(len(METRES), -1) + 1e-9

    def _run(self, network: Callable[..., Iterable[np.ndarray]], *inputs: np.ndarray) -> list[np.ndarray]:
        """Afresh after each possible hesitation, or it would count the wait's beats and misplace every later bar."""
        cuts = self._cuts[self._cuts < len(inputs[0])]
        stretches = zip(*(np.split(each, cuts) for each in inputs), strict=True)
        outputs = [networks.in_windows(network, *stretch) for stretch in stretches]
        return [np.concatenate(each) for each in zip(*outputs, strict=True)]

    def readings(self, metre: Metre | None, beat_s: float | None) -> list[tuple[float, Metre, float]]:
        """The likeliest metres and lengths of their beat that agree with what is given, each after its log odds."""
        found = []
        for each in [metre] if metre else [_usual_metre(*kind) for kind in METRES]:
            odds = self._odds[_nearest_learned(each)]
            near, weighted = (np.convolve(row, [0.5, 1, 1, 1, 0.5], "same") for row in (odds, odds * np.log(BEATS_S)))
            if beat_s:
                found.append((np.log(np.interp(beat_s, BEATS_S, near)), each, beat_s))
                continue
            peaks = np.flatnonzero((near >= np.r_[0, near[:-1]]) & (near > np.r_[near[1:], 0]))
            # The eighths of 5/8 or 7/8 are half of what the network takes for the beat.
            share = 0.5 if each.beats > 4 and each.unit >= 8 else 1
            found += [(np.log(near[at]), each, share * np.exp(weighted[at] / near[at])) for at in peaks]
        found.sort(reverse=True)
        return [each for each in found[:_READINGS] if each[0] > found[0][0] - _WORTH_TRYING]

    def follow(self, metre: Metre, beat_s: float, count: int) -> tuple[np.ndarray, float]:
        """The ticks of the first ``count`` events, and the mean log odds of that path."""
        gaps_s, kind = self._gaps_s[:count], _nearest_learned(metre)
        place = functools.partial(networks.shipped().place, np.eye(len(METRES), dtype="f4")[[kind]])
        logits = self._run(place, self._hidden[:count], features.beat_features(gaps_s, beat_s))
        tick, beat, step = map(log_softmax, logits)
        is_learned = METRES[kind][0] == metre.beats
        beat = beat[:, : metre.beats] if is_learned else np.zeros((len(beat), metre.beats), "f4")
        odds = (_BEAT_WEIGHT * beat[:, :, None] + _TICK_WEIGHT * tick[:, None]).reshape(len(tick), -1)
        odds[:, 0] += (not is_learned) * _BARLINE_WEIGHT * (self._accents[:count, 1] + 1).clip(-4)
        odds[0, 0] += _OPENING_REWARD
        ticks, total = best_path(odds, step, gaps_s, beat_s)
        return ticks, total / len(ticks)

    def trial(self, odds: float, metre: Metre, beat_s: float) -> tuple[np.ndarray, _Evidence]:
        ticks, path = self.follow(metre, beat_s, _TRIAL_EVENTS)
        chances = 0.5 + 0.5 * np.tanh(self._accents[: len(ticks)] / 2)
        beats, barlines = (
            2 * chance[ticks % span == 0].sum() / (chance.sum() + np.ptp(ticks) / span + 1)
            for chance, span in zip(chances.T, (TICKS, TICKS * metre.beats), strict=True)
        )
        crowding = len(np.unique(ticks)) / (np.ptp(ticks) / TICKS + 1)
        sparseness = max(0, np.log(beat_s / 0.9)) * max(0, np.log(3 / crowding))
        return ticks, _Evidence(
            odds, path, beats, barlines, np.log(beat_s), sparseness, metre.beats > 2, metre.is_compound
        )


def _clock(notes: np.ndarray, places: np.ndarray, metre: Metre, beat_s: float) -> tuple[np.ndarray, float]:
    """Each place is where the middle one of its notes was played. Also returns the usual length of a beat."""
    at, firsts, counts = np.unique(places, return_index=True, return_counts=True)
    at_s = notes["onset_s"][firsts + counts // 2]
    lengths_s = np.diff(np.interp(np.arange(np.ceil(at[0]), at[-1] + 1e-6), at, at_s))
    lengths_s = lengths_s if len(lengths_s) else np.array([beat_s])
    first_s, last_s = np.median(lengths_s[:3]), np.median(lengths_s[-3:])
    after = 3 * metre.beats + (notes["offset_s"].max() - at_s[-1]) / last_s
    clock = [np.r_[-1, at, at[-1] + after], np.r_[at_s[0] - (at[0] + 1) * first_s, at_s, at_s[-1] + after * last_s]]
    return np.array(clock), float(np.median(lengths_s))


def find_beats(
    performance: Performance, tempo_bpm: float | None, metre: Metre | None, pickup: Fraction | None
) -> Beats:
    events = features.find_events(performance.notes)
    listener, count = _Listener(performance, events), len(events.firsts)
    readings = listener.readings(metre, 60 / tempo_bpm if tempo_bpm else None)
    trials = [listener.trial(*reading) for reading in readings]
    best = int(np.argmax([np.dot(evidence, _WEIGHTS) for _, evidence in trials]))
    _, metre, beat_s = readings[best]
    ticks = (trials[best] if count <= _TRIAL_EVENTS else listener.follow(metre, beat_s, count))[0]

    bar = TICKS * metre.beats
    waits_s = np.diff(events.times_s) - np.diff(ticks) / TICKS * beat_s
    ticks[1:] += bar * np.cumsum((waits_s > _LONGEST_WAIT_S) * (waits_s // (beat_s * metre.beats))).astype(int)
    if pickup is not None:
        ticks += round(-pickup * TICKS) % bar - ticks[0]
    places = ticks[events.of_note] / TICKS
    clock, period_s = _clock(performance.notes, places, metre, beat_s)
    return Beats(metre, period_s, places, clock)
