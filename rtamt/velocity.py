"""A note's velocity, when the microphone's gain is unknown.

The network gives two guesses. Its guess from the tone is rough, but holds at any gain. Its guess
of the loudness is finer, but includes the gain, which is therefore the mean difference of the two.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from rtamt.notes import KEYS

DB_PER_VELOCITY = 0.36


@dataclass(frozen=True)
class VelocityBlend:
    tone_share: float = 0.45
    per_key: float = 0.1  # the network underrates the treble

    def velocity(self, by_tone: npt.ArrayLike, above_gain_db: npt.ArrayLike, key: npt.ArrayLike) -> np.ndarray:
        blend = (
            self.tone_share * np.asarray(by_tone) + (1 - self.tone_share) * np.asarray(above_gain_db) / DB_PER_VELOCITY
        )
        return np.round(blend + self.per_key * (np.asarray(key) - KEYS / 2)).clip(1, 127).astype(int)
