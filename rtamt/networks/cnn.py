"""The 7-frame CNN: two convolutions in time, of three taps each, with the keys conferring between them.

The first spans 3 frames, and the second takes every other one of 5, so together they see the 7 newest.
Nothing is fed back. The state only keeps the columns that earlier hops computed, so a hop computes one.
The pedal cannot be told in 7 frames, so it has a small memory of its own, which no note depends on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.backend import zeros
from rtamt.frontend.features import Features
from rtamt.networks import layers, pedal_head
from rtamt.networks.layers import Memory, Params, Routes
from rtamt.networks.outputs import FrameOutputs

WINDOW_FRAMES = 7


class CnnState(NamedTuple):
    first: tuple[jax.Array, ...]  # each convolution's inputs (clips, keys, column_width), newest first
    second: tuple[jax.Array, ...]
    scene: Memory  # (clips, scene_units)


@dataclass(frozen=True)
class CnnSettings:
    """The network's shape."""

    partial_offsets: tuple[int, ...] = layers.PARTIAL_OFFSETS
    neighbour_offsets: tuple[int, ...] = layers.NEIGHBOUR_OFFSETS
    input_width: int = 96
    column_width: int = 48
    width: int = 64
    semitone_width: int = 48
    scene_units: int = 32

    def initial_state(self, keys: jax.Array) -> CnnState:
        column, whole = zeros(*keys.shape, self.column_width), zeros(len(keys), self.scene_units)
        return CnnState((column,) * 2, (column,) * 4, (whole, whole))

    def initial_params(self, semitones: int, seed: int) -> Params:
        keys = layers.all_keys(1)
        routes = layers.neighbour_routes(keys, self.neighbour_offsets)
        frame = layers.blank_frame(semitones)
        return layers.first_params(LiveCnn(self), seed, self.initial_state(keys), frame, keys, routes)

    def run(
        self, params: Params, state: CnnState, features: Features, keys: jax.Array
    ) -> tuple[CnnState, tuple[FrameOutputs]]:
        """The one forward pass, over any number of frames: a training clip, a window, or a single live hop."""
        routes = layers.neighbour_routes(keys, self.neighbour_offsets)
        return layers.over_frames(LiveCnn(self), params, state, features, keys, routes)


class LiveCnn(nn.Module):
    """The newest column of the network, for the ``keys`` (clips, n) that are asked for."""

    settings: CnnSettings

    @nn.compact
    def __call__(
        self, state: CnnState, frame: Features, keys: jax.Array, routes: Routes
    ) -> tuple[CnnState, tuple[FrameOutputs]]:
        def layer(name: str, width: int, *inputs: jax.Array) -> jax.Array:
            return nn.relu(nn.Dense(width, name=name)(jnp.concatenate(inputs, axis=-1)))

        size = self.settings
        shared = nn.Dense(size.input_width, name="bands")(layers.pool_bands(frame)[0])
        view = layers.harmonic_layer(layers.refine(frame, size.semitone_width), keys, size.partial_offsets, shared)
        first = layer("first_column", size.column_width, view), *state.first
        hidden = layer("first_convolution", size.width, *first)
        aux, messages = layers.pass_messages(hidden, routes)
        second = layer("second_column", size.column_width, hidden, messages), *state.second
        key_features = layer("second_convolution", size.width, *second[::2], hidden)
        whole, outputs = pedal_head.track(
            state.scene, key_features, layers.output_head(key_features, aux, frame), shared
        )
        return CnnState(first[:-1], second[:-1], whole), (outputs,)
