"""The bidirectional LSTM: the live network runs forwards, and a second one runs back over what it saw."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt import network
from rtamt.backend import zeros
from rtamt.lstm import CoupledLstm, Hidden, LstmSettings, LstmState, key_layer
from rtamt.network import STRIKE_WINDOW_S, Beliefs, Params, Routes


@dataclass(frozen=True)
class BilstmSettings:
    forward: LstmSettings = field(default_factory=LstmSettings)
    backward_units: int = 48


class Hindsight(NamedTuple):
    """What the network makes of a frame once it has heard what follows."""

    beliefs: Beliefs
    held: jax.Array  # logit (..., keys): the key itself is down
    pedal: jax.Array  # logit (...): the sustain pedal is down


class BackwardLstm(nn.Module):
    """One frame, given the state that the frame after it left."""

    width: int

    @nn.compact
    def __call__(self, state: LstmState, seen: tuple[Beliefs, Hidden], routes: Routes) -> tuple[LstmState, Hindsight]:
        live, hidden = seen
        # The pedal shows in all the notes together: how many ring, how old they are, and whether they end as one.
        belief = jax.lax.stop_gradient(nn.sigmoid(jnp.stack([live.struck, live.sounding], axis=-1)))
        traits = nn.tanh(nn.Dense(16, name="traits")(hidden.keys[..., self.width :]))
        ensemble = jnp.einsum("ckb,ckt->cbt", belief, traits).reshape(len(belief), -1)
        summary = jnp.concatenate([hidden.context, jnp.arcsinh(ensemble), jnp.log1p(belief.sum(axis=1))], axis=-1)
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
        )
        pedal = nn.Dense(1, name="pedal_head")(scene)[..., 0]
        return LstmState(context, layer.memory, layer.heard), Hindsight(
            beliefs, live.sounding / 2 + 2 * out[..., 5], pedal
        )


def end_state(settings: BilstmSettings, keys: jax.Array) -> LstmState:
    return replace(settings.forward, key_units=settings.backward_units).initial_state(keys)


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
