"""From the BiLSTM's outputs to the notes and pedal of a whole recording.

Every frame with a high onset logit votes for that strike's time. Where enough
votes agree there is a note, dated by their mean, and so more finely than a frame.
A note ends where the frames before most agree that it sounds, and those after that it does not.
Only the votes and two bytes for each key and frame are kept, so hours take little memory.
"""

from dataclasses import dataclass, field

import numpy as np

from rtamt.decoding.online import threshold_shift
from rtamt.decoding.velocity import DB_PER_VELOCITY, PHRASE_NOTES, VelocityBlend
from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, sigmoid
from rtamt.notes import KEYS, LOWEST_PITCH, Performance, note_array

_VOTE = np.dtype([("key", "i1"), ("time_s", "f8"), ("weight", "f4"), ("velocity", "f4"), ("loudness_db", "f4")])
_FAINTEST_VOTE = -3.0  # a logit
_AGREEMENT_S = 0.03
_SHORTEST_NOTE_S = 0.03
_SHORTEST_PRESS_S = 0.15
_SHORTEST_LIFT_S = 0.05
_PEDAL_BIAS_S = 5.0


@dataclass(frozen=True)
class FileDecoderSettings:
    """Thresholds are logits."""

    strike_threshold: float = -0.15  # on the mean probability over a strike's window
    release_threshold: float = -0.2
    pedal_bias_share: float = 0.7  # of the logit's mean nearby, which is taken for the room's own ringing
    min_repeat_s: float = 0.06
    blend: VelocityBlend = field(default_factory=VelocityBlend)


def _mean_nearby(values: np.ndarray, reach: int) -> np.ndarray:
    return np.convolve(np.pad(values, reach, mode="symmetric"), np.full(2 * reach + 1, 1 / (2 * reach + 1)), "valid")


def _margin(logit: np.ndarray, threshold: float) -> np.ndarray:
    """How far a probability is above or below its threshold, in a byte."""
    return np.round(127 * (sigmoid(logit) - sigmoid(threshold))).astype(np.int8)


