"""Scoring a model on a fixed set of clips that it never trains on."""

from collections.abc import Sequence

import jax
import numpy as np

from rtamt import network
from rtamt.cqt import FilterBank
from rtamt.decoder import NoteDecoder
from rtamt.file_decoder import FileDecoder
from rtamt.metrics import file_score, live_score
from rtamt.network import Beliefs
from rtamt.notes import LOWEST_PITCH, Performance, note_array
from rtamt.options import RESPONSES
from rtamt.voices import PEDAL
from rtamt.weights import LiveModel, Model
from train.batches import WARM_UP_FRAMES
from train.clip import SAMPLE_RATE, Clip, ClipSource
from train.objective import predict

CLIP_S = 6.0
_EDGE_S = 0.1
_USUAL_DELAY_S = 0.025
_SEED = 0  # the same clips for every run, so that runs compare
_predict = jax.jit(predict, static_argnums=0)


def draw_clips(source: ClipSource, count: int) -> list[Clip]:
    return [source(np.random.default_rng([_SEED, index, 1]), CLIP_S) for index in range(count)]


def decode(
    decoder: NoteDecoder, beliefs: Beliefs, frame_ends_s: np.ndarray, glances: Sequence[tuple[float, Beliefs]] = ()
) -> Performance:
    """One clip's notes and pedal, timed by when they would come out. ``glances`` follow the frames, one each."""
    events = []
    for index, (now_s, frame) in enumerate(zip(frame_ends_s, np.stack(beliefs, axis=1), strict=True)):
        events += [(now_s, event) for event in decoder.step(Beliefs(*frame), now_s)]
        if index < len(glances) and RESPONSES[decoder.response].glances and decoder.hesitant:
            soon_s, glimpse = glances[index]
            events += [(soon_s, event) for event in decoder.step(glimpse, soon_s)]
    events += [(frame_ends_s[-1], event) for event in decoder.release_all(frame_ends_s[-1])]
    started, rows, pedal_s = {}, [], []
    for now_s, (_, key, velocity) in events:
        if key == PEDAL:
            pedal_s.append(now_s)
        elif velocity:
            started[key] = now_s, velocity
        else:
            rows.append((started[key][0], now_s, key + LOWEST_PITCH, started[key][1]))
    return Performance(note_array(rows), np.reshape(pedal_s, (-1, 2)))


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
        hops = clip.audio[: frames * hop].reshape(frames, 1, hop)
        output = _predict(model.network, model.params, bank, hops, network.all_keys(1))
        output = jax.tree.map(lambda array: np.asarray(array)[:, 0], output)
        if isinstance(model, LiveModel):
            found.append(decode(NoteDecoder(model.decoder), output, ends_s).sustained())
        else:
            decoder = FileDecoder(model.decoder, hop / SAMPLE_RATE, first_frame_s=ends_s[0])
            decoder.add(output[1])
            found.append(decoder.finish(CLIP_S).sustained())
    truth = _laid_end_to_end([clip.truth.sustained() for clip in clips], ends_s[0])
    if isinstance(model, LiveModel):
        return live_score(truth, _laid_end_to_end(found, ends_s[0], _USUAL_DELAY_S))._asdict()
    return file_score(truth, _laid_end_to_end(found, ends_s[0]))._asdict()
