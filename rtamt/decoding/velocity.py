"""A note's velocity, when the microphone's gain is unknown.

The network gives two guesses. Its guess from the tone is rough, but holds at any gain. Its guess
of the loudness is finer, but includes the gain, which is therefore the mean difference of the two.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtamt.notes import KEYS
from rtamt.options import LiveOptions

DB_PER_VELOCITY = 0.36
PHRASE_NOTES = 10
TOUCH_VELOCITIES = 40, 100  # of the soft and the loud playing that fix a scale
_GAIN_MEMORY_NOTES = 200


@dataclass(frozen=True)
class VelocityBlend:
    tone_share: float = 0.35
    phrase_share: float = 0.3  # one note's guess is noisy, and the notes around it were played much like it
    per_key: float = 0.2  # the network underrates the treble
    contrast: float = 1.35  # guesses keep to the middle, and this gives them a pianist's spread

    def guess(self, by_tone: Any, above_gain_db: Any) -> Any:
        """For one note, or an array of them."""
        return self.tone_share * by_tone + (1 - self.tone_share) * above_gain_db / DB_PER_VELOCITY

    def tilt(self, key: Any) -> Any:
        return self.per_key * (key - KEYS / 2)

    def velocity(self, guess: Any, phrase: Any, key: Any) -> np.ndarray:
        """``phrase`` is the mean guess of the nearest ``PHRASE_NOTES`` or so."""
        blend = guess + self.phrase_share * (phrase - guess) + self.tilt(key)
        return np.round(64 + self.contrast * (blend - 64)).clip(1, 127).astype(int)


class LiveVelocity:
    """Each strike's velocity as it comes: on a scale that follows the playing, or on one that the player has fixed."""

    def __init__(self) -> None:
        self.levels_db: deque[tuple[float, float]] = deque(maxlen=_GAIN_MEMORY_NOTES)  # with their times
        self._gain_db = self._phrase = 0.0

    def of_strike(
        self, blend: VelocityBlend, options: LiveOptions, time_s: float, key: int, by_tone: float, loudness_db: float
    ) -> int:
        # Equal shares, which vary least as a strike moves within a hop.
        level_db = (
            DB_PER_VELOCITY * (by_tone - 64) + loudness_db - options.gain_db
        ) / 2 + DB_PER_VELOCITY * blend.tilt(key)
        self.levels_db.append((time_s, level_db))
        self._gain_db += (loudness_db - DB_PER_VELOCITY * by_tone - self._gain_db) / len(self.levels_db)
        guess = blend.guess(by_tone, loudness_db - self._gain_db)
        self._phrase += (guess - self._phrase) / min(len(self.levels_db), PHRASE_NOTES)
        if options.touch_db is None:
            return int(blend.velocity(guess, self._phrase, key))
        (soft_db, loud_db), (soft, loud) = options.touch_db, TOUCH_VELOCITIES
        return min(127, max(1, round(soft + (loud - soft) * (level_db - soft_db) / (loud_db - soft_db))))
