"""What every source of training audio hands to the trainer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rtamt.notes import Performance

SAMPLE_RATE = 16000
T = TypeVar("T")


@dataclass(frozen=True)
class Clip:
    audio: np.ndarray  # mono float32 at SAMPLE_RATE
    truth: Performance  # times from the clip's start; notes that ring into it have negative onsets
    loudness_db: np.ndarray  # each note's level in ``audio``
    pedal_known: bool = True


ClipSource = Callable[[np.random.Generator, float], Clip]
"""Draws a clip of a given length in seconds."""


def with_edges(source: ClipSource) -> ClipSource:
    """Now and then start or stop a clip abruptly, as files and streams do. The cut itself is no strike.

    A first note that comes out of exact silence looks much like a cut, so those are made the commoner.
    """

    def draw(rng: np.random.Generator, length_s: float) -> Clip:
        clip = source(rng, length_s)
        chance, cut_s = rng.random(), rng.uniform(0.3, 0.8) * length_s
        notes, audio = clip.truth.notes.copy(), clip.audio.copy()
        if len(notes) and notes["onset_s"][0] > 0.1 * length_s and chance < 0.7:
            audio[: max(0, round((notes["onset_s"][0] + rng.uniform(-0.01, 0.008)) * SAMPLE_RATE))] = 0
            return replace(clip, audio=audio)
        starts = chance < (0.012 if len(notes) else 0.4)
        if starts:
            audio[: round(cut_s * SAMPLE_RATE)] = 0
            kept = notes["onset_s"] > cut_s - 0.03
        elif chance < 0.04:
            audio[round(cut_s * SAMPLE_RATE) :] = 0
            kept = notes["onset_s"] < cut_s - 0.01
            notes["offset_s"] = np.minimum(notes["offset_s"], cut_s)
        else:
            return clip
        pedal_s = clip.truth.pedal_s if starts else np.minimum(clip.truth.pedal_s, cut_s)
        return Clip(audio, Performance(notes[kept], pedal_s), clip.loudness_db[kept], pedal_known=False)

    return draw


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def rms(audio: np.ndarray) -> float:
    """Never quite zero, so that it can divide."""
    return float(np.sqrt(np.mean(np.square(audio)))) + 1e-12
