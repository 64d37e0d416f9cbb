"""The causal LSTM. Each key has a state of its own, and one small LSTM over the whole spectrum gives the context."""

from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt import network, scene
from rtamt.backend import zeros
from rtamt.features import Features
from rtamt.network import MESSAGE_SIZE, Beliefs, CoupledLstm, Memory, Params, Routes


class LstmState(NamedTuple):
    context: Memory  # (clips, context_units)
    keys: Memory  # (clips, keys, key_units)
    heard: jax.Array  # (clips, keys, neighbours * MESSAGE_SIZE): the last frame's messages
    scene: Memory  # (clips, scene_units)


class Hidden(NamedTuple):
    """What a backward pass can build on."""

    context: jax.Array  # (clips, context_units)
    keys: jax.Array  # (clips, keys, 2 * width)


@dataclass(frozen=True)
class LstmSettings:
    """The network's shape."""

    partial_offsets: tuple[int, ...] = network.PARTIAL_OFFSETS
    neighbour_offsets: tuple[int, ...] = network.NEIGHBOUR_OFFSETS
    input_width: int = 96
    width: int = 64
    key_units: int = 64
    context_units: int = 32
    semitone_width: int = 48
    scene_units: int = 32

    def initial_state(self, keys: jax.Array) -> LstmState:
        context, whole = zeros(len(keys), self.context_units), zeros(len(keys), self.scene_units)
        memory = zeros(*keys.shape, self.key_units)
        heard = zeros(*keys.shape, len(self.neighbour_offsets) * MESSAGE_SIZE)
        return LstmState((context, context), (memory, memory), heard, (whole, whole))

    def initial_params(self, semitones: int, seed: int) -> Params:
        keys = network.all_keys(1)
        routes = network.neighbour_routes(keys, self.neighbour_offsets)
        frame = network.blank_frame(semitones)
        return network.first_params(LiveLstm(self), seed, self.initial_state(keys), frame, keys, routes)

    def run(
        self, params: Params, state: LstmState, features: Features, keys: jax.Array
    ) -> tuple[LstmState, tuple[Beliefs, Hidden]]:
        """The one forward pass, over any number of frames: a training clip, or a single live hop."""
        routes = network.neighbour_routes(keys, self.neighbour_offsets)
        return network.over_frames(LiveLstm(self), params, state, features, keys, routes)


class KeyLayer(NamedTuple):
    memory: Memory
    heard: jax.Array
    lone: jax.Array  # (clips, keys, struck and sounding): logits from before the messages
    evidence: jax.Array
    verdict: jax.Array


def key_layer(inputs: jax.Array, memory: Memory, heard: jax.Array, routes: Routes, width: int) -> KeyLayer:
    """Each key remembers, then confers with its neighbours. The weights belong to the calling module."""
    evidence = nn.relu(nn.Dense(width, name="evidence")(jnp.concatenate([inputs, heard], axis=-1)))
    memory = CoupledLstm(name="keys")(memory, evidence)
    lone, heard = network.confer(memory[1], routes)
    verdict = nn.relu(nn.Dense(width, name="verdict")(jnp.concatenate([memory[1], evidence, heard], axis=-1)))
    return KeyLayer(memory, heard, lone, evidence, verdict)


class LiveLstm(nn.Module):
    """One frame of the network, for the ``keys`` (clips, n) that are asked for."""

    settings: LstmSettings

    @nn.compact
    def __call__(
        self, state: LstmState, frame: Features, keys: jax.Array, routes: Routes
    ) -> tuple[LstmState, tuple[Beliefs, Hidden]]:
        size = self.settings
        summary, level = network.overview(frame)
        context = CoupledLstm(name="context")(state.context, summary)
        whole = jnp.concatenate([context[1], level, state.scene[1]], axis=-1)
        shared = nn.Dense(size.input_width, name="shared")(whole)
        view = network.harmonic_layer(network.refine(frame, size.semitone_width), keys, size.partial_offsets, shared)
        layer = key_layer(view, state.keys, state.heard, routes, size.width)
        beliefs = network.conclude(layer.verdict, layer.lone, frame)
        remembered, beliefs = scene.follow(state.scene, layer.verdict, beliefs, context[1])
        hidden = Hidden(context[1], jnp.concatenate([layer.evidence, layer.verdict], axis=-1))
        return LstmState(context, layer.memory, layer.heard, remembered), (beliefs, hidden)
