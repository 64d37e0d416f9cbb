"""Following the harmony of live playing, with a name that stays long enough to be read.

A chord that is struck and held is named by its own notes. Anything else is named by template matching: the
pitch classes of the last second or so, with the older ones fading, against the common triads and sevenths.
"""

import math
from collections import deque

import numpy as np

from rtamt.monitor.chords import QUALITIES, Chord, chord_of

_SETTLE_S = 0.25  # for a chord to count as held
_TOGETHER_S = 0.12  # from the first note of a block chord to its last
_STAY_S = 0.6  # before any name but a block chord's may take over
_LINGER_S = 1.5  # after the name has stopped fitting
_FADE_S = 0.4
_STRIKE = 0.6  # what a strike weighs, beside a note that has always sounded
_HALVING_KEYS = 24  # higher notes weigh less, since a tune strays from the harmony more than its bass does
_PRESENT = 0.15  # of the strongest pitch class
_LEAST_FIT = 0.75  # a cosine
_MARGIN = 0.03
_ROOT_IN_BASS = 0.06
_COSTS = {"": 0, "m": 0, "7": 0.04, "m7": 0.06, "maj7": 0.08, "dim": 0.07, "dim7": 0.04, "m7♭5": 0.09, "sus4": 0.1}
_RARE_COST = 0.1  # of any other quality, which only a held chord is given

_COMMON = [Chord(root, [*dict(QUALITIES)].index(suffix), root) for suffix in _COSTS for root in range(12)]
_TONES = np.array([[each in chord.classes for each in range(12)] for chord in _COMMON])
_TEMPLATES = _TONES / np.linalg.norm(_TONES, axis=1, keepdims=True)
_COST = np.repeat(list(_COSTS.values()), 12)


def _best_fit(weights: dict[int, float], shown: Chord | None = None) -> Chord | None:
    """The common chord that fits these weights by pitch, if one does. ``shown`` stays unless it is clearly beaten."""
    if not weights:
        return None
    chroma = np.bincount([pitch % 12 for pitch in weights], list(weights.values()), 12)
    present = chroma > _PRESENT * chroma.max()
    chroma = np.sqrt(chroma / chroma.sum())  # of length 1, and so that a doubled root does not drown the rest
    strong = 2 * _PRESENT * max(weights.values())
    lowest = min(pitch for pitch, weight in weights.items() if weight > strong) % 12
    scores = np.where((present >= _TONES).all(axis=1), _TEMPLATES @ chroma - _COST, 0)
    scores[lowest::12] += _ROOT_IN_BASS
    if shown:
        tones, cost = list(shown.classes), _COSTS.get(QUALITIES[shown.quality][0], _RARE_COST)
        score = chroma[tones].sum() / math.sqrt(len(tones)) - cost + _ROOT_IN_BASS * (shown.root == lowest)
        if score >= max(_LEAST_FIT, scores.max() - _MARGIN):
            return shown
    chord = _COMMON[scores.argmax()]
    return (
        chord._replace(bass=lowest if lowest in chord.classes else chord.root) if scores.max() >= _LEAST_FIT else None
    )


class Harmony:
    """One thread may tell it of notes while another asks for the name, every 30 ms or so."""

    def __init__(self) -> None:
        self._sounding: dict[int, float] = {}  # each pitch's onset
        self._ended: deque[tuple[int, float, float]] = deque(maxlen=48)
        self._shown: Chord | None = None
        self._shown_s = self._fitted_s = -math.inf

    def notice(self, time_s: float, pitch: int, velocity: int) -> None:
        if velocity:
            self._sounding[pitch] = time_s
        elif (onset_s := self._sounding.pop(pitch, None)) is not None:
            self._ended.append((pitch, onset_s, time_s))

    def name(self, now_s: float) -> str:
        sounding = self._sounding.copy()
        chord, at_once = self._held(sounding, now_s)
        if not chord and not at_once:
            chord = self._passing(sounding, now_s)
        if chord and (at_once or not self._shown or now_s - self._shown_s >= _STAY_S) and chord != self._shown:
            self._shown, self._shown_s = chord, now_s
        if chord:
            self._fitted_s = now_s
        elif now_s - self._fitted_s > _LINGER_S:
            self._shown = None
        return str(self._shown or "")

    def _held(self, sounding: dict[int, float], now_s: float) -> tuple[Chord | None, bool]:
        """The chord that is held, if one is, and whether it was struck as a block. One that is settling has no name."""
        newest_s = max(sounding.values(), default=-math.inf)
        block = {pitch: onset_s for pitch, onset_s in sounding.items() if onset_s > newest_s - _TOGETHER_S}
        is_block = len({pitch % 12 for pitch in block}) >= 3
        if now_s - min(block.values(), default=now_s) < _SETTLE_S:
            return None, is_block and self._shown is not None
        chord = chord_of(sounding)
        if is_block and not chord:  # a note is false, or rings on from the chord before
            chord = chord_of(block) or _best_fit(dict.fromkeys(sounding, 1.0))
        return chord, is_block and chord is not None

    def _passing(self, sounding: dict[int, float], now_s: float) -> Chord | None:
        """The harmony of the last second or so. A note weighs the more, the longer and the later it sounded."""
        weights: dict[int, float] = {}
        for pitch, onset_s, offset_s in [*self._ended.copy(), *((*note, now_s) for note in sounding.items())]:
            if now_s - offset_s < 2 * _FADE_S:
                age_s = now_s - min(onset_s, offset_s)  # a note may have come in since ``now_s`` was read
                weight = math.exp((offset_s - now_s) / _FADE_S) - (1 - _STRIKE) * math.exp(-age_s / _FADE_S)
                weights[pitch] = weights.get(pitch, 0) + weight * 2 ** (-pitch / _HALVING_KEYS)
        return _best_fit(weights, self._shown)
