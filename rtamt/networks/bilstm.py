"""The bidirectional LSTM: the live network runs forwards, and a second one runs back over its hidden values."""

from dataclasses import dataclass, field, replace

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.backend import zeros
from rtamt.networks import layers, proposals
from rtamt.networks.layers import Cifg, Hidden, Params, Wiring, relu_layer
from rtamt.networks.lstm import LstmSettings, LstmState, key_layers
from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, FrameOutputs
from rtamt.networks.pedal_head import pool_keys


@dataclass(frozen=True)
class BilstmSettings:
    forward: LstmSettings = field(default_factory=LstmSettings)
    backward_units: int = 48
    proposal_width: int = 0  # of the light pass, which is trained apart. Without one, every key is always run.


class BackwardLstm(nn.Module):
    """Some frames, given the state that the frames after them left."""

    width: int

    @nn.compact
    def __call__(
        self, state: LstmState, seen: tuple[FrameOutputs, Hidden], wiring: Wiring
    ) -> tuple[LstmState, tuple[BilstmOutputs, Hidden]]:
        live, hidden = seen
        assert hidden.keys is not None and hidden.context is not None
        chances, pooled = pool_keys(hidden.keys[..., self.width :], live)
        summary = jnp.concatenate([hidden.context, pooled], axis=-1)
        context_memory, context = Cifg(reverse=True, name="context")(state.context, summary)
        whole = relu_layer("scene", 32, context, summary)
        shared = jnp.broadcast_to(nn.Dense(14, name="shared")(whole)[:, :, None], (*chances.shape[:3], 14))

        inputs = jnp.concatenate([hidden.keys, chances, shared], axis=-1)
        keys = key_layers(inputs, state.keys, wiring, self.width, reverse=True)
        out = nn.Dense(6, name="head")(keys.key_features)
        outputs = live._replace(  # residuals, so that training starts from what the live network knows
            onset_logit=live.onset_logit + 3 * out[..., 0],
            frame_logit=live.frame_logit + 2 * out[..., 1],
            age_s=live.age_s + out[..., 2] * ONSET_WINDOW_S / 2,
            velocity=live.velocity + 20 * out[..., 3],
            loudness_db=live.loudness_db + 8 * out[..., 4],
            second_chance_logit=None,
            second_chance_age_s=None,
            pedal_logit=jnp.broadcast_to(nn.Dense(1, name="pedal_head")(whole), live.pedal_logit.shape),
        )
        final = BilstmOutputs(outputs, held_logit=live.frame_logit / 2 + 2 * out[..., 5])
        return LstmState(context_memory, keys.state, state.pedal), (final, Hidden(keys.aux_logits))


def end_state(settings: BilstmSettings, keys: jax.Array) -> LstmState:
    return replace(settings.forward, key_units=settings.backward_units, scene_units=0).initial_state(keys)


def initial_params(settings: BilstmSettings, semitones: int, seed: int | None) -> Params:
    forward, keys = settings.forward, layers.all_keys(1)
    live = FrameOutputs(*(zeros(1, *keys.shape) for _ in FrameOutputs._fields))
    hidden = Hidden([], zeros(1, 1, forward.context_units), zeros(1, *keys.shape, 2 * forward.width))
    inputs = end_state(settings, keys), (live, hidden), Wiring.of(forward, keys, semitones)
    backward = layers.first_params(BackwardLstm(forward.width), None if seed is None else seed + 1, *inputs)
    params = {"forward": forward.initial_params(semitones, seed), "backward": backward}
    if settings.proposal_width:
        params["proposals"] = proposals.network(settings.proposal_width).initial_params(semitones, seed)
    return params


def backward_pass(
    settings: BilstmSettings, params: Params, state: LstmState, seen: tuple[FrameOutputs, Hidden], keys: jax.Array
) -> tuple[LstmState, tuple[BilstmOutputs, Hidden]]:
    """Over what the forward network gave for some frames, from the state that later ones left."""
    forward = settings.forward
    module, wiring = BackwardLstm(forward.width), Wiring.of(forward, keys, semitones=0)
    return layers.apply(module, params["backward"], state, seen, wiring, feedback=forward.feedback, reverse=True)
