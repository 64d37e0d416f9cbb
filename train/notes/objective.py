"""What training minimises, and the optimiser that does it."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from rtamt.frontend import features
from rtamt.frontend.cqt import FilterBank
from rtamt.networks import bilstm
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.forward import LiveNetwork
from rtamt.networks.layers import Params
from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, FrameOutputs
from train.notes.batches import WARM_UP_FRAMES, Batch, Targets

_SETTLING_FRAMES = 8  # the network starts in mid-music, and cannot know what came just before
_STRIKE_WEIGHT = 1.5
_URGENT_S = 0.004, 0.024  # after any strike: what a live network decides here sets its delay
_URGENT_WEIGHT = 3
_KEYS_PER_LOSS = 32  # losses are sums over keys, so that silent keys do not dilute them


def predict(
    settings: LiveNetwork | BilstmSettings, params: Params, bank: FilterBank, hops: jax.Array, keys: jax.Array
) -> Any:
    """The network's output (frames, clips, keys) for whole clips, less their warm-up."""
    _, frames = features.extract(bank, features.initial_state(bank, len(keys)), hops)
    frames = jax.tree.map(lambda array: array[WARM_UP_FRAMES:], frames)
    if not isinstance(settings, BilstmSettings):
        state: Any = settings.initial_state(keys)
        return settings.run(params, state, frames, keys)[1][0]
    _, seen = settings.forward.run(params["forward"], settings.forward.initial_state(keys), frames, keys)
    return seen[0], bilstm.backward_pass(settings, params, bilstm.end_state(settings, keys), seen, keys)[1]


def _frame_losses(outputs: FrameOutputs, targets: Targets, *, live: bool) -> jax.Array:
    age_s = targets.age_s
    struck = age_s < ONSET_WINDOW_S
    # The first milliseconds hold almost nothing to hear, and nobody needs the window's end placed exactly.
    weight = jnp.where(struck, _STRIKE_WEIGHT * jnp.minimum(age_s / 0.01, 1), age_s > ONSET_WINDOW_S + 0.02)
    urgent = live & ((age_s > _URGENT_S[0]) & (age_s < _URGENT_S[1])).any(axis=-1, keepdims=True)
    strike_weight = jnp.where(urgent, _URGENT_WEIGHT, 1) * weight

    def detection(struck_logit: jax.Array, sounding_logit: jax.Array) -> jax.Array:
        cross_entropy = optax.sigmoid_binary_cross_entropy
        strikes = strike_weight * cross_entropy(struck_logit, struck)
        return strikes + 0.2 * cross_entropy(sounding_logit, targets.sounding)

    force = 0.16 * optax.huber_loss((outputs.velocity - targets.velocity) / 8)
    force += 0.4 * optax.huber_loss((outputs.loudness_db - targets.loudness_db) / 2.5)
    description = 0.15 * optax.huber_loss((outputs.age_s - age_s) / 0.01) + force * (targets.velocity > 0)
    return (
        detection(outputs.onset_logit, outputs.frame_logit)
        + 0.25 * detection(outputs.aux_onset_logit, outputs.aux_frame_logit)
        + jnp.where(struck, weight * description / _STRIKE_WEIGHT, 0)
        + 0.012 * optax.sigmoid_binary_cross_entropy(outputs.pedal_logit, targets.pedal) * (targets.pedal >= 0)
    )


def _file_losses(live: FrameOutputs, final: BilstmOutputs, targets: Targets) -> jax.Array:
    cross_entropy = optax.sigmoid_binary_cross_entropy
    outputs = final.frame
    return (
        _frame_losses(outputs, targets, live=False)
        + _frame_losses(live, targets, live=True)  # in full, so that the forward network is a live model too
        + 0.2 * cross_entropy(outputs.frame_logit, targets.sounding)
        + 0.05 * cross_entropy(final.held_logit, targets.held)
    )


def loss(params: Params, settings: LiveNetwork | BilstmSettings, bank: FilterBank, batch: Batch) -> jax.Array:
    output = predict(settings, params, bank, jnp.asarray(batch.hops), jnp.asarray(batch.keys))
    if not isinstance(settings, BilstmSettings):
        losses = _frame_losses(output, batch.targets, live=True)[_SETTLING_FRAMES:]
    else:
        losses = _file_losses(output[0], output[1], batch.targets)[_SETTLING_FRAMES:-_SETTLING_FRAMES]
    return (losses * batch.key_weights).sum(axis=-1).mean() / _KEYS_PER_LOSS


def optimiser(*, muon: bool = True) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, at a rate of 1: the trainer scales each update."""

    def kinds(params: Params) -> Params:
        def kind(path: tuple[object, ...], array: jax.Array) -> str:
            return "muon" if muon and array.ndim == 2 and "head" not in jax.tree_util.keystr(path) else "adam"

        return jax.tree.map_with_path(kind, params)

    parts = {"muon": optax.contrib.muon(1.0, weight_decay=0.02), "adam": optax.adam(0.3, b2=0.99)}
    return optax.chain(optax.clip_by_global_norm(0.5), optax.partition(parts, kinds))
