"""What every source of training audio hands to the trainer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


ClipSource = Callable[[np.random.Generator, float], Clip]
"""Draws a clip of a given length in seconds."""


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[rng.integers(len(items))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def rms(audio: np.ndarray) -> float:
    """Never quite zero, so that it can divide."""
    return float(np.sqrt(np.mean(np.square(audio)))) + 1e-12
