"""The causal LSTM. Each key has a state of its own, and one small LSTM over the whole spectrum gives the context."""

from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.backend import zeros
from rtamt.frontend.features import Features
from rtamt.networks import layers, pedal_head
from rtamt.networks.layers import MESSAGE_SIZE, CifgCell, Memory, Params, Routes
from rtamt.networks.outputs import FrameOutputs


class LstmState(NamedTuple):
    context: Memory  # (clips, context_units)
    keys: Memory  # (clips, keys, key_units)
    messages: jax.Array  # (clips, keys, neighbours * MESSAGE_SIZE): the last frame's messages
    scene: Memory  # (clips, scene_units)


class Hidden(NamedTuple):
    """What a backward pass can build on."""

    context: jax.Array  # (clips, context_units)
    keys: jax.Array  # (clips, keys, 2 * width)


@dataclass(frozen=True)
class LstmSettings:
    """The network's shape."""

    partial_offsets: tuple[int, ...] = layers.PARTIAL_OFFSETS
    neighbour_offsets: tuple[int, ...] = layers.NEIGHBOUR_OFFSETS
    input_width: int = 96
    width: int = 64
    key_units: int = 64
    context_units: int = 32
    semitone_width: int = 48
    scene_units: int = 32

    def initial_state(self, keys: jax.Array) -> LstmState:
        context, whole = zeros(len(keys), self.context_units), zeros(len(keys), self.scene_units)
        memory = zeros(*keys.shape, self.key_units)
        messages = zeros(*keys.shape, len(self.neighbour_offsets) * MESSAGE_SIZE)
        return LstmState((context, context), (memory, memory), messages, (whole, whole))

    def initial_params(self, semitones: int, seed: int) -> Params:
        keys = layers.all_keys(1)
        routes = layers.neighbour_routes(keys, self.neighbour_offsets)
        frame = layers.blank_frame(semitones)
        return layers.first_params(LiveLstm(self), seed, self.initial_state(keys), frame, keys, routes)

    def run(
        self, params: Params, state: LstmState, features: Features, keys: jax.Array
    ) -> tuple[LstmState, tuple[FrameOutputs, Hidden]]:
        """The one forward pass, over any number of frames: a training clip, or a single live hop."""
        routes = layers.neighbour_routes(keys, self.neighbour_offsets)
        return layers.over_frames(LiveLstm(self), params, state, features, keys, routes)


class KeyLayer(NamedTuple):
    memory: Memory
    messages: jax.Array
    aux: jax.Array  # (clips, keys, struck and sounding): logits from before the messages
    evidence: jax.Array
    key_features: jax.Array


def key_layer(inputs: jax.Array, memory: Memory, messages: jax.Array, routes: Routes, width: int) -> KeyLayer:
    """Each key remembers, then confers with its neighbours. The weights belong to the calling module."""
    evidence = nn.relu(nn.Dense(width, name="evidence")(jnp.concatenate([inputs, messages], axis=-1)))
    memory = CifgCell(name="keys")(memory, evidence)
    aux, messages = layers.pass_messages(memory[1], routes)
    key_features = nn.relu(nn.Dense(width, name="verdict")(jnp.concatenate([memory[1], evidence, messages], axis=-1)))
    return KeyLayer(memory, messages, aux, evidence, key_features)


class LiveLstm(nn.Module):
    """One frame of the network, for the ``keys`` (clips, n) that are asked for."""

    settings: LstmSettings

    @nn.compact
    def __call__(
        self, state: LstmState, frame: Features, keys: jax.Array, routes: Routes
    ) -> tuple[LstmState, tuple[FrameOutputs, Hidden]]:
        size = self.settings
        summary, level = layers.pool_bands(frame)
        context = CifgCell(name="context")(state.context, summary)
        whole = jnp.concatenate([context[1], level, state.scene[1]], axis=-1)
        shared = nn.Dense(size.input_width, name="shared")(whole)
        view = layers.harmonic_layer(layers.refine(frame, size.semitone_width), keys, size.partial_offsets, shared)
        layer = key_layer(view, state.keys, state.messages, routes, size.width)
        outputs = layers.output_head(layer.key_features, layer.aux, frame)
        remembered, outputs = pedal_head.track(state.scene, layer.key_features, outputs, context[1])
        hidden = Hidden(context[1], jnp.concatenate([layer.evidence, layer.key_features], axis=-1))
        return LstmState(context, layer.memory, layer.messages, remembered), (outputs, hidden)
