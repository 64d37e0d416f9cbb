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


@dataclass(frozen=True)
class Mixture:
    """A source that draws from one of two others."""

    first: ClipSource
    second: ClipSource
    first_share: float

    def __call__(self, rng: np.random.Generator, length_s: float) -> Clip:
        return (self.first if rng.random() < self.first_share else self.second)(rng, length_s)


@dataclass(frozen=True)
class WithEdges:
    """A source that now and then starts or stops a clip abruptly, as files and streams do. The cut is no strike.

    A first note that comes out of exact silence looks much like a cut, so those are made the commoner.
    """

    source: ClipSource

    def __call__(self, rng: np.random.Generator, length_s: float) -> Clip:
        clip = self.source(rng, length_s)
        chance, edge_s = rng.random(), rng.uniform(0.3, 0.8) * min(1, length_s)
        notes, audio, pedal_s = clip.truth.notes.copy(), clip.audio.copy(), clip.truth.pedal_s
        if len(notes) and notes["onset_s"][0] > 0.25 and chance < 0.6:
            audio[: round((notes["onset_s"][0] + rng.uniform(-0.01, 0.008)) * SAMPLE_RATE)] = 0
            return replace(clip, audio=audio)
        if chance < (0.06 if len(notes) else 0.5):
            audio[: round(edge_s * SAMPLE_RATE)] = 0
            kept = notes["onset_s"] > edge_s - 0.03
        elif chance > 0.88:
            cut_s = length_s - edge_s
            audio[round(cut_s * SAMPLE_RATE) :] = 0
            kept = notes["onset_s"] < cut_s - 0.01
            notes["offset_s"], pedal_s = np.minimum(notes["offset_s"], cut_s), np.minimum(pedal_s, cut_s)
        else:
            return clip
        return Clip(audio, Performance(notes[kept], pedal_s), clip.loudness_db[kept], clip.pedal_known)


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def rms(audio: np.ndarray) -> float:
    """Never quite zero, so that it can divide."""
    return float(np.sqrt(np.mean(np.square(audio)))) + 1e-12
