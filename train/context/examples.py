"""Clips as a bilstm hears them. That takes far longer than learning from them, so they are kept in the cache."""

import hashlib
import pickle
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jax import tree

from rtamt.atomic import write_atomically
from rtamt.decoding.evidence import Evidence
from rtamt.models.weights import FileModel
from rtamt.notes import Performance
from rtamt.offline.segments import gather_evidence
from train.data.clip import WithEdges
from train.stages.material import Material

CLIP_S = 20.0
_CACHE_VERSION = 1  # raise it when the same clip, or the same model, gives other evidence


class Example(NamedTuple):
    evidence: Evidence
    truth: Performance
    pedal_known: bool


def examples(model: FileModel, material: Material, part: int, recorded_share: float, count: int) -> Iterator[Example]:
    """Part 0 is for training, and 1 is held out. A longer list begins with a shorter one's."""
    heard_by = [model.params.get(name) for name in ("forward", "backward", "proposals")]
    identity = repr((_CACHE_VERSION, material.identity, part, recorded_share)).encode()
    name = hashlib.sha256(identity + b"".join(array.tobytes() for array in tree.leaves(heard_by))).hexdigest()[:16]
    (folder := material.cache / "evidence" / name).mkdir(parents=True, exist_ok=True)
    source = WithEdges(material.source(part, recorded_share))
    for index in range(count):
        if not (path := folder / str(index)).exists():
            clip = source(np.random.default_rng([index, 2]), CLIP_S)
            example = Example(gather_evidence(model, iter([clip.audio]), CLIP_S), clip.truth, clip.pedal_known)
            write_atomically(path, pickle.dumps(example))
        yield pickle.loads(path.read_bytes())
