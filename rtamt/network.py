"""The causal LSTM. All 88 keys share its weights, and each has a state of its own.

A key sees the CQT at its own partials and at those of notes that could imitate it.
It then tells its neighbours what it believes, so that a key can see that its sound
belongs to another. One small LSTM over the whole spectrum gives every key the context.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from rtamt.features import FEATURES_PER_BIN, Features
from rtamt.notes import KEYS

STRIKE_WINDOW_S = 0.08
_BAND_SEMITONES = 7
_MESSAGE_SIZE = 4

Params = dict[str, Any]
Memory = tuple[jax.Array, jax.Array]


@dataclass(frozen=True)
class LstmSettings:
    """The network's shape. Offsets are in semitones from the key."""

    partial_offsets: tuple[int, ...] = (-24, -19, -12, -7, -1, 0, 1, 7, 12, 19, 24, 28, 31, 34, 36, 38, 40)
    neighbour_offsets: tuple[int, ...] = (
        *(-36, -31, -28, -24, -19, -12, -7, -5, -4, -3, -2, -1),
        *(1, 2, 3, 4, 5, 7, 12, 19),
        *(24, 28),
    )
    input_width: int = 96
    width: int = 64
    key_units: int = 64
    context_units: int = 32


class Beliefs(NamedTuple):
    """What the network makes of a frame, each (..., keys)."""

    struck: jax.Array  # logit: struck within the last STRIKE_WINDOW_S
    sounding: jax.Array  # logit: held by the finger or the pedal
    age_s: jax.Array  # time since the strike
    velocity: jax.Array  # MIDI velocity judged from the tone, with the microphone's gain unknown
    loudness_db: jax.Array  # the strike's level at the input
    lone_struck: jax.Array  # the first two, before the key has heard from its neighbours
    lone_sounding: jax.Array


class LstmState(NamedTuple):
    context: Memory  # (clips, context_units)
    keys: Memory  # (clips, keys, key_units)
    heard: jax.Array  # (clips, keys, neighbours * _MESSAGE_SIZE): the last frame's messages


class CoupledLstm(nn.Module):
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


def gather_partials(semitones: jax.Array, keys: jax.Array, offsets: tuple[int, ...]) -> jax.Array:
    """Each key's view (clips, keys, offsets * features) of one frame, zero beyond the spectrum."""
    below, above = -min(offsets), max(0, KEYS + max(offsets) - semitones.shape[1])
    padded = jnp.pad(semitones, ((0, 0), (below, above), (0, 0)))
    rows = keys[..., None] + np.array(offsets) + below
    views = jax.vmap(lambda frame, index: frame.at[index].get(mode="promise_in_bounds"))(padded, rows)
    return views.reshape(*keys.shape, -1)


def neighbour_routes(keys: jax.Array, offsets: tuple[int, ...]) -> jax.Array:
    """The matrix (clips, keys * offsets, keys) that delivers each key's message to its neighbours."""
    wanted = (keys[..., None] + np.array(offsets)).reshape(len(keys), -1, 1)
    return (wanted == keys[:, None, :]).astype(jnp.float32)


class LiveLstm(nn.Module):
    """One frame of the network, for the ``keys`` (clips, n) that are asked for."""

    settings: LstmSettings

    @nn.compact
    def __call__(
        self, state: LstmState, frame: Features, keys: jax.Array, routes: jax.Array
    ) -> tuple[LstmState, tuple[Beliefs, jax.Array]]:
        size = self.settings
        clips = len(keys)
        bands = frame.semitones.reshape(clips, -1, 3 * _BAND_SEMITONES, FEATURES_PER_BIN).mean(axis=2)
        level = (frame.level_db[:, None] + 45) / 20
        summary = jnp.concatenate([bands.reshape(clips, -1), level], axis=-1)
        context = CoupledLstm(name="context")(state.context, summary)
        shared = nn.Dense(size.input_width, name="shared")(jnp.concatenate([context[1], level], axis=-1))

        partials = gather_partials(frame.semitones, keys, size.partial_offsets)
        register = np.cos(np.outer(np.arange(KEYS) / (KEYS - 1), np.pi * np.arange(1, 17)), dtype=np.float32)
        own = nn.Dense(size.input_width, use_bias=False, name="register")(register)[keys]
        x = nn.relu(nn.Dense(size.input_width, use_bias=False, name="partials")(partials) + own + shared[:, None])
        x = nn.relu(nn.Dense(size.width, name="evidence")(jnp.concatenate([x, state.heard], axis=-1)))
        memory = CoupledLstm(name="keys")(state.keys, x)

        # A message is scaled by its key's own belief, so a silent key says nothing.
        # Training can therefore leave most silent keys out.
        lone = nn.Dense(4, name="lone_head")(memory[1])
        belief = jax.lax.stop_gradient(nn.sigmoid(lone[..., :2] - 3))
        message = 3 * jnp.concatenate([belief, belief * jnp.tanh(lone[..., 2:])], axis=-1)
        heard = (routes @ message).reshape(state.heard.shape)

        y = nn.relu(nn.Dense(size.width, name="verdict")(jnp.concatenate([memory[1], x, heard], axis=-1)))
        out = nn.Dense(5, kernel_init=nn.initializers.normal(0.02), name="head")(y)
        beliefs = Beliefs(
            struck=out[..., 0] - 3,
            sounding=out[..., 1] - 2,
            age_s=(1 + out[..., 2]) * STRIKE_WINDOW_S / 2,
            velocity=64 + 20 * out[..., 3],
            loudness_db=frame.level_db[:, None] + 8 * out[..., 4],
            lone_struck=lone[..., 0] - 3,
            lone_sounding=lone[..., 1] - 3,
        )
        return LstmState(context, memory, heard), (beliefs, y)


def all_keys(clips: int) -> jax.Array:
    return jnp.broadcast_to(jnp.arange(KEYS), (clips, KEYS))


def initial_state(settings: LstmSettings, keys: jax.Array) -> LstmState:
    context = jnp.zeros((len(keys), settings.context_units))
    memory = jnp.zeros((*keys.shape, settings.key_units))
    heard = jnp.zeros((*keys.shape, len(settings.neighbour_offsets) * _MESSAGE_SIZE))
    return LstmState((context, context), (memory, memory), heard)


def initial_params(settings: LstmSettings, semitones: int, seed: int) -> Params:
    keys = all_keys(1)
    frame = Features(jnp.zeros((1, semitones, 3 * FEATURES_PER_BIN)), jnp.zeros(1))
    inputs = initial_state(settings, keys), frame, keys, neighbour_routes(keys, settings.neighbour_offsets)
    return jax.jit(LiveLstm(settings).init)(jax.random.key(seed), *inputs)["params"]


def run(
    settings: LstmSettings, params: Params, state: LstmState, features: Features, keys: jax.Array
) -> tuple[LstmState, Beliefs]:
    """The one forward pass, over any number of frames: a training clip, or a single live hop."""
    routes = neighbour_routes(keys, settings.neighbour_offsets)

    @functools.partial(jax.checkpoint, prevent_cse=False)  # recomputing a frame in cache beats storing it
    def step(state: LstmState, frame: Features) -> Any:
        state, (beliefs, _) = LiveLstm(settings).apply({"params": params}, state, frame, keys, routes)
        return state, beliefs

    return jax.lax.scan(step, state, features)
