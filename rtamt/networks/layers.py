"""What the networks have in common. All 88 keys share their weights.

A key sees the CQT at its own partials and at those of notes that could imitate it.
It then tells its neighbours what it believes, so that a key can see that its sound
belongs to another. The layers here belong to the Flax module that calls them.
``keys`` (clips, n) are always in rising order: all 88, or the few that a training step learns from.
"""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from rtamt.backend import zeros
from rtamt.frontend.features import BASE_PER_BIN, FINE_PER_BIN, Features
from rtamt.networks.outputs import ONSET_WINDOW_S, FrameOutputs
from rtamt.notes import KEYS

MESSAGE_SIZE = 4
# In semitones from the key.
PARTIAL_OFFSETS = (-24, -19, -12, -7, -1, 0, 1, 7, 12, 19, 24, 28, 31, 34, 36, 38, 40, 16, 22, 41, 43, 46)
NEIGHBOUR_OFFSETS = (-36, -31, -28, -24, -19, -12, -7, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 7, 12, 19, 24, 28)
_BAND_SEMITONES = 7
_NO_PEDAL = -20.0
_LOUDEST_DB = 0.0  # floats may come at any scale, but training has no level past this

Params = dict[str, Any]
Memory = tuple[jax.Array, jax.Array]
Routes = Callable[[jax.Array], jax.Array]
"""From each key's message (clips, keys, MESSAGE_SIZE) to those that it hears (clips, keys, neighbours * that)."""


class CifgCell(nn.Module):
    """An LSTM cell whose input gate is one minus its forget gate.

    That keeps the cell within ±1, so hours of input cannot drive it anywhere that seconds do not.
    """

    @nn.compact
    def __call__(self, memory: Memory, inputs: jax.Array) -> Memory:
        cell, output = memory
        gates = nn.Dense(3 * cell.shape[-1], name="gates")(jnp.concatenate([inputs, output], axis=-1))
        forget, show, candidate = jnp.split(jnp.tanh(gates), 3, axis=-1)
        cell = candidate + (0.5 + 0.5 * forget) * (cell - candidate)
        return cell, (0.5 + 0.5 * show) * cell


def all_keys(clips: int) -> Any:
    return np.broadcast_to(np.arange(KEYS), (clips, KEYS))


def blank_frame(semitones: int) -> Features:
    return Features(zeros(1, semitones, 3 * BASE_PER_BIN), zeros(1, semitones, 3 * FINE_PER_BIN), zeros(1))


def pool_bands(frame: Features) -> tuple[jax.Array, jax.Array]:
    """The whole spectrum in broad bands (clips, n), and the level (clips, 1) that ends that row."""
    clips = len(frame.level_db)
    bands = frame.base.reshape(clips, -1, 3 * _BAND_SEMITONES, BASE_PER_BIN).mean(axis=2)
    level = (jnp.minimum(frame.level_db[:, None], _LOUDEST_DB) + 45) / 20
    return jnp.concatenate([bands.reshape(clips, -1), level], axis=-1), level


def _at_offsets(rows: jax.Array, offsets: tuple[int, ...], keys: jax.Array) -> jax.Array:
    """For each key, the ``rows`` (clips, semitones from A0, n) at those offsets from it, side by side."""
    below, above = -min(offsets), max(0, KEYS + max(offsets) - rows.shape[1])
    padded = jnp.pad(rows, ((0, 0), (below, above), (0, 0)))
    if keys.shape[-1] == KEYS:
        return jnp.concatenate([padded[:, below + offset :][:, :KEYS] for offset in offsets], axis=-1)
    wanted = keys[..., None] + np.array(offsets) + below
    views = jax.vmap(lambda rows, index: rows.at[index].get(mode="promise_in_bounds"))(padded, wanted)
    return views.reshape(*keys.shape, -1)


def _register(places: int, waves: int) -> np.ndarray:
    """Slow cosines along the keyboard, from which a layer makes a smooth bias."""
    return np.cos(np.outer(np.arange(places) / (places - 1), np.pi * np.arange(1, waves + 1)), dtype=np.float32)


