"""A live model's beliefs about a recording, computed once so that they can be decoded in many ways."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from bench.recordings import Conditions, Recording
from rtamt import features, network
from rtamt.cqt import FilterBank, design_bank
from rtamt.decoder import NoteDecoder
from rtamt.engine import SETTLING_HOPS
from rtamt.hearing import State, design_half_bank, glance, hear
from rtamt.network import Beliefs
from rtamt.weights import LiveModel, LiveNetwork
from train.validation import decode

_CHUNK_FRAMES = 250


class Replay(NamedTuple):
    group: str
    truth: np.ndarray  # lengthened by the pedal
    beliefs: Beliefs  # (frames, keys)
    frame_ends_s: np.ndarray
    glances: list[tuple[float, Beliefs]]  # after each frame but the last, if they were asked for

    def notes(self, decoder: NoteDecoder) -> np.ndarray:
        """Timed by when the engine would let them out, and lengthened by its pedal."""
        return decode(decoder, self.beliefs, self.frame_ends_s, self.glances).sustained()


@functools.partial(jax.jit, static_argnums=0)
def _chunk(
    settings: LiveNetwork, params: network.Params, banks: tuple[FilterBank, Any], state: State, windows: jax.Array
) -> tuple[State, jax.Array]:
    """Each window is a hop and, if there is a half bank, the half hop after it."""

    def frame(before: State, window: jax.Array) -> tuple[State, jax.Array]:
        after, output = hear(settings, params, banks[0], before, window[None, None, : len(banks[0].drive)])
        glimpses = [glance(settings, params, banks, before[0].filters, after, window)] if banks[1] else []
        return after, jnp.array([output[0], *glimpses])[:, :, 0, 0]

    return jax.lax.scan(frame, state, windows)


def replays(model: LiveModel, recordings: Sequence[Recording], *, glancing: bool = False) -> Iterator[Replay]:
    """A response that glances needs ``glancing``, which takes twice as long."""
    for recording in tqdm(recordings, unit="clip", leave=False, disable=None):
        audio, rate = recording.audio(Conditions())
        bank = design_bank(model.front_end, rate)
        half_bank = design_half_bank(model.front_end, rate) if glancing else None
        hop, half = len(bank.drive), len(half_bank.drive) if half_bank else 0
        frames = len(audio) // hop
        spare = -(SETTLING_HOPS + frames) % _CHUNK_FRAMES
        padded = np.pad(audio[: frames * hop], (SETTLING_HOPS * hop, spare * hop + half))
        windows = np.lib.stride_tricks.sliding_window_view(padded, hop + half)[::hop]
        state, parts = (features.initial_state(bank, 1), model.network.initial_state(network.all_keys(1))), []
        for chunk in windows.reshape(-1, _CHUNK_FRAMES, hop + half):
            state, part = _chunk(model.network, model.params, (bank, half_bank), state, chunk)
            parts.append(part)
        heard = np.concatenate(parts)[SETTLING_HOPS : SETTLING_HOPS + frames]
        ends = (1 + np.arange(frames)) * hop
        glances = [((ends[n] + half) / rate, Beliefs(*heard[n, 1])) for n in range(frames - 1) if glancing]
        truth = recording.truth(Conditions()).sustained()
        yield Replay(recording.group, truth, Beliefs(*heard[:, 0].swapaxes(0, 1)), ends / rate, glances)
