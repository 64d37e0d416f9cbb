"""What the BiLSTM says of a whole recording, in a form small enough to keep for hours.

Every frame with a high onset logit votes for that strike's time. Where some votes agree there is a candidate,
dated by their mean, and so more finely than a frame. Which candidates are notes is settled later.
"""

from typing import NamedTuple

import numpy as np

from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, sigmoid
from rtamt.notes import KEYS

_MEANS = ("time_s", "logit", "velocity", "loudness_db")
CANDIDATE = np.dtype([("key", "i2"), ("support", "f8"), *((name, "f8") for name in _MEANS)])
"""``support`` is the mean probability over the strike's window. The rest are its votes' weighted means."""

_FAINTEST_VOTE = -3.0  # a logit
_LEAST_SUPPORT = 0.04
_AGREEMENT_S = 0.03
_SETTLING_S = 0.5  # no vote sways a candidate that is this far from it
_KEYS_APART_S = 1e3  # puts all the keys' votes on one line


class Block(NamedTuple):
    """Some frames of the keys that the BiLSTM ran on. The others are silent."""

    keys: np.ndarray
    final: BilstmOutputs  # (frames, keys)
    key_features: np.ndarray  # (frames, keys, n): the last layer's input
    scene: np.ndarray  # (steps, n): the spectrum, and the state of all the keys together


class Evidence(NamedTuple):
    duration_s: float
    hop_s: float  # frame i ends at (i + 1) * hop_s
    candidates: np.ndarray  # CANDIDATE, in order of time
    key_features: np.ndarray  # (candidates, n)
    sounding: np.ndarray  # (KEYS, frames): probabilities, as bytes
    held: np.ndarray
    pedal_logit: np.ndarray  # (frames,)
    scene: np.ndarray


def _roll(logit: np.ndarray, keys: np.ndarray) -> np.ndarray:
    roll = np.zeros((KEYS, len(logit)), np.uint8)
    roll[keys] = 255 * sigmoid(logit.T) + 0.5
    return roll


class EvidenceGatherer:
    """``add`` the blocks in order, any number at a time, and then ``finish``."""

    def __init__(self, hop_s: float, min_repeat_s: float) -> None:
        self._hop_s, self._min_repeat_s = hop_s, min_repeat_s
        self._frames, self._settled_s = 0, -_AGREEMENT_S
        self._votes: list[np.ndarray] = []  # rows of key, weight, _MEANS and key features
        self._candidates: list[tuple[np.ndarray, np.ndarray]] = []
        self._by_frame: list[tuple[np.ndarray, ...]] = []

    def add(self, blocks: list[Block]) -> None:
        by_frame = []
        for keys, (outputs, held_logit), key_features, scene in blocks:
            where = frame, column = np.nonzero(outputs.onset_logit > _FAINTEST_VOTE)
            logit, time_s = outputs.onset_logit[where], (self._frames + frame + 1) * self._hop_s - outputs.age_s[where]
            means = time_s, logit, outputs.velocity[where], outputs.loudness_db[where], key_features[where]
            self._votes.append(np.column_stack([keys[column], sigmoid(logit), *means]))
            rolls = _roll(outputs.frame_logit, keys), _roll(held_logit, keys)
            by_frame.append((*rolls, outputs.pedal_logit[:, 0], scene.T.astype(np.float16)))
            self._frames += len(held_logit)
        self._by_frame.append(tuple(np.concatenate(parts, axis=-1) for parts in zip(*by_frame, strict=True)))
        self._settle(self._frames * self._hop_s - _SETTLING_S)

    def finish(self, duration_s: float) -> Evidence:
        self._settle(np.inf)
        candidates, key_features = (np.concatenate(parts) for parts in zip(*self._candidates, strict=True))
        sounding, held, pedal, scene = (np.concatenate(parts, axis=-1) for parts in zip(*self._by_frame, strict=True))
        candidates["time_s"] = candidates["time_s"].clip(min=0)
        count = np.searchsorted(candidates["time_s"], duration_s - 1e-3)
        return Evidence(
            duration_s, self._hop_s, candidates[:count], key_features[:count], sounding, held, pedal, scene.T
        )

    def _settle(self, until_s: float) -> None:
        votes = np.concatenate(self._votes)
        self._votes = [votes[votes[:, 2] > until_s - _SETTLING_S]]
        found = self._clusters(votes)
        found = found[(self._settled_s <= found[:, 2]) & (found[:, 2] < until_s)]
        found = found[np.argsort(found[:, 2], kind="stable")]
        scalars = 2 + len(_MEANS)
        candidates = np.array([tuple(row) for row in found[:, :scalars].tolist()], CANDIDATE)
        self._candidates.append((candidates, found[:, scalars:].astype(np.float16)))
        self._settled_s = max(self._settled_s, until_s)

    def _clusters(self, votes: np.ndarray) -> np.ndarray:
        """Rows like the votes'. The best supported comes first, and leaves none within a repeat's time of it."""
        place = votes[:, 0] * (_KEYS_APART_S + self._frames * self._hop_s) + votes[:, 2]
        votes, place = votes[order := np.argsort(place)], place[order]
        low, high = np.searchsorted(place, [place - _AGREEMENT_S, place + _AGREEMENT_S])
        total = np.r_[0, np.cumsum(votes[:, 1])]
        support = (total[high] - total[low]) * self._hop_s / ONSET_WINDOW_S
        spent, found = support <= _LEAST_SUPPORT, []
        for best in np.argsort(-support.round(6), kind="stable").tolist():
            if not spent[best]:
                agreed = votes[low[best] : high[best]]
                found.append(mean := agreed[:, 1] @ agreed / agreed[:, 1].sum())
                mean[:2] = votes[best, 0], support[best]
                centre = place[best] + mean[2] - votes[best, 2]
                spent[slice(*place.searchsorted([centre - self._min_repeat_s, centre + self._min_repeat_s]))] = True
        return np.reshape(found, (-1, votes.shape[1]))
