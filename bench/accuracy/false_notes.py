"""Notes that the live engine hears where there is no piano."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from bench.report import Figures
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.models.weights import Model
from train.data.clip import SAMPLE_RATE
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono
from train.render.acoustics import hiss, hum

_PEAK = 0.25  # -12 dBFS: as loud as a well-set piano


def _sounds(folder: Path, patterns: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    paths = [path for path in files_under(folder, AUDIO_SUFFIXES) if any(fnmatchcase(path.name, p) for p in patterns)]
    if not paths:
        raise RtamtError(f"{folder} holds no audio files named like {' or '.join(patterns)}")
    for path in paths:
        yield path.stem.split("_")[0], read_mono(path, SAMPLE_RATE)
    yield from _steady_sounds()


def _steady_sounds() -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    yield "silence", np.zeros(60 * SAMPLE_RATE, np.float32)
    for _ in range(20):
        yield "hiss", hiss(rng, 6 * SAMPLE_RATE)
        yield "hum", hum(rng, 6 * SAMPLE_RATE)


def false_notes(
    folder: Path, patterns: Sequence[str], model: Model, sensitivity: float, response: str
) -> list[tuple[str, Figures]]:
    """By kind of sound: a file's kind is its name up to the first underscore."""
    totals: dict[str, np.ndarray] = {}
    for kind, audio in _sounds(folder, patterns):
        engine = StreamingTranscriber(SAMPLE_RATE, model, sensitivity=sensitivity, response=response)
        messages = engine.process(audio * (_PEAK / np.abs(audio).max(initial=1e-9)))
        notes = sum(message.type == "note_on" for message in messages)
        totals[kind] = totals.get(kind, 0) + np.array([engine.time_s / 60, notes])
    return [
        (kind, {"minutes": minutes, "false notes a minute": notes / minutes})
        for kind, (minutes, notes) in totals.items()
    ]
