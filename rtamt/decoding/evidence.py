"""What the BiLSTM says of a whole recording, in a form small enough to keep for hours.

Every frame with a high onset logit votes for that strike's time. Where some votes agree there is a candidate,
dated by their mean, and so more finely than a frame. Which candidates are notes is settled later.
"""

from typing import NamedTuple

import numpy as np

from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, sigmoid
from rtamt.notes import KEYS

CANDIDATE = np.dtype([("key", "i2"), *((name, "f8") for name in ("support", "time_s", "velocity", "loudness_db"))])
"""``support`` is the mean probability over the strike's window. The rest are its votes' weighted means."""

_KEY, _WEIGHT, _TIME = range(3)  # the first columns of a row of votes
_FAINTEST_VOTE = -3.0  # a logit
_LEAST_SUPPORT = 0.04
_AGREEMENT_S = 0.03
_SETTLING_S = 0.5  # no vote sways a candidate that is this far from it
_KEYS_APART_S = 1e3  # puts all the keys' votes on one line


class Block(NamedTuple):
    """Some frames of the keys that the BiLSTM ran on. The others are silent."""

    keys: np.ndarray
    final: BilstmOutputs  # (frames, keys)


class Evidence(NamedTuple):
    duration_s: float
    hop_s: float  # frame i ends at (i + 1) * hop_s
    candidates: np.ndarray  # CANDIDATE, in order of time
    sounding: np.ndarray  # (KEYS, frames): probabilities, as bytes
    held: np.ndarray
    pedal_logit: np.ndarray  # (frames,)


def _roll(logit: np.ndarray, keys: np.ndarray) -> np.ndarray:
    roll = np.zeros((KEYS, len(logit)), np.uint8)
    roll[keys] = 255 * sigmoid(logit.T) + 0.5
    return roll


def _joined(parts: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))


class EvidenceGatherer:
    """``add`` the blocks in order, any number at a time, and then ``finish``."""

    def __init__(self, hop_s: float, min_repeat_s: float) -> None:
        self._hop_s, self._min_repeat_s = hop_s, min_repeat_s
        self._frames, self._settled_s = 0, -_AGREEMENT_S
        self._votes: list[np.ndarray] = []  # rows of key, weight and the rest of a CANDIDATE's fields
        self._found: list[np.ndarray] = []  # rows of a CANDIDATE's fields
        self._by_frame: list[tuple[np.ndarray, ...]] = []

    def add(self, blocks: list[Block]) -> None:
        by_frame: list[tuple[np.ndarray, ...]] = []
        for keys, (outputs, held_logit) in blocks:
            where = frame, column = np.nonzero(outputs.onset_logit > _FAINTEST_VOTE)
            time_s = (self._frames + frame + 1) * self._hop_s - outputs.age_s[where]
            means = time_s, outputs.velocity[where], outputs.loudness_db[where]
            self._votes.append(np.column_stack([keys[column], sigmoid(outputs.onset_logit[where]), *means]))
            by_frame.append((_roll(outputs.frame_logit, keys), _roll(held_logit, keys), outputs.pedal_logit[:, 0]))
            self._frames += len(held_logit)
        self._by_frame.append(_joined(by_frame))
        self._settle(self._frames * self._hop_s - _SETTLING_S)

    def finish(self, duration_s: float) -> Evidence:
        self._settle(duration_s - 1e-3)
        candidates = np.array([tuple(row) for some in self._found for row in some.tolist()], CANDIDATE)
        candidates = np.sort(candidates[candidates["time_s"] < duration_s - 1e-3], order="time_s")
        candidates["time_s"] = candidates["time_s"].clip(min=0)
        return Evidence(duration_s, self._hop_s, candidates, *_joined(self._by_frame))

    def _settle(self, until_s: float) -> None:
        votes = np.concatenate(self._votes)
        self._votes = [votes[votes[:, _TIME] > until_s - _SETTLING_S]]
        found = self._clusters(votes)
        self._found.append(found[(self._settled_s <= found[:, _TIME]) & (found[:, _TIME] < until_s)])
        self._settled_s = max(self._settled_s, until_s)

    def _clusters(self, votes: np.ndarray) -> np.ndarray:
        """Rows like the votes'. The best supported comes first, and leaves none within a repeat's time of it."""
        place = votes[:, _KEY] * (_KEYS_APART_S + self._frames * self._hop_s) + votes[:, _TIME]
        votes, place = votes[order := np.argsort(place)], place[order]
        low, high = np.searchsorted(place, [place - _AGREEMENT_S, place + _AGREEMENT_S])
        total = np.r_[0, np.cumsum(votes[:, _WEIGHT])]
        support = (total[high] - total[low]) * self._hop_s / ONSET_WINDOW_S
        spent, found = support <= _LEAST_SUPPORT, []
        for best in np.argsort(-support.round(6), kind="stable").tolist():
            if not spent[best]:
                agreed = votes[low[best] : high[best]]
                found.append(mean := agreed[:, _WEIGHT] @ agreed / agreed[:, _WEIGHT].sum())
                mean[_KEY], mean[_WEIGHT] = votes[best, _KEY], support[best]
                centre = place[best] + mean[_TIME] - votes[best, _TIME]
                spent[slice(*place.searchsorted([centre - self._min_repeat_s, centre + self._min_repeat_s]))] = True
        return np.reshape(found, (-1, votes.shape[1]))
