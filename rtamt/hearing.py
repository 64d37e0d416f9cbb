"""From audio to a live network's beliefs: hop by hop, or in a glance between two hops."""

from dataclasses import replace
from typing import Any

import jax

from rtamt import cqt, features, network
from rtamt.cqt import CqtSettings, FilterBank
from rtamt.weights import LiveNetwork

State = tuple[features.FrontEndState, Any]


def hear(
    settings: LiveNetwork, params: network.Params, bank: FilterBank, state: State, hops: jax.Array
) -> tuple[State, Any]:
    """From ``hops`` (frames, clips, hop) to the network's output for every key."""
    front_end, frames = features.extract(bank, state[0], hops)
    memory, output = settings.run(params, state[1], frames, network.all_keys(hops.shape[1]))
    return (front_end, memory), output


def design_half_bank(front_end: CqtSettings, sample_rate: float, tuning_hz: float = 440.0) -> FilterBank:
    return cqt.design_bank(replace(front_end, hop_s=front_end.hop_s / 2), sample_rate, tuning_hz)


def glance(
    settings: LiveNetwork,
    params: network.Params,
    banks: tuple[FilterBank, FilterBank],
    before: cqt.CqtState,
    state: State,
    samples: jax.Array,
) -> network.Beliefs:
    """One stream's beliefs half a hop after ``state``. Nothing is kept, so later hops are as they would have been.

    ``samples`` are the last hop, which took the filters from ``before`` to ``state``, and the half hop since.
    The network hears the newest whole hop of them, since that is the only step that it knows.
    """
    bank, half_bank = banks
    half = len(half_bank.drive)
    filters, _ = cqt.advance(half_bank, before, samples[None, None, :half])
    midway = state[0]._replace(filters=filters), state[1]
    return hear(settings, params, bank, midway, samples[None, None, half:])[1][0]
