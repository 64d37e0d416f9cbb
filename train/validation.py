"""Scoring a model on a fixed set of clips that it never trains on."""

import jax
import numpy as np

from rtamt import network
from rtamt.cqt import FilterBank
from rtamt.decoder import DecoderSettings, NoteDecoder
from rtamt.metrics import LiveScore, live_score
from rtamt.network import Beliefs
from rtamt.notes import LOWEST_PITCH, note_array
from rtamt.weights import Model
from train.batches import WARM_UP_FRAMES
from train.clip import SAMPLE_RATE, Clip, ClipSource
from train.objective import predict

CLIP_S = 6.0
_SEED = 0  # the same clips for every run, so that runs compare
_predict = jax.jit(predict, static_argnums=0)


def draw_clips(source: ClipSource, count: int) -> list[Clip]:
    return [source(np.random.default_rng([_SEED, index, 1]), CLIP_S) for index in range(count)]


def decode(settings: DecoderSettings, beliefs: Beliefs, frame_ends_s: np.ndarray) -> np.ndarray:
    """One clip's notes, timed by when they would come out."""
    decoder = NoteDecoder(settings)
    events = [
        (now_s, event)
        for now_s, frame in zip(frame_ends_s, np.stack(beliefs, axis=1), strict=True)
        for event in decoder.step(Beliefs(*frame), now_s)
    ]
    events += [(frame_ends_s[-1], event) for event in decoder.release_all(frame_ends_s[-1])]
    started, rows = {}, []
    for now_s, (_, key, velocity) in events:
        if velocity:
            started[key] = now_s, velocity
        else:
            rows.append((started[key][0], now_s, key + LOWEST_PITCH, started[key][1]))
    return note_array(rows)


def validate(model: Model, bank: FilterBank, clips: list[Clip]) -> LiveScore:
    """The live metrics over all the clips' notes together, leaving out each clip's edges."""
    hop = len(bank.drive)
    truths, estimates = [], []
    for index, clip in enumerate(clips):
        hops = clip.audio.reshape(-1, 1, hop)
        ends_s = (1 + np.arange(WARM_UP_FRAMES, len(hops))) * hop / SAMPLE_RATE
        beliefs = _predict(model.network, model.params, bank, hops, network.all_keys(1))
        found = decode(model.decoder, jax.tree.map(lambda array: np.asarray(array)[:, 0], beliefs), ends_s)
        for kept, notes, lag_s in ((truths, clip.truth.sustained(), 0.0), (estimates, found, 0.025)):
            notes = notes[(notes["onset_s"] - lag_s > ends_s[0] + 0.1) & (notes["onset_s"] - lag_s < CLIP_S - 0.1)]
            notes["onset_s"] += index * CLIP_S
            notes["offset_s"] = np.minimum(notes["offset_s"], CLIP_S) + index * CLIP_S
            kept.append(notes)
    return live_score(np.concatenate(truths), np.concatenate(estimates))
