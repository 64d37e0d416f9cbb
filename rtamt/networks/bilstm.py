"""The bidirectional LSTM: the live network runs forwards, and a second one runs back over what it saw."""

from dataclasses import dataclass, field, replace

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.backend import zeros
from rtamt.networks import layers
from rtamt.networks.layers import CifgCell, Params, Routes
from rtamt.networks.lstm import Hidden, LstmSettings, LstmState, key_layer
from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, FrameOutputs
from rtamt.networks.pedal_head import pool_keys


@dataclass(frozen=True)
class BilstmSettings:
    forward: LstmSettings = field(default_factory=LstmSettings)
    backward_units: int = 48


class BackwardLstm(nn.Module):
    """One frame, given the state that the frame after it left."""

    width: int

    @nn.compact
    def __call__(
        self, state: LstmState, seen: tuple[FrameOutputs, Hidden], routes: Routes
    ) -> tuple[LstmState, BilstmOutputs]:
        live, hidden = seen
        belief, together = pool_keys(hidden.keys[..., self.width :], live)
        summary = jnp.concatenate([hidden.context, together], axis=-1)
        context = CifgCell(name="context")(state.context, summary)
        scene = nn.relu(nn.Dense(32, name="scene")(jnp.concatenate([context[1], summary], axis=-1)))
        shared = jnp.broadcast_to(nn.Dense(14, name="shared")(scene)[:, None], (*belief.shape[:2], 14))

        inputs = jnp.concatenate([hidden.keys, belief, shared], axis=-1)
        layer = key_layer(inputs, state.keys, state.messages, routes, self.width)
        out = nn.Dense(6, kernel_init=nn.initializers.normal(0.02), name="head")(layer.key_features)
        outputs = FrameOutputs(  # corrections, so that training starts from what the live network knows
            onset_logit=live.onset_logit + 3 * out[..., 0],
            frame_logit=live.frame_logit + 2 * out[..., 1],
            age_s=live.age_s + out[..., 2] * ONSET_WINDOW_S / 2,
            velocity=live.velocity + 20 * out[..., 3],
            loudness_db=live.loudness_db + 8 * out[..., 4],
            aux_onset_logit=layer.aux[..., 0],
            aux_frame_logit=layer.aux[..., 1],
            pedal_logit=jnp.broadcast_to(nn.Dense(1, name="pedal_head")(scene), live.pedal_logit.shape),
        )
        held = live.frame_logit / 2 + 2 * out[..., 5]
        return LstmState(context, layer.memory, layer.messages, state.scene), BilstmOutputs(outputs, held)


def end_state(settings: BilstmSettings, keys: jax.Array) -> LstmState:
    return replace(settings.forward, key_units=settings.backward_units, scene_units=0).initial_state(keys)


def initial_params(settings: BilstmSettings, semitones: int, seed: int) -> Params:
    forward, keys = settings.forward, layers.all_keys(1)
    live = FrameOutputs(*(zeros(*keys.shape) for _ in FrameOutputs._fields))
    hidden = Hidden(zeros(1, forward.context_units), zeros(*keys.shape, 2 * forward.width))
    inputs = end_state(settings, keys), (live, hidden), layers.neighbour_routes(keys, forward.neighbour_offsets)
    backward = layers.first_params(BackwardLstm(forward.width), seed + 1, *inputs)
    return {"forward": forward.initial_params(semitones, seed), "backward": backward}


def backward_pass(
    settings: BilstmSettings, params: Params, state: LstmState, seen: tuple[FrameOutputs, Hidden], keys: jax.Array
) -> tuple[LstmState, BilstmOutputs]:
    """The backward pass over what the forward network gave for some frames, from the state that later ones left."""
    module, routes = (
        BackwardLstm(settings.forward.width),
        layers.neighbour_routes(keys, settings.forward.neighbour_offsets),
    )
    return layers.over_frames(module, params["backward"], state, seen, routes, reverse=True)
