"""What players do at home and concert MIDI lacks: block chords, slow tunes, repeats and long notes, on a beat."""

from collections.abc import Callable, Iterator

import numpy as np

from rtamt.notes import Performance, note_array
from train.data.clip import log_uniform, pick
from train.render.music import playable

Event = tuple[float, float, list[int]]  # when, and for how long, in beats; and the pitches

_MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
_CHORDS = (*[(0, 4, 7), (0, 3, 7)] * 3, (0, 4, 7, 10), (0, 3, 7, 10), (0, 4, 7, 11), (0, 3, 6, 9), (0, 5, 7), (0, 4, 8))
_LEFT_HANDS = ((0,), (0, 12), (0, 12), (0, 12), (0, 7), (0, 7, 12), (0, 7, 16), ())
_PEDALLED_SHARE = 0.3


def _voicing(rng: np.random.Generator) -> list[int]:
    """The root in the left hand, often doubled, and any inversion in the right, often with its octave."""
    root, shape = int(rng.integers(26, 52)), pick(rng, _CHORDS)
    lowest = int(rng.integers(max(50, root + 10), 76))
    right = sorted(lowest + (root + step - lowest) % 12 for step in shape)
    return [root + step for step in pick(rng, _LEFT_HANDS)] + right + [right[0] + 12] * (rng.random() < 0.4)


def _block_chords(rng: np.random.Generator) -> Iterator[Event]:
    beat, chord, lengths = 0.0, _voicing(rng), pick(rng, [(0.5, 1), (1,), (1, 2), (2,), (2, 4)])
    while True:
        chord = chord if rng.random() < 0.25 else _voicing(rng)
        yield beat, (length := pick(rng, lengths)), chord
        beat += length


def _slow_tune(rng: np.random.Generator) -> Iterator[Event]:
    """Mostly by step, within one hand's place, and perhaps over a held bass."""
    tonic, degree, beat = int(rng.integers(48, 78)), 0, 0.0
    bass = pick(rng, [(), (), (0,), (0, 4), (0, 2, 4), (-7, 0)])

    def pitch(degree: int) -> int:
        return int(tonic + 12 * (degree // 7) + _MAJOR[degree % 7])

    while True:
        if bass:
            root = pick(rng, [0, 0, 3, 4, 5]) - 14
            yield beat, 4, [pitch(root + step) for step in bass]
        for length in pick(rng, [(1, 1, 1, 1), (1, 1, 2), (2, 2), (4,), (1.5, 0.5, 2), (0.5, 0.5, 1, 1, 1)]):
            degree = int(np.clip(degree + pick(rng, [-2, -1, -1, 0, 0, 1, 1, 2, 4]), -3, 9))
            yield beat, length, [pitch(degree)]
            beat += length


def _repeats(rng: np.random.Generator) -> Iterator[Event]:
    """One key or a few, struck again while they ring."""
    beat = 0.0
    while True:
        chord = rng.permutation(_voicing(rng))[: pick(rng, [1, 1, 2, 3, 6])].tolist()
        length = pick(rng, [0.25, 1 / 3, 0.5, 0.5, 1])
        for _ in range(rng.integers(2, 9)):
            yield beat, length, chord
            beat += length


def _long_notes(rng: np.random.Generator) -> Iterator[Event]:
    """Held for bars, with others coming and going over them."""
    beat = 0.0
    while True:
        chord = [int(rng.integers(21, 96))] if rng.random() < 0.4 else _voicing(rng)
        yield beat, (length := int(rng.integers(3, 9))), chord
        for _ in range(pick(rng, [0, 0, 1, 3])):
            if (pitch := int(rng.integers(48, 96))) not in chord:
                yield beat + rng.integers(1, length), pick(rng, [0.25, 0.5, 1]), [pitch]
        beat += length + pick(rng, [0, 0, 1])


def held_bass(rng: np.random.Generator, length_s: float) -> Performance:
    """A low key or two, held on and on. Near 50 or 60 Hz, only its strike tells such a note from mains hum."""
    rows, time_s = [], rng.uniform(-2, 1.5)
    while time_s < length_s:
        pitch, held_s, touch = int(rng.normal(34, 5)), rng.uniform(2, 12), int(rng.integers(50, 120))
        rows += [(time_s, time_s + held_s, pitch + step, touch) for step in pick(rng, [(0,), (0,), (0,), (0, 12)])]
        time_s += held_s + rng.uniform(0.1, 1)
    return playable(note_array(rows), np.zeros((0, 2)))


_KINDS: tuple[Callable[[np.random.Generator], Iterator[Event]], ...] = (
    *[_block_chords] * 4,
    *[_slow_tune] * 2,
    _repeats,
    *[_long_notes] * 2,
)


def exercise(rng: np.random.Generator, beats_s: np.ndarray, length_s: float) -> Performance:
    """One kind of them, roughly on the evenly spaced ``beats_s``."""
    start_s, beat_s = beats_s[beats_s > 0.3][0], beats_s[1] - beats_s[0]
    legato = pick(rng, [rng.uniform(0.15, 0.6), rng.uniform(0.75, 1), rng.uniform(0.85, 1), rng.uniform(0.95, 1.04)])
    loudness, unevenness = rng.uniform(40, 100), rng.uniform(1, 9)
    spread_s, slip_s = log_uniform(rng, 0.001, 0.015), log_uniform(rng, 0.002, 0.04)
    rows, changes_s = [], []
    for beat, length, pitches in pick(rng, _KINDS)(rng):
        if (time_s := start_s + beat * beat_s + rng.normal(0, slip_s)) > length_s + 8 * beat_s:
            break
        touch = loudness + rng.normal(0, 6)
        for pitch in pitches:
            onset_s = time_s + rng.normal(0, spread_s)
            offset_s = onset_s + legato * length * beat_s + rng.normal(0, spread_s)
            rows.append((onset_s, offset_s, pitch, int(np.clip(rng.normal(touch, unevenness), 15, 127))))
        if len(pitches) > 1 or rng.random() < 0.3:
            changes_s.append(time_s)
    lifts_s = np.sort(changes_s)
    presses_s = np.c_[lifts_s[:-1] + rng.uniform(0.1, 0.25), lifts_s[1:] + rng.uniform(-0.02, 0.04)]
    kept = (presses_s[:, 1] - presses_s[:, 0] > 0.1) & (rng.random() < _PEDALLED_SHARE)
    notes = note_array(rows)
    return playable(notes[notes["onset_s"] < length_s], presses_s[kept])
