"""The 7-frame CNN: two causal convolutions in time, of three taps each, with a round of messages between them.

The first spans 3 frames, and the second is dilated by 2, so together they see the 7 newest.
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
from rtamt.networks.layers import Hidden, Memory, Params, Wiring, relu_layer
from rtamt.networks.outputs import FrameOutputs

WINDOW_FRAMES = 7


class CnnState(NamedTuple):
    first: tuple[jax.Array, ...]  # each convolution's last inputs (clips, keys, column_width), oldest first
    second: tuple[jax.Array, ...]
    pedal: Memory  # (clips, scene_units)


@dataclass(frozen=True)
class CnnSettings:
    """The network's shape."""

    partial_offsets: tuple[int, ...] = layers.PARTIAL_OFFSETS
    neighbour_offsets: tuple[int, ...] = layers.NEIGHBOUR_OFFSETS
    input_width: int = 96
    column_width: int = 48
    width: int = 64
    semitone_width: int = 48
    scene_units: int = 32  # the pedal head's
    second_chance: bool = True

    def initial_state(self, keys: jax.Array) -> CnnState:
        column = zeros(*keys.shape, self.column_width)
        return CnnState((column,) * 2, (column,) * 4, Memory.blank(len(keys), self.scene_units))

    def initial_params(self, semitones: int, seed: int | None) -> Params:
        keys = layers.all_keys(1)
        inputs = self.initial_state(keys), layers.blank_frame(semitones), Wiring.of(self, keys, semitones)
        return layers.first_params(LiveCnn(self), seed, *inputs)

    def run(
        self, params: Params, state: CnnState, features: Features, keys: jax.Array
    ) -> tuple[CnnState, tuple[FrameOutputs, Hidden]]:
        """The one forward pass, over any number of frames: a training window, or a single live hop."""
        wiring = Wiring.of(self, keys, features.base.shape[2])
        return layers.apply(LiveCnn(self), params, state, features, wiring, feedback=False)


def _taps(past: tuple[jax.Array, ...], columns: jax.Array) -> tuple[tuple[jax.Array, ...], list[jax.Array]]:
    """The new past, and three taps over it, newest first."""
    every, reach = jnp.concatenate([*(column[None] for column in past), columns]), len(past)
    return tuple(every[-reach:]), [every[start:][: len(columns)] for start in (reach, reach // 2, 0)]


class LiveCnn(nn.Module):
    settings: CnnSettings

    @nn.compact
    def __call__(
        self, state: CnnState, frames: Features, wiring: Wiring
    ) -> tuple[CnnState, tuple[FrameOutputs, Hidden]]:
        size = self.settings
        shared = nn.Dense(size.input_width, name="bands")(layers.pool_bands(frames)[0])
        view = layers.harmonic_layer(layers.semitone_layer(frames, size.semitone_width), wiring, shared)
        first, taps = _taps(state.first, relu_layer("first_column", size.column_width, view))
        hidden = relu_layer("first_convolution", size.width, *taps)
        aux, messages = layers.pass_messages(hidden, wiring)
        second, taps = _taps(state.second, relu_layer("second_column", size.column_width, hidden, messages))
        key_features = relu_layer("second_convolution", size.width, *taps, hidden)
        outputs = layers.output_head(key_features, frames, second_chance=size.second_chance)
        pedal, outputs = pedal_head.track(state.pedal, key_features, outputs, shared)
        return CnnState(first, second, pedal), (outputs, Hidden([aux]))
