"""Finding the key, and spelling pitches for it.

A spelling is a place on the line of fifths: C is 0, G is 1, F is -1 and F sharp is 6.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np

from rtamt.errors import RtamtError
from rtamt.score import features, networks
from rtamt.score.runs import steadiest

_LETTERS = "FCGDAEB"
# The share of the music on each semitone above the tonic, in major and in minor.
_PROFILES = np.array(
    [
        [0.205, 0.010, 0.115, 0.013, 0.150, 0.090, 0.022, 0.205, 0.016, 0.085, 0.014, 0.075],
        [0.205, 0.014, 0.100, 0.140, 0.014, 0.090, 0.020, 0.215, 0.085, 0.022, 0.045, 0.050],
    ]
)
_OPENING_S = 8.0
_SIGNATURES = np.arange(-6, 6)
# What a new signature must gain, in log odds over seconds of music. Pieces visit the next key all the time.
_CHANGE, _CHANGE_BY_A_FIFTH = 9.0, 16.0
_SHORTEST_KEY_BARS = 8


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


def _weights(notes: np.ndarray) -> np.ndarray:
    return np.sqrt((notes["offset_s"] - notes["onset_s"]).clip(0, 2) + 0.05)


def _log_profile(key: Key) -> np.ndarray:
    return np.roll(np.log(_PROFILES[int(key.is_minor)]), 7 * (key.fifths + 3 * key.is_minor) % 12)


def find_key(notes: np.ndarray) -> Key:
    """A network gives the signature. The mode is the one whose profile fits, most of all the opening."""
    fifths = int(_SIGNATURES[networks.shipped().signature(features.key_features(notes))[7 * _SIGNATURES % 12].argmax()])
    weight, since_s = _weights(notes), notes["onset_s"] - notes["onset_s"][0]
    shares = sum(
        np.bincount(notes["pitch"] % 12, each / each.sum(), 12)
        for each in (weight, weight * np.exp(-since_s / _OPENING_S))
    )
    return max(Key(fifths, False), Key(fifths, True), key=lambda key: _log_profile(key) @ shares)


def find_keys(notes: np.ndarray, bars: np.ndarray, bar_s: float) -> dict[int, Key]:
    """The key from the first bar, and from each at which it changes for long. ``bars`` has each note's."""
    chroma = np.bincount(12 * bars + notes["pitch"] % 12, _weights(notes), 12 * (bars.max() + 1)).reshape(-1, 12)
    chroma *= bar_s / (chroma.sum(axis=1, keepdims=True) + 1e-9)
    profiles = np.array([_log_profile(Key(int(each), is_minor)) for each in _SIGNATURES for is_minor in (False, True)])
    apart = np.abs((_SIGNATURES[:, None] - _SIGNATURES + 6) % 12 - 6).repeat(2, axis=0).repeat(2, axis=1)
    path = steadiest(-chroma @ profiles.T, np.choose(apart.clip(max=2), [_CHANGE / 3, _CHANGE_BY_A_FIFTH, _CHANGE]))
    runs = [list(run) for _, run in itertools.groupby(range(len(path)), lambda bar: path[bar] // 2)]
    firsts = [0, *[run[0] for run in runs if len(run) >= _SHORTEST_KEY_BARS][1:]]
    found: dict[int, Key] = {}
    for first, stop in itertools.pairwise([*firsts, len(path)]):
        inside = notes[(bars >= first) & (bars < stop)]
        if len(inside) and (key := find_key(inside)).fifths not in [each.fifths for each in found.values()][-1:]:
            found[first if found else 0] = key
    return found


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