def refine(frame: Features, width: int) -> jax.Array:
    """Each semitone's features, corrected from its details and the nearest bins. A ``width`` of 0 leaves them."""
    if not width:
        return frame.base
    padded = jnp.pad(frame.base, ((0, 0), (1, 1), (0, 0)))
    nearest = padded[:, :-2, BASE_PER_BIN:], padded[:, 2:, :-BASE_PER_BIN]
    hidden = nn.Dense(width, name="semitone")(jnp.concatenate([frame.base, frame.fine, *nearest], axis=-1))
    hidden += 0.3 * nn.Dense(width, use_bias=False, name="semitone_register")(_register(hidden.shape[1], 8))
    correction = nn.Dense(padded.shape[-1], kernel_init=nn.initializers.zeros, name="refinement")
    return frame.base + correction(nn.relu(hidden))


def harmonic_layer(semitones: jax.Array, keys: jax.Array, offsets: tuple[int, ...], shared: jax.Array) -> jax.Array:
    """Each key's view of one frame (clips, keys, width), given what all keys share (clips, width)."""
    width = shared.shape[-1]
    partials = nn.Dense(width, use_bias=False, name="partials")(_at_offsets(semitones, offsets, keys))
    by_key = nn.Dense(width, use_bias=False, name="register")(_register(KEYS, 16))
    return nn.relu(partials + (by_key if keys.shape[-1] == KEYS else by_key[keys]) + shared[:, None])


def neighbour_routes(keys: jax.Array, offsets: tuple[int, ...]) -> Routes:
    if keys.shape[-1] == KEYS:
        return lambda messages: _at_offsets(messages, offsets, keys)
    wanted = (keys[..., None] + np.array(offsets)).reshape(len(keys), -1, 1)
    matrix = (wanted == keys[:, None, :]).astype(jnp.float32)
    return lambda messages: (matrix @ messages).reshape(*keys.shape, -1)


def over_frames(
    module: nn.Module, params: Params, state: Any, frames: Any, *fixed: Any, reverse: bool = False
) -> tuple[Any, Any]:
    """Apply a module of one frame, ``(state, frame, *fixed) -> (state, output)``, to each frame in turn."""

    @functools.partial(jax.checkpoint, prevent_cse=False)  # recomputing a frame in cache beats storing it
    def step(state: Any, frame: Any) -> Any:
        return module.apply({"params": params}, state, frame, *fixed)

    return jax.lax.scan(step, state, frames, reverse=reverse)


def first_params(module: nn.Module, seed: int, *inputs: Any) -> Params:
    return jax.jit(lambda key: module.init(key, *inputs))(jax.random.key(seed))["params"]


def pass_messages(hidden: jax.Array, routes: Routes) -> tuple[jax.Array, jax.Array]:
    """Each key's own logits for struck and sounding, and the messages that it hears from its neighbours.

    A message is scaled by its key's own belief, so a silent key says nothing.
    Training can therefore leave most silent keys out.
    """
    head = nn.Dense(MESSAGE_SIZE, name="lone_head")(hidden)
    aux = head[..., :2] - 3
    belief = jax.lax.stop_gradient(nn.sigmoid(aux))
    message = 3 * jnp.concatenate([belief, belief * jnp.tanh(head[..., 2:])], axis=-1)
    return aux, routes(message)


def output_head(key_features: jax.Array, aux: jax.Array, frame: Features) -> FrameOutputs:
    out = nn.Dense(5, kernel_init=nn.initializers.normal(0.02), name="head")(key_features)
    return FrameOutputs(
        onset_logit=out[..., 0] - 3,
        frame_logit=out[..., 1] - 2,
        age_s=(1 + out[..., 2]) * ONSET_WINDOW_S / 2,
        velocity=64 + 20 * out[..., 3],
        loudness_db=frame.level_db[:, None] + 8 * out[..., 4],
        aux_onset_logit=aux[..., 0],
        aux_frame_logit=aux[..., 1],
        pedal_logit=jnp.full(out.shape[:-1], _NO_PEDAL),
    )
