"""Running a model over a recording, a chunk at a time, so that memory does not grow with its length."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rtamt import bilstm, features, network
from rtamt.audiofile import regroup
from rtamt.bilstm import BilstmSettings, Hindsight
from rtamt.cqt import FilterBank, design_bank
from rtamt.engine import State, StreamingTranscriber
from rtamt.file_decoder import FileDecoder
from rtamt.notes import Performance, from_messages
from rtamt.offline.recording import SAMPLE_RATE, Recording
from rtamt.weights import FileModel, LiveModel

CHUNK_FRAMES = 600
_LOOK_AHEAD_FRAMES = 150  # each backward pass starts this far past the frames that it settles
_LEAD_FRAMES = 20  # of silence, so that a note at time 0 has a start
_LIVE_TAIL_S = 0.1

Progress = Callable[[float], object]
"""Called with the share of the recording that has been done."""


@functools.partial(jax.jit, static_argnums=0)
def _chunk(
    settings: BilstmSettings, params: network.Params, bank: FilterBank, state: State, unsettled: Any, hops: jax.Array
) -> tuple[State, Any, Hindsight]:
    """Forwards over new hops, then backwards over them and the frames left ``unsettled`` by the last chunk."""
    keys = network.all_keys(1)
    front_end, frames = features.extract(bank, state[0], hops[:, None])
    lstm, seen = settings.forward.run(params["forward"], state[1], frames, keys)
    if unsettled is not None:
        seen = jax.tree.map(lambda old, new: jnp.concatenate([old, new]), unsettled, seen)
    hindsight = bilstm.look_back(settings, params, *seen, keys)
    settled = jax.tree.map(lambda array: array[:-_LOOK_AHEAD_FRAMES, 0], hindsight)
    return (front_end, lstm), jax.tree.map(lambda array: array[-_LOOK_AHEAD_FRAMES:], seen), settled


def _mono(recording: Recording, progress: Progress) -> Iterator[np.ndarray]:
    for second, block in enumerate(recording.mono(SAMPLE_RATE)):
        progress(min(1, second / recording.duration_s))
        yield block


def hindsights(model: FileModel, audio: Iterator[np.ndarray], tuning_hz: float) -> Iterator[Hindsight]:
    """The BiLSTM's output, from ``_LEAD_FRAMES`` before the audio to past its end."""
    bank = design_bank(model.front_end, SAMPLE_RATE, tuning_hz)
    hop = len(bank.drive)
    run = functools.partial(_chunk, model.network, jax.device_put(model.params), bank)
    state = features.initial_state(bank, 1), model.network.forward.initial_state(network.all_keys(1))
    shapes = jax.eval_shape(run, state, None, np.zeros((CHUNK_FRAMES, hop), np.float32))[1]
    unsettled = jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)
    lead, tail = (np.zeros(frames * hop, np.float32) for frames in (_LEAD_FRAMES, _LOOK_AHEAD_FRAMES + _LEAD_FRAMES))
    for index, block in enumerate(regroup(itertools.chain([lead], audio, [tail]), CHUNK_FRAMES * hop)):
        hops = np.pad(block, (0, CHUNK_FRAMES * hop - len(block))).reshape(-1, hop)
        state, unsettled, settled = run(state, unsettled, hops)
        real = slice(0 if index else _LOOK_AHEAD_FRAMES, None)  # the first chunk follows no frames
        yield jax.tree.map(lambda array, real=real: np.asarray(array)[real], settled)


def both_ways(
    model: FileModel, recording: Recording, sensitivity: float, tuning_hz: float, progress: Progress
) -> Performance:
    hop_s = model.front_end.hop_samples(SAMPLE_RATE) / SAMPLE_RATE
    decoder = FileDecoder(model.decoder, hop_s, (1 - _LEAD_FRAMES) * hop_s, sensitivity)
    for hindsight in hindsights(model, _mono(recording, progress), tuning_hz):
        decoder.add(hindsight)
    return decoder.finish(recording.duration_s)


def as_if_live(
    model: LiveModel, recording: Recording, sensitivity: float, tuning_hz: float, progress: Progress
) -> Performance:
    engine = StreamingTranscriber(SAMPLE_RATE, model, sensitivity=sensitivity, tuning_hz=tuning_hz)

    def messages() -> Iterator[Any]:
        for block in _mono(recording, progress):
            yield from engine.process(block)
        yield from engine.process(np.zeros(round(_LIVE_TAIL_S * SAMPLE_RATE)))
        yield from engine.flush()

    notes = from_messages((min(message.time, recording.duration_s), message) for message in messages()).notes
    return Performance(notes[notes["onset_s"] < notes["offset_s"]])
