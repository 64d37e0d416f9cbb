"""Finding the key, and spelling pitches for it.

A spelling is a place on the line of fifths: C is 0, G is 1, F is -1 and F sharp is 6.
"""

import re
from typing import NamedTuple

import numpy as np

from rtamt.errors import RtamtError

_LETTERS = "FCGDAEB"
# The share of the music on each semitone above the tonic, in major and in minor.
_PROFILES = np.array(
    [
        [0.205, 0.010, 0.115, 0.013, 0.150, 0.090, 0.022, 0.205, 0.016, 0.085, 0.014, 0.075],
        [0.205, 0.014, 0.100, 0.140, 0.014, 0.090, 0.020, 0.215, 0.085, 0.022, 0.045, 0.050],
    ]
)
_OPENING_S = 8.0
_ENDING_S = 1.5


def letter(spelling: int) -> str:
    return _LETTERS[(spelling + 1) % 7]


def sharps(spelling: int) -> int:
    """Negative for flats."""
    return (spelling + 1) // 7


class Key(NamedTuple):
    fifths: int  # the signature's sharps, or if negative its flats
    is_minor: bool

    @property
    def tonic(self) -> str:
        spelling = self.fifths + 3 * self.is_minor
        return letter(spelling) + "#" * sharps(spelling) + "b" * -sharps(spelling)

    def __str__(self) -> str:
        return f"{self.tonic} {'minor' if self.is_minor else 'major'}"


def parse_key(text: str) -> Key:
    match = re.fullmatch(r"([A-Ga-g])[ -]?(#|♯|sharp|b|♭|flat)? ?((?i:major|maj|minor|min)|m|M)?", text.strip())
    if not match:
        raise RtamtError(f"'{text}' is not a key such as G, Eb or F#m")
    is_minor = match[3] == "m" or (match[3] or "").lower().startswith("min")
    shift = 0 if not match[2] else 7 if match[2] in ("#", "♯", "sharp") else -7
    key = Key(_LETTERS.index(match[1].upper()) - 1 + shift - 3 * is_minor, is_minor)
    if abs(key.fifths) > 7:
        raise RtamtError(f"{key} has no key signature: use {Key((key.fifths + 6) % 12 - 6, is_minor)}")
    return key


def find_key(notes: np.ndarray) -> Key:
    """By the whole piece, but more by how it opens and by the bass that it ends on: pieces wander in between."""
    onset_s, classes = notes["onset_s"] - notes["onset_s"][0], notes["pitch"] % 12
    weight = np.sqrt(np.minimum(notes["offset_s"] - notes["onset_s"], 2) + 0.05)
    shares = [np.bincount(classes, each / each.sum(), 12) for each in (weight, weight * np.exp(-onset_s / _OPENING_S))]
    basses = [notes["pitch"][near].min() % 12 for near in (onset_s < _ENDING_S, onset_s > onset_s[-1] - _ENDING_S)]

    def fit(key: Key) -> float:
        tonic = 7 * (key.fifths + 3 * key.is_minor) % 12
        profile = np.roll(np.log(_PROFILES[int(key.is_minor)]), tonic)
        return profile @ (shares[0] + shares[1]) / 2 + 0.04 * basses.count(tonic)

    return max((Key(fifths, is_minor) for fifths in range(-6, 6) for is_minor in (False, True)), key=fit)


def spell(pitches: np.ndarray, positions: np.ndarray, key: Key) -> np.ndarray:
    """Notes in order of position. One outside the key is spelled as its neighbours are, and as it resolves."""
    centre = key.fifths + (3.0 if key.is_minor else 2.4)

    def nearest(target: np.ndarray | float) -> np.ndarray:
        return (7 * pitches + 12 * np.round((target - 7 * pitches) / 12)).astype(int)

    plain = nearest(centre)
    index = np.arange(len(pitches))[:, None] + np.arange(-10, 11)
    around = index.clip(0, len(pitches) - 1)
    local = plain[around].mean(axis=1)
    step = pitches[around] - pitches[:, None]
    follows = (positions[around] > positions[:, None]) & (np.abs(step) <= 2)
    resolution = np.where(follows.any(axis=1), step[np.arange(len(pitches)), follows.argmax(axis=1)], 0)
    leaning = np.where(np.abs(resolution) == 1, 1.5 * resolution, 0)  # sharps rise and flats fall
    in_key = (np.abs(plain - key.fifths - 2) <= 3) | (key.is_minor & (plain == key.fifths + 8))
    return np.where(in_key, plain, nearest((0.4 * centre + 0.6 * local + 0.4 + leaning).clip(-8, 12)))
