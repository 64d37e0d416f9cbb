"""What training minimises, and the optimiser that does it."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from optax import huber_loss
from optax import sigmoid_binary_cross_entropy as cross_entropy

from rtamt.frontend import features
from rtamt.frontend.cqt import FilterBank
from rtamt.networks import bilstm, forward, layers
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.forward import LiveNetwork, StreamState
from rtamt.networks.layers import Hidden, Params
from rtamt.networks.lstm import LstmSettings
from rtamt.networks.outputs import ONSET_WINDOW_S, SECOND_CHANCE_S, FrameOutputs
from rtamt.notes import KEYS
from train.notes.batches import Batch, Targets

Network = LiveNetwork | BilstmSettings

_BACKWARD_SETTLING_FRAMES = 8  # the backward pass starts in mid-music too
_ONSET_WEIGHT = 1.5
_URGENT_S = 0.004, 0.024  # after any strike: what a live network decides here sets its delay
_URGENT_WEIGHT = 3
_KEYS_PER_LOSS = 32  # losses are sums over keys, so that silent keys do not dilute them


def initial_state(settings: Network, bank: FilterBank, clips: int) -> StreamState:
    return forward.initial_state(settings.forward if isinstance(settings, BilstmSettings) else settings, bank, clips)


def keeps_every_state(settings: Network) -> bool:
    """A live lstm is also run on all the keys, with no gradient, for the state that the next window starts from.

    Keys are sampled by the truth. If only theirs were kept, it would learn that a key with an old state is sounding.
    """
    return isinstance(settings, LstmSettings)


def predict(
    settings: Network, params: Params, bank: FilterBank, state: StreamState, hops: jax.Array, keys: jax.Array
) -> tuple[StreamState, list[tuple[Any, Hidden]]]:
    """One window of some streams. Gives the live network's output for ``keys``, and then any backward pass's.

    ``state`` is of all the keys. Unless ``keeps_every_state``, one that is left out starts afresh in the next window.
    """
    live, own = (settings.forward, params["forward"]) if isinstance(settings, BilstmSettings) else (settings, params)
    front_end, frames = features.extract(bank, state.front_end, hops)
    network, seen = live.run(own, layers.of_keys(keys, state.network), frames, keys)
    passes: list[tuple[Any, Hidden]] = [seen]
    if isinstance(settings, BilstmSettings):
        passes.append(bilstm.backward_pass(settings, params, bilstm.end_state(settings, keys), seen, keys)[1])
    if keeps_every_state(settings) and keys.shape[1] < KEYS:
        network = live.run(jax.lax.stop_gradient(own), state.network, frames, layers.all_keys(len(keys)))[0]
        return StreamState(front_end, network), passes
    return StreamState(front_end, layers.on_all_keys(keys, network)), passes


def _pedal_losses(outputs: FrameOutputs, targets: Targets) -> jax.Array:
    return jnp.abs(targets.pedal) * cross_entropy(outputs.pedal_logit, targets.pedal > 0)


def _frame_losses(outputs: FrameOutputs, hidden: Hidden, targets: Targets, *, live: bool) -> jax.Array:
    age_s = targets.age_s
    struck = age_s < ONSET_WINDOW_S
    # The first milliseconds hold almost nothing to hear, and nobody needs the window's end placed exactly.
    audible = jnp.minimum(age_s / 0.01, 1)
    urgent = live & ((age_s > _URGENT_S[0]) & (age_s < _URGENT_S[1])).any(axis=-1, keepdims=True)
    onset_weight = jnp.where(struck, _ONSET_WEIGHT * audible, age_s > ONSET_WINDOW_S + 0.02)
    onset_weight *= jnp.where(urgent, _URGENT_WEIGHT, 1)

    def detection(onset_logit: jax.Array, frame_logit: jax.Array) -> jax.Array:
        return onset_weight * cross_entropy(onset_logit, struck) + 0.2 * cross_entropy(frame_logit, targets.sounding)

    force = 0.16 * huber_loss((outputs.velocity - targets.velocity) / 8)
    force = (force + 0.4 * huber_loss((outputs.loudness_db - targets.loudness_db) / 2.5)) * (targets.velocity > 0)
    losses = (
        detection(outputs.onset_logit, outputs.frame_logit)
        + 0.25 * sum(detection(aux[..., 0], aux[..., 1]) for aux in hidden.aux_logits) / len(hidden.aux_logits)
        + jnp.where(struck, audible * (0.15 * huber_loss((outputs.age_s - age_s) / 0.01) + force), 0)
        + 0.012 * _pedal_losses(outputs, targets)
    )
    if not live:
        return losses
    older = ~struck & (age_s < SECOND_CHANCE_S)
    counted = older | (age_s < ONSET_WINDOW_S - 0.02) | (age_s > SECOND_CHANCE_S + 0.05)
    dating = 0.03 * huber_loss((outputs.second_chance_age_s - age_s) / 0.02)
    second_chance = 0.5 * counted * cross_entropy(outputs.second_chance_logit, older)
    return losses + second_chance + jnp.where(older, dating + 0.1 * force, 0)


def loss(
    settings: Network, params: Params, bank: FilterBank, state: StreamState, batch: Batch, forward_weight: float = 1
) -> tuple[jax.Array, StreamState]:
    state, passes = predict(settings, params, bank, state, jnp.asarray(batch.hops), jnp.asarray(batch.keys))
    targets = jax.tree.map(lambda field: jnp.asarray(field, jnp.float32), batch.targets)
    losses = forward_weight * _frame_losses(*passes[0], targets, live=True)
    for final, hidden in passes[1:]:
        backward = _frame_losses(final.frame, hidden, targets, live=False)
        backward += 0.2 * cross_entropy(final.frame.frame_logit, targets.sounding)
        backward += 0.03 * _pedal_losses(final.frame, targets)
        backward += 0.05 * cross_entropy(final.held_logit, targets.held) * (targets.pedal != 0)
        losses += backward.at[-_BACKWARD_SETTLING_FRAMES:].set(0)
    weights = batch.key_weights * (jnp.arange(len(losses))[:, None, None] >= batch.first_frames)
    return (losses * weights).sum(axis=-1).mean() / _KEYS_PER_LOSS, state


def optimiser(*, muon: bool = True) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, at a rate of 1: the trainer scales each update."""

    def kinds(params: Params) -> Params:
        def kind(path: tuple[object, ...], array: jax.Array) -> str:
            return "muon" if muon and array.ndim == 2 and "head" not in jax.tree_util.keystr(path) else "adam"

        return jax.tree.map_with_path(kind, params)

    parts = {"muon": optax.contrib.muon(1.0, weight_decay=0.02), "adam": optax.adam(0.3, b2=0.99)}
    return optax.chain(optax.clip_by_global_norm(0.5), optax.partition(parts, kinds))
