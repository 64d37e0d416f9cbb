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


class KeyLayer(NamedTuple):
    memory: Memory
    heard: jax.Array
    lone: jax.Array  # (clips, keys, struck and sounding): logits from before the messages
    evidence: jax.Array
    verdict: jax.Array


def key_layer(inputs: jax.Array, memory: Memory, heard: jax.Array, routes: jax.Array, width: int) -> KeyLayer:
    """Each key remembers, then confers with its neighbours. The weights belong to the calling module."""
    evidence = nn.relu(nn.Dense(width, name="evidence")(jnp.concatenate([inputs, heard], axis=-1)))
    memory = CoupledLstm(name="keys")(memory, evidence)

    # A message is scaled by its key's own belief, so a silent key says nothing.
    # Training can therefore leave most silent keys out.
    head = nn.Dense(_MESSAGE_SIZE, name="lone_head")(memory[1])
    lone = head[..., :2] - 3
    belief = jax.lax.stop_gradient(nn.sigmoid(lone))
    message = 3 * jnp.concatenate([belief, belief * jnp.tanh(head[..., 2:])], axis=-1)
    heard = (routes @ message).reshape(heard.shape)

    verdict = nn.relu(nn.Dense(width, name="verdict")(jnp.concatenate([memory[1], evidence, heard], axis=-1)))
    return KeyLayer(memory, heard, lone, evidence, verdict)


class Hidden(NamedTuple):
    """What a backward pass can build on."""

    context: jax.Array  # (clips, context_units)
    keys: jax.Array  # (clips, keys, 2 * width)


class LiveLstm(nn.Module):
    """One frame of the network, for the ``keys`` (clips, n) that are asked for."""

    settings: LstmSettings

    @nn.compact
    def __call__(
        self, state: LstmState, frame: Features, keys: jax.Array, routes: jax.Array
    ) -> tuple[LstmState, tuple[Beliefs, Hidden]]:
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
        layer = key_layer(x, state.keys, state.heard, routes, size.width)
        out = nn.Dense(5, kernel_init=nn.initializers.normal(0.02), name="head")(layer.verdict)
        beliefs = Beliefs(
            struck=out[..., 0] - 3,
            sounding=out[..., 1] - 2,
            age_s=(1 + out[..., 2]) * STRIKE_WINDOW_S / 2,
            velocity=64 + 20 * out[..., 3],
            loudness_db=frame.level_db[:, None] + 8 * out[..., 4],
            lone_struck=layer.lone[..., 0],
            lone_sounding=layer.lone[..., 1],
        )
        hidden = Hidden(context[1], jnp.concatenate([layer.evidence, layer.verdict], axis=-1))
        return LstmState(context, layer.memory, layer.heard), (beliefs, hidden)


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
) -> tuple[LstmState, tuple[Beliefs, Hidden]]:
    """The one forward pass, over any number of frames: a training clip, or a single live hop."""
    routes = neighbour_routes(keys, settings.neighbour_offsets)

    @functools.partial(jax.checkpoint, prevent_cse=False)  # recomputing a frame in cache beats storing it
    def step(state: LstmState, frame: Features) -> Any:
        return LiveLstm(settings).apply({"params": params}, state, frame, keys, routes)

    return jax.lax.scan(step, state, features)
