"""The bidirectional LSTM: the live network runs forwards, and a second one runs back over what it saw."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt import network
from rtamt.backend import zeros
from rtamt.lstm import Hidden, LstmSettings, LstmState, key_layer
from rtamt.network import STRIKE_WINDOW_S, Beliefs, CoupledLstm, Params, Routes
from rtamt.scene import ensemble


@dataclass(frozen=True)
class BilstmSettings:
    forward: LstmSettings = field(default_factory=LstmSettings)
    backward_units: int = 48


class Hindsight(NamedTuple):
    """What the network makes of a frame once it has heard what follows."""

    beliefs: Beliefs
    held: jax.Array  # logit (..., keys): the key itself is down


class BackwardLstm(nn.Module):
    """One frame, given the state that the frame after it left."""

    width: int

    @nn.compact
    def __call__(self, state: LstmState, seen: tuple[Beliefs, Hidden], routes: Routes) -> tuple[LstmState, Hindsight]:
        live, hidden = seen
        belief, together = ensemble(hidden.keys[..., self.width :], live)
        summary = jnp.concatenate([hidden.context, together], axis=-1)
        context = CoupledLstm(name="context")(state.context, summary)
        scene = nn.relu(nn.Dense(32, name="scene")(jnp.concatenate([context[1], summary], axis=-1)))
        shared = jnp.broadcast_to(nn.Dense(14, name="shared")(scene)[:, None], (*belief.shape[:2], 14))

        inputs = jnp.concatenate([hidden.keys, belief, shared], axis=-1)
        layer = key_layer(inputs, state.keys, state.heard, routes, self.width)
        out = nn.Dense(6, kernel_init=nn.initializers.normal(0.02), name="head")(layer.verdict)
        beliefs = Beliefs(  # corrections, so that training starts from what the live network knows
            struck=live.struck + 3 * out[..., 0],
            sounding=live.sounding + 2 * out[..., 1],
            age_s=live.age_s + out[..., 2] * STRIKE_WINDOW_S / 2,
            velocity=live.velocity + 20 * out[..., 3],
            loudness_db=live.loudness_db + 8 * out[..., 4],
            lone_struck=layer.lone[..., 0],
            lone_sounding=layer.lone[..., 1],
            pedal=jnp.broadcast_to(nn.Dense(1, name="pedal_head")(scene), live.pedal.shape),
        )
        held = live.sounding / 2 + 2 * out[..., 5]
        return LstmState(context, layer.memory, layer.heard, state.scene), Hindsight(beliefs, held)


def end_state(settings: BilstmSettings, keys: jax.Array) -> LstmState:
    return replace(settings.forward, key_units=settings.backward_units, scene_units=0).initial_state(keys)


def initial_params(settings: BilstmSettings, semitones: int, seed: int) -> Params:
    forward, keys = settings.forward, network.all_keys(1)
    live = Beliefs(*(zeros(*keys.shape) for _ in Beliefs._fields))
    hidden = Hidden(zeros(1, forward.context_units), zeros(*keys.shape, 2 * forward.width))
    inputs = end_state(settings, keys), (live, hidden), network.neighbour_routes(keys, forward.neighbour_offsets)
    backward = network.first_params(BackwardLstm(forward.width), seed + 1, *inputs)
    return {"forward": forward.initial_params(semitones, seed), "backward": backward}


def look_back(
    settings: BilstmSettings, params: Params, state: LstmState, seen: tuple[Beliefs, Hidden], keys: jax.Array
) -> tuple[LstmState, Hindsight]:
    """The backward pass over what the forward network gave for some frames, from the state that later ones left."""
    module, routes = (
        BackwardLstm(settings.forward.width),
        network.neighbour_routes(keys, settings.forward.neighbour_offsets),
    )
    return network.over_frames(module, params["backward"], state, seen, routes, reverse=True)
