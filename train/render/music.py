"""What gets played: excerpts of MIDI files, and random notes over the whole keyboard."""

from collections.abc import Sequence

import numpy as np

from rtamt.notes import HIGHEST_PITCH, LOWEST_PITCH, Performance, note_array
from train.data.clip import log_uniform, pick
from train.data.midi import cut

RING_IN_S = 3.0  # notes struck this long before a clip may still sound in it
_MIN_REPEAT_S = 0.05
_LINGERING_SHARE = 0.2  # few and long notes, without which a network cuts held keys short


def excerpt(rng: np.random.Generator, collections: Sequence[Sequence[Performance]], length_s: float) -> Performance:
    """A passage, transposed, stretched and played a little differently. Each collection is as likely."""
    piece = pick(rng, pick(rng, collections))
    start_s = piece.notes["onset_s"][rng.integers(len(piece.notes))] - rng.uniform(0, length_s)
    passage = cut(piece, start_s, length_s, log_uniform(rng, 0.7, 1.35))
    notes = passage.notes[passage.notes["onset_s"] > -RING_IN_S]
    if rng.random() < 0.3:  # the first notes after a silence
        notes = notes[notes["onset_s"] > min(rng.uniform(0.3, 1.5), 0.5 * length_s)]
    if rng.random() < 0.25:  # a rest
        rest_s = rng.uniform(0, length_s)
        notes = notes[(notes["onset_s"] < rest_s) | (notes["onset_s"] > rest_s + log_uniform(rng, 0.7, 3))]
    notes["pitch"] += rng.integers(-6, 7) + pick(rng, [0] * 10 + [-12, 12])
    slip_s = rng.normal(0, rng.uniform(0, 0.012), len(notes))
    notes["onset_s"] += slip_s
    notes["offset_s"] += slip_s
    if rng.random() < 0.2:  # a shorter touch
        notes["offset_s"] -= rng.uniform(0, 0.7) * (notes["offset_s"] - notes["onset_s"])
    touch = rng.normal(rng.normal(-5, 8), rng.uniform(1, 7), len(notes))
    notes["velocity"] = np.clip(notes["velocity"] + touch, 12, 127)
    return playable(notes, passage.pedal_s if rng.random() < 0.85 else np.zeros((0, 2)))


def improvise(rng: np.random.Generator, length_s: float) -> Performance:
    """Single notes, chords, octaves and repeats that follow no style, and reach every key."""
    rows = []
    lingers = rng.random() < _LINGERING_SHARE
    gap_s = log_uniform(rng, 1.5, 5) if lingers else log_uniform(rng, 0.08, 0.9)
    loudness = rng.uniform(35, 100)
    chord: list[int] = []
    time_s = rng.uniform(-RING_IN_S, 1) if lingers else rng.uniform(-1.5, 1)
    while time_s < length_s:
        if not chord or rng.random() > 0.25:
            root = int(rng.integers(LOWEST_PITCH, HIGHEST_PITCH + 1))
            steps = rng.choice([1, 2, 3, 3, 4, 4, 5, 7, 7, 9, 12, 12, 12, 19, 24], pick(rng, [0, 0, 0, 1, 1, 2, 3, 5]))
            chord = [root, *(root + pick(rng, [-1, 1]) * np.cumsum(steps))]
        held_s = rng.uniform(2, 7) if lingers else log_uniform(rng, 0.05, 2.5)
        spread_s = rng.uniform(0, 0.015)
        for pitch in chord:
            onset_s = time_s + rng.normal(0, spread_s)
            rows.append((onset_s, onset_s + held_s, pitch, int(np.clip(rng.normal(loudness, 12), 15, 127))))
        time_s += 0.06 + rng.exponential(gap_s)
    pedal_s = np.cumsum(rng.uniform([0.15, 0.5], [3, 5], (int(length_s) + 1, 2))).reshape(-1, 2) - 2
    return playable(note_array(rows), pedal_s[: None if rng.random() < 0.4 else 0])


def playable(notes: np.ndarray, pedal_s: np.ndarray) -> Performance:
    """Drop what no piano can play: keys that it lacks, and repeats faster than its action."""
    notes = np.sort(
        notes[(notes["pitch"] >= LOWEST_PITCH) & (notes["pitch"] <= HIGHEST_PITCH)], order=["pitch", "onset_s"]
    )
    keep = np.ones(len(notes), bool)
    keep[1:] = (np.diff(notes["pitch"]) != 0) | (np.diff(notes["onset_s"]) > _MIN_REPEAT_S)
    notes["offset_s"] = np.maximum(notes["offset_s"], notes["onset_s"] + 0.03)
    return Performance(np.sort(notes[keep], order=["onset_s", "pitch"]), pedal_s)
