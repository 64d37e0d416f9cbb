"""Clips as a bilstm hears them. That takes far longer than learning from them, so they are kept in the cache."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtamt.atomic import write_atomically
from rtamt.decoding.evidence import Evidence
from rtamt.models.weights import FileModel
from rtamt.notes import Performance
from rtamt.offline.segments import gather_evidence
from train.data.clip import ClipSource

CLIP_S = 20.0


class Example(NamedTuple):
    evidence: Evidence
    truth: Performance
    pedal_known: bool


def examples(model: FileModel, source: ClipSource, count: int, folder: Path) -> Iterator[Example]:
    """``folder`` is for this model and this source alone. A longer list begins with a shorter one's."""
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        if not (path := folder / str(index)).exists():
            clip = source(np.random.default_rng([index, 2]), CLIP_S)
            example = Example(gather_evidence(model, iter([clip.audio]), CLIP_S), clip.truth, clip.pedal_known)
            write_atomically(path, pickle.dumps(example))
        yield pickle.loads(path.read_bytes())
