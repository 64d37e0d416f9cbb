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

from rtamt import network, scene
from rtamt.backend import zeros
from rtamt.features import Features
from rtamt.network import Beliefs, Memory, Params, Routes

WINDOW_FRAMES = 7


class Columns(NamedTuple):
    first: tuple[jax.Array, ...]  # each convolution's inputs (clips, keys, column_width), newest first
    second: tuple[jax.Array, ...]
    scene: Memory  # (clips, scene_units)


@dataclass(frozen=True)
class CnnSettings:
    """The network's shape."""

    partial_offsets: tuple[int, ...] = network.PARTIAL_OFFSETS
    neighbour_offsets: tuple[int, ...] = network.NEIGHBOUR_OFFSETS
    input_width: int = 96
    column_width: int = 48
    width: int = 64
    semitone_width: int = 48
    scene_units: int = 32

    def initial_state(self, keys: jax.Array) -> Columns:
        column, whole = zeros(*keys.shape, self.column_width), zeros(len(keys), self.scene_units)
        return Columns((column,) * 2, (column,) * 4, (whole, whole))

    def initial_params(self, semitones: int, seed: int) -> Params:
        keys = network.all_keys(1)
        routes = network.neighbour_routes(keys, self.neighbour_offsets)
        frame = network.blank_frame(semitones)
        return network.first_params(LiveCnn(self), seed, self.initial_state(keys), frame, keys, routes)

    def run(
        self, params: Params, state: Columns, features: Features, keys: jax.Array
    ) -> tuple[Columns, tuple[Beliefs]]:
        """The one forward pass, over any number of frames: a training clip, a window, or a single live hop."""
        routes = network.neighbour_routes(keys, self.neighbour_offsets)
        return network.over_frames(LiveCnn(self), params, state, features, keys, routes)


class LiveCnn(nn.Module):
    """The newest column of the network, for the ``keys`` (clips, n) that are asked for."""

    settings: CnnSettings

    @nn.compact
    def __call__(
        self, state: Columns, frame: Features, keys: jax.Array, routes: Routes
    ) -> tuple[Columns, tuple[Beliefs]]:
        def layer(name: str, width: int, *inputs: jax.Array) -> jax.Array:
            return nn.relu(nn.Dense(width, name=name)(jnp.concatenate(inputs, axis=-1)))

        size = self.settings
        shared = nn.Dense(size.input_width, name="bands")(network.overview(frame)[0])
        view = network.harmonic_layer(network.refine(frame, size.semitone_width), keys, size.partial_offsets, shared)
        first = layer("first_column", size.column_width, view), *state.first
        opinions = layer("first_convolution", size.width, *first)
        lone, heard = network.confer(opinions, routes)
        second = layer("second_column", size.column_width, opinions, heard), *state.second
        verdict = layer("second_convolution", size.width, *second[::2], opinions)
        whole, beliefs = scene.follow(state.scene, verdict, network.conclude(verdict, lone, frame), shared)
        return Columns(first[:-1], second[:-1], whole), (beliefs,)
