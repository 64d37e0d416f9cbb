"""Feeding the live engine as a sound card would, and noting when each message comes out."""

import itertools

import mido
import numpy as np

from rtamt.engine.transcriber import StreamingTranscriber

BLOCK_S = 0.005


def stream(engine: StreamingTranscriber, audio: np.ndarray) -> list[tuple[float, mido.Message]]:
    """Each message, with the seconds of audio that had been fed when it came out."""
    rate = engine.sample_rate
    edges = [*np.arange(0, len(audio), BLOCK_S * rate).astype(int).tolist(), len(audio)]
    timed = [(end / rate, out) for start, end in itertools.pairwise(edges) for out in engine.process(audio[start:end])]
    return timed + [(len(audio) / rate, out) for out in engine.flush()]
