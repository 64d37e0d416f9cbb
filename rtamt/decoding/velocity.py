"""A note's velocity, when the microphone's gain is unknown.

The network gives two guesses. Its guess from the tone is rough, but holds at any gain. Its guess
of the loudness is finer, but includes the gain, which is therefore the mean difference of the two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rtamt.notes import KEYS

DB_PER_VELOCITY = 0.36
PHRASE_NOTES = 10


@dataclass(frozen=True)
class VelocityBlend:
    tone_share: float = 0.35
    phrase_share: float = 0.3  # one note's guess is noisy, and the notes around it were played much like it
    per_key: float = 0.2  # the network underrates the treble
    contrast: float = 1.35  # guesses keep to the middle, and this gives them a pianist's spread

    def guess(self, by_tone: Any, above_gain_db: Any) -> Any:
        """For one note, or an array of them."""
        return self.tone_share * by_tone + (1 - self.tone_share) * above_gain_db / DB_PER_VELOCITY

    def velocity(self, guess: Any, phrase: Any, key: Any) -> np.ndarray:
        """``phrase`` is the mean guess of the nearest ``PHRASE_NOTES`` or so."""
        blend = guess + self.phrase_share * (phrase - guess) + self.per_key * (key - KEYS / 2)
        return np.round(64 + self.contrast * (blend - 64)).clip(1, 127).astype(int)