class FileDecoder:
    """``add`` the frames in order, any number at a time, and then ``finish``."""

    def __init__(
        self, settings: FileDecoderSettings, hop_s: float, first_frame_s: float, sensitivity: float = 0.5
    ) -> None:
        self._settings, self._hop_s, self._first_frame_s = settings, hop_s, first_frame_s
        self._quorum = sigmoid(settings.strike_threshold + threshold_shift(sensitivity)) * ONSET_WINDOW_S / hop_s
        self._frames = 0
        self._votes: list[np.ndarray] = []
        self._sounding: list[np.ndarray] = []
        self._held: list[np.ndarray] = []
        self._pedal: list[np.ndarray] = []

    def add(self, final: BilstmOutputs) -> None:
        """NumPy arrays of (frames, keys)."""
        outputs = final.frame
        where = frame, key = np.nonzero(np.asarray(outputs.onset_logit) > _FAINTEST_VOTE)
        votes = np.zeros(len(frame), _VOTE)
        votes["key"], votes["weight"] = key, sigmoid(np.asarray(outputs.onset_logit)[where])
        votes["time_s"] = self._time_s(self._frames + frame) - outputs.age_s[where]
        votes["velocity"], votes["loudness_db"] = outputs.velocity[where], outputs.loudness_db[where]
        self._votes.append(votes)
        self._sounding.append(_margin(np.asarray(outputs.frame_logit), self._settings.release_threshold))
        self._held.append(_margin(np.asarray(final.held_logit), 0))
        self._pedal.append(np.array(outputs.pedal_logit[:, 0]))
        self._frames += len(final.held_logit)

    def finish(self, duration_s: float) -> Performance:
        votes = np.concatenate(self._votes)
        rows = []
        for key in range(KEYS):
            strikes = self._strikes(np.sort(votes[votes["key"] == key], order="time_s"), duration_s)
            onset_s = strikes[:, 0]
            limit_s = np.r_[onset_s[1:], duration_s][: len(onset_s)]
            damped_s = self._ends(self._sounding, key, onset_s, limit_s)
            up_s = self._ends(self._held, key, onset_s, damped_s)
            rows.append(np.c_[strikes, damped_s, up_s, np.full(len(onset_s), key)])
        table = np.concatenate(rows)
        onset_s, by_tone, loudness_db, damped_s, up_s, keys = table[table[:, 0].argsort(kind="stable")].T
        if not len(onset_s):
            return Performance(note_array([]))

        gain_db = np.mean(loudness_db - DB_PER_VELOCITY * by_tone)
        guess = self._settings.blend.guess(by_tone, loudness_db - gain_db)
        velocity = self._settings.blend.velocity(guess, _mean_nearby(guess, PHRASE_NOTES), keys)
        pedal = Performance(note_array([]), self._presses(duration_s))
        # A note ends when its key comes up, if the pedal carries it on from there.
        offset_s = np.asarray(np.where(pedal.pedal_down(up_s), up_s, damped_s))
        return Performance(
            note_array(zip(onset_s, offset_s, keys + LOWEST_PITCH, velocity, strict=True)), pedal.pedal_s
        )

    def _time_s(self, frame: np.ndarray) -> np.ndarray:
        return self._first_frame_s + frame * self._hop_s

    def _strikes(self, votes: np.ndarray, duration_s: float) -> np.ndarray:
        """Rows of (time, velocity by tone, loudness) from one key's votes, which are in order of time."""
        time_s = votes["time_s"]
        low, high = np.searchsorted(time_s, [time_s - _AGREEMENT_S, time_s + _AGREEMENT_S])
        total = np.r_[0, np.cumsum(votes["weight"], dtype=float)]
        support = total[high] - total[low]
        spent = np.zeros(len(votes), bool)
        strikes = []
        for best in np.argsort(-support, kind="stable")[: np.count_nonzero(support > self._quorum)]:
            if spent[best]:
                continue
            agreed = votes[low[best] : high[best]]
            strike = [
                np.average(agreed[name], weights=agreed["weight"]) for name in ("time_s", "velocity", "loudness_db")
            ]
            reach_s = self._settings.min_repeat_s
            spent[slice(*np.searchsorted(time_s, [strike[0] - reach_s, strike[0] + reach_s]))] = True
            if -_AGREEMENT_S < strike[0] < duration_s - 1e-3:
                strikes.append([max(0, strike[0]), *strike[1:]])
        return np.array(sorted(strikes)).reshape(-1, 3)

    def _ends(self, margins: list[np.ndarray], key: int, onset_s: np.ndarray, limit_s: np.ndarray) -> np.ndarray:
        """For each note, the time up to its limit at which the margin summed so far is greatest."""
        total = np.cumsum(np.concatenate([chunk[:, key] for chunk in margins]), dtype=int)
        spans = np.ceil((np.c_[onset_s + _SHORTEST_NOTE_S, limit_s] - self._first_frame_s) / self._hop_s).astype(int)
        last = [
            first + total[first : stop + 1].argmax() if first <= stop else first
            for first, stop in spans.clip(0, len(total) - 1)
        ]
        return np.minimum(self._time_s(np.array(last) + 0.5), limit_s)

    def _presses(self, duration_s: float) -> np.ndarray:
        logits = np.concatenate(self._pedal)
        bias = self._settings.pedal_bias_share * _mean_nearby(logits, round(_PEDAL_BIAS_S / self._hop_s))
        changes = np.flatnonzero(np.diff(np.r_[False, _mean_nearby(logits, 2) > bias, False]))
        edges_s = self._time_s(changes - 0.5).clip(0, duration_s)
        lifts_s = edges_s[1:-1].reshape(-1, 2)
        lifts_s = lifts_s[lifts_s[:, 1] - lifts_s[:, 0] >= _SHORTEST_LIFT_S]
        presses_s = np.r_[edges_s[:1], lifts_s.ravel(), edges_s[-1:]].reshape(-1, 2)
        return presses_s[presses_s[:, 1] - presses_s[:, 0] >= _SHORTEST_PRESS_S]
