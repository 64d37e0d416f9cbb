"""The causal LSTM. Each key has a state of its own, and one small LSTM over the whole spectrum gives the context."""

from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.backend import zeros
from rtamt.frontend.features import Features
from rtamt.networks import layers, pedal_head
from rtamt.networks.layers import MESSAGE_SIZE, Cifg, Hidden, Memory, Params, Wiring, relu_layer
from rtamt.networks.outputs import FrameOutputs


class KeyState(NamedTuple):
    memories: tuple[Memory, ...]  # (clips, keys, key_units), one for each layer
    messages: jax.Array | None  # with feedback, the last frame's: (clips, keys, neighbours * MESSAGE_SIZE)


class LstmState(NamedTuple):
    context: Memory  # (clips, context_units)
    keys: KeyState
    pedal: Memory  # (clips, scene_units)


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
    scene_units: int = 32  # the pedal head's
    depth: int = 1  # LSTMs for each key, each followed by a round of messages
    second_chance: bool = True
    # The keys' first messages, and the pedal head's state, come from the frame before. Then no layer can leave the
    # scan over time, which a GPU is slow at.
    feedback: bool = False

    def initial_state(self, keys: jax.Array) -> LstmState:
        messages = zeros(*keys.shape, len(self.neighbour_offsets) * MESSAGE_SIZE) if self.feedback else None
        by_key = KeyState((Memory.blank(*keys.shape, self.key_units),) * self.depth, messages)
        return LstmState(Memory.blank(len(keys), self.context_units), by_key, Memory.blank(len(keys), self.scene_units))

    def initial_params(self, semitones: int, seed: int | None) -> Params:
        keys = layers.all_keys(1)
        inputs = self.initial_state(keys), layers.blank_frame(semitones), Wiring.of(self, keys, semitones)
        return layers.first_params(LiveLstm(self), seed, *inputs)

    def run(
        self, params: Params, state: LstmState, features: Features, keys: jax.Array
    ) -> tuple[LstmState, tuple[FrameOutputs, Hidden]]:
        """The one forward pass, over any number of frames: a training window, or a single live hop."""
        wiring = Wiring.of(self, keys, features.base.shape[2])
        return layers.apply(LiveLstm(self), params, state, features, wiring, feedback=self.feedback)


class KeyLayers(NamedTuple):
    state: KeyState
    aux_logits: list[jax.Array]
    lstm_input: jax.Array
    key_features: jax.Array


def key_layers(inputs: jax.Array, state: KeyState, wiring: Wiring, width: int, *, reverse: bool = False) -> KeyLayers:
    """Each key's LSTMs, with a round of messages before and after. The weights belong to the calling module."""
    aux_logits, memories = [], []
    if state.messages is None:
        aux, before = layers.pass_messages(inputs, wiring, "early_head")
        aux_logits.append(aux)
    else:
        before = state.messages[None]
    lstm_input = relu_layer("evidence", width, inputs, before)

    def block(suffix: str, memory: Memory, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        memory, hidden = Cifg(reverse, name=f"keys{suffix}")(memory, inputs)
        aux, messages = layers.pass_messages(hidden, wiring, f"lone_head{suffix}")
        memories.append(memory)
        aux_logits.append(aux)
        return relu_layer(f"verdict{suffix}", width, hidden, inputs, messages), messages

    key_features, messages = block("", state.memories[0], lstm_input)
    for number, memory in enumerate(state.memories[1:], start=2):
        residual = nn.Dense(width, name=f"residual_{number}")
        key_features += residual(block(f"_{number}", memory, key_features)[0])
    state = KeyState(tuple(memories), None if state.messages is None else messages[0])
    return KeyLayers(state, aux_logits, lstm_input, key_features)


class LiveLstm(nn.Module):
    settings: LstmSettings

    @nn.compact
    def __call__(
        self, state: LstmState, frames: Features, wiring: Wiring
    ) -> tuple[LstmState, tuple[FrameOutputs, Hidden]]:
        size = self.settings
        bands, level = layers.pool_bands(frames)
        context_memory, context = Cifg(name="context")(state.context, bands)
        whole = [context, level, state.pedal.output[None]] if size.feedback else [context, level]
        shared = nn.Dense(size.input_width, name="shared")(jnp.concatenate(whole, axis=-1))
        view = layers.harmonic_layer(layers.semitone_layer(frames, size.semitone_width), wiring, shared)
        keys = key_layers(view, state.keys, wiring, size.width)
        outputs = layers.output_head(keys.key_features, frames, second_chance=size.second_chance)
        pedal, outputs = pedal_head.track(state.pedal, keys.key_features, outputs, context)
        hidden = Hidden(keys.aux_logits, context, jnp.concatenate([keys.lstm_input, keys.key_features], axis=-1))
        return LstmState(context_memory, keys.state, pedal), (outputs, hidden)
