"""A live model's outputs for some audio, computed once so that the engine can decode them in many ways."""

import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from rtamt.engine.frames import SETTLING_HOPS, FrameSource
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.frontend.cqt import FilterBank, design_bank
from rtamt.midi.reader import from_messages
from rtamt.models.weights import LiveModel
from rtamt.networks.forward import LiveNetwork, StreamState, forward, half_hop_state, initial_state
from rtamt.networks.layers import Params
from rtamt.networks.outputs import FrameOutputs
from rtamt.notes import Performance
from rtamt.options import LiveOptions

_CHUNK_FRAMES = 100
_design_bank = functools.lru_cache(maxsize=4)(design_bank)


class Replay(NamedTuple):
    sample_rate: int
    outputs: np.ndarray  # (frames, the hop and perhaps the half hop after it, the fields of FrameOutputs, keys)

    def decode(self, model: LiveModel, **options: Any) -> Performance:
        """The engine's notes and pedal with ``model``'s decoder, timed by when they would come out."""
        engine, timed = _ReplayEngine(self, model, **options), []
        silence = np.zeros(engine.hop_samples, np.float32)
        while engine.hops < len(self.outputs):
            timed += [(engine.time_s, message) for message in engine.process(silence[: engine.samples_wanted])]
        return from_messages(timed + [(engine.time_s, message) for message in engine.flush()])


class _StoredFrames:
    def __init__(self, outputs: np.ndarray) -> None:
        self._outputs, self._frame = outputs, -1

    def hop(self, _samples: np.ndarray) -> FrameOutputs:
        self._frame += 1
        return FrameOutputs(*self._outputs[self._frame, 0])

    def half_hop(self, _samples: np.ndarray) -> FrameOutputs:
        return FrameOutputs(*self._outputs[self._frame, 1])

    def follow(self, other: Self) -> None:
        raise NotImplementedError("a replay keeps its model")

    def spectrum_db(self) -> np.ndarray:
        raise NotImplementedError("a replay holds no audio")


class _ReplayEngine(StreamingTranscriber):
    def __init__(self, replay: Replay, model: LiveModel, **options: Any) -> None:
        self._replay = replay
        super().__init__(replay.sample_rate, model, **options)

    def _open_frames(self, model: LiveModel, tuning_hz: float) -> FrameSource:
        return _StoredFrames(self._replay.outputs)


@functools.partial(jax.jit, static_argnums=0)
def _chunk(
    settings: LiveNetwork, params: Params, bank: FilterBank, half_bank: Any, state: StreamState, windows: jax.Array
) -> tuple[StreamState, jax.Array]:
    """Each window is a hop and, if there is a half bank, the half hop after it."""
    hop = len(bank.drive)

    def frame(before: StreamState, window: jax.Array) -> tuple[StreamState, jax.Array]:
        after, output = forward(settings, params, bank, before, window[None, None, :hop])
        outputs = [output[0]]
        if half_bank:
            midway = half_hop_state(before, after, half_bank, window[None, :-hop])
            outputs.append(forward(settings, params, bank, midway, window[None, None, -hop:])[1][0])
        return after, jnp.array(outputs)[:, :, 0, 0]

    return jax.lax.scan(frame, state, windows)


def record(model: LiveModel, audio: np.ndarray, sample_rate: int, *, half_hops: bool = False) -> Replay:
    """A response that looks between hops needs ``half_hops``, which takes twice as long. The default one gets them."""
    half_hops |= LiveOptions.response in model.decoder.half_hops
    bank = _design_bank(model.front_end, sample_rate)
    half_bank = _design_bank(model.front_end.half_hop(), sample_rate) if half_hops else None
    hop, half = len(bank.drive), len(half_bank.drive) if half_bank else 0
    frames = len(audio) // hop
    spare = -(SETTLING_HOPS + frames) % _CHUNK_FRAMES
    padded = np.pad(audio[: frames * hop].astype(np.float32), (SETTLING_HOPS * hop, spare * hop + half))
    windows = np.lib.stride_tricks.sliding_window_view(padded, hop + half)[::hop]
    state, parts = initial_state(model.network, bank, 1), []
    for chunk in windows.reshape(-1, _CHUNK_FRAMES, hop + half):
        state, part = _chunk(model.network, model.params, bank, half_bank, state, chunk)
        parts.append(part)
    return Replay(sample_rate, np.concatenate(parts)[SETTLING_HOPS : SETTLING_HOPS + frames])
