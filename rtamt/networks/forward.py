"""The live networks' one forward pass, from samples to outputs. A whole clip is a stream from a fresh state."""

from typing import Any, NamedTuple

import jax

from rtamt.frontend import cqt, features
from rtamt.frontend.cqt import FilterBank
from rtamt.networks import layers
from rtamt.networks.cnn import CnnSettings
from rtamt.networks.lstm import LstmSettings

LiveNetwork = LstmSettings | CnnSettings


class StreamState(NamedTuple):
    front_end: features.FrontEndState
    network: Any  # an LstmState or a CnnState


def initial_state(settings: LiveNetwork, bank: FilterBank, clips: int) -> StreamState:
    return StreamState(features.initial_state(bank, clips), settings.initial_state(layers.all_keys(clips)))


def forward(
    settings: LiveNetwork, params: layers.Params, bank: FilterBank, state: StreamState, hops: jax.Array
) -> tuple[StreamState, Any]:
    """From ``hops`` (frames, clips, hop) to the network's output for every key."""
    front_end, frames = features.extract(bank, state.front_end, hops)
    network, output = settings.run(params, state.network, frames, layers.all_keys(hops.shape[1]))
    return StreamState(front_end, network), output


def half_hop_state(before: StreamState, after: StreamState, half_bank: FilterBank, samples: jax.Array) -> StreamState:
    """``after`` a hop, but with the filters only half way through it. ``samples`` (clips, n) are that first half.

    A whole hop from there, the only step that a network knows, gives the outputs half a hop past ``after``.
    """
    filters, _ = cqt.advance(half_bank, before.front_end.filters, samples[None])
    return after._replace(front_end=after.front_end._replace(filters=filters))
