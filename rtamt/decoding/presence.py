"""Activity detection: whether anybody is playing.

A voice or a knock can pass for a strike, but seldom for more than a frame or two.
"""

import numpy as np

from rtamt.notes import KEYS

REST_S = 4.0
_PROOF_S = 0.035
_DOUBTFUL, _LIKELY, _CERTAIN = 0.4, 1.5, 6.0  # logits
_UNDER_VOICES = 8  # keys, which are also slow to be told apart


class Presence:
    """After a rest no note starts until one strike is proved: it is certain, or has been likely for a while."""

    def __init__(self) -> None:
        self._doubted_s = np.zeros(KEYS)
        self._proved_s = -np.inf

    def playing(self, onset: np.ndarray, now_s: float) -> bool:
        """Call for every frame, with each key's onset logit."""
        self._doubted_s[onset <= _DOUBTFUL] = now_s
        if (surest := onset.max()) > _LIKELY:
            lasting = (onset > _LIKELY) & (now_s - self._doubted_s > _PROOF_S)
            if surest > _CERTAIN or lasting.any() or onset[:_UNDER_VOICES].max() > _LIKELY:
                self._proved_s = now_s
        return bool(now_s - self._proved_s < REST_S)
