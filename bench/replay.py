"""A live model's beliefs about a recording, computed once so that they can be decoded in many ways."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from bench.recordings import Conditions, Recording
from rtamt import features, network
from rtamt.cqt import FilterBank, design_bank
from rtamt.decoder import NoteDecoder
from rtamt.engine import SETTLING_HOPS, State, hear
from rtamt.network import Beliefs
from rtamt.weights import LiveModel, LiveNetwork
from train.validation import decode

_CHUNK_FRAMES = 250


class Replay(NamedTuple):
    group: str
    truth: np.ndarray  # lengthened by the pedal
    beliefs: Beliefs  # (frames, keys)
    frame_ends_s: np.ndarray

    def notes(self, decoder: NoteDecoder) -> np.ndarray:
        """Timed by when the engine would let them out, and lengthened by its pedal."""
        return decode(decoder, self.beliefs, self.frame_ends_s).sustained()


@functools.partial(jax.jit, static_argnums=0)
def _chunk(settings: LiveNetwork, params: network.Params, bank: FilterBank, state: State, hops: jax.Array) -> Any:
    state, output = hear(settings, params, bank, state, hops[:, None])
    return state, output[0]


def replays(model: LiveModel, recordings: Sequence[Recording]) -> Iterator[Replay]:
    for recording in tqdm(recordings, unit="clip", leave=False, disable=None):
        audio, rate = recording.audio(Conditions())
        bank = design_bank(model.front_end, rate)
        hop = len(bank.drive)
        frames = len(audio) // hop
        padding = SETTLING_HOPS, -(SETTLING_HOPS + frames) % _CHUNK_FRAMES
        hops = np.pad(audio[: frames * hop].reshape(-1, hop), (padding, (0, 0)))
        state, parts = (features.initial_state(bank, 1), model.network.initial_state(network.all_keys(1))), []
        for chunk in hops.reshape(-1, _CHUNK_FRAMES, hop):
            state, beliefs = _chunk(model.network, model.params, bank, state, chunk)
            parts.append(np.stack(beliefs)[:, :, 0])
        beliefs = Beliefs(*np.concatenate(parts, axis=1)[:, SETTLING_HOPS : SETTLING_HOPS + frames])
        truth = recording.truth(Conditions()).sustained()
        yield Replay(recording.group, truth, beliefs, (1 + np.arange(frames)) * hop / rate)
