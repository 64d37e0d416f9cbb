"""Scoring a model on a fixed set of clips that it never trains on."""

import jax
import numpy as np

from rtamt.decoding.offline import FileDecoder
from rtamt.frontend.cqt import FilterBank
from rtamt.metrics import file_score, live_score
from rtamt.models.weights import LiveModel, Model
from rtamt.networks import layers
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.notes.batches import WARM_UP_FRAMES
from train.notes.objective import predict
from train.notes.replay import record

CLIP_S = 6.0
_EDGE_S = 0.1
_USUAL_DELAY_S = 0.025
_SEED = 0  # the same clips for every run, so that runs compare
_predict = jax.jit(predict, static_argnums=0)


def draw_clips(source: ClipSource, count: int) -> list[Clip]:
    return [source(np.random.default_rng([_SEED, index, 1]), CLIP_S) for index in range(count)]


def _laid_end_to_end(clips: list[np.ndarray], start_s: float, lag_s: float = 0.0) -> np.ndarray:
    """All the clips' notes on one clock, but for those struck at a clip's edges."""
    joined = []
    for index, notes in enumerate(clips):
        notes = notes[(notes["onset_s"] - lag_s > start_s + _EDGE_S) & (notes["onset_s"] - lag_s < CLIP_S - _EDGE_S)]
        notes["onset_s"] += index * CLIP_S
        notes["offset_s"] = np.minimum(notes["offset_s"], CLIP_S) + index * CLIP_S
        joined.append(notes)
    return np.concatenate(joined)


def validate(model: Model, bank: FilterBank, clips: list[Clip]) -> dict[str, float]:
    """Live metrics for a live model, and file metrics for a file model, over all the clips together."""
    hop = len(bank.drive)
    frames = len(clips[0].audio) // hop
    ends_s = (1 + np.arange(WARM_UP_FRAMES, frames)) * hop / SAMPLE_RATE
    found = []
    for clip in clips:
        if isinstance(model, LiveModel):
            found.append(record(model, clip.audio, SAMPLE_RATE).decode(model).sustained())
            continue
        hops = clip.audio[: frames * hop].reshape(frames, 1, hop)
        _, output = _predict(model.network, model.params, bank, hops, layers.all_keys(1))
        decoder = FileDecoder(model.decoder, hop / SAMPLE_RATE, first_frame_s=ends_s[0])
        decoder.add(jax.tree.map(lambda array: np.asarray(array)[:, 0], output))
        found.append(decoder.finish(CLIP_S).sustained())
    truth = _laid_end_to_end([clip.truth.sustained() for clip in clips], ends_s[0])
    if isinstance(model, LiveModel):
        return live_score(truth, _laid_end_to_end(found, ends_s[0], _USUAL_DELAY_S))._asdict()
    return file_score(truth, _laid_end_to_end(found, ends_s[0]))._asdict()
