"""Where the engine's frames come from: a network that runs on the stream, one compiled step a hop."""

import functools
import itertools
from collections import deque
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from rtamt.backend import zeros
from rtamt.frontend.cqt import FilterBank, design_live_banks
from rtamt.models.weights import LiveModel
from rtamt.networks.forward import LiveNetwork, StreamState, forward, half_hop_state, initial_state
from rtamt.networks.layers import Params
from rtamt.networks.outputs import FrameOutputs

SETTLING_HOPS = 16  # a network runs on these before its outputs are used


class FrameSource(Protocol):
    """Training replays stored outputs through this, and tests script them."""

    def hop(self, samples: np.ndarray) -> FrameOutputs: ...

    def half_hop(self, samples: np.ndarray) -> FrameOutputs:
        """The outputs half way through the next hop, whose own outputs stay as they would have been."""

    def follow(self, other: Self) -> None:
        """Get ready to take over the stream from ``other``. A second call does only what is new since the first."""

    def spectrum_db(self) -> np.ndarray: ...


class _Packed(NamedTuple):
    """A ``StreamState`` with one flat array for each part, since a call pays for each array that goes in or out."""

    front_end: Any
    network: Any


def _packed(state: StreamState) -> _Packed:
    return _Packed(*(jnp.concatenate(jax.tree.leaves(part), axis=None) for part in state))


def _shaped_like(blank: Any, flat: Any) -> Any:
    leaves, tree = jax.tree.flatten(blank)
    spans = itertools.pairwise(itertools.accumulate((leaf.size for leaf in leaves), initial=0))
    parts = [flat[slice(*span)].reshape(leaf.shape) for leaf, span in zip(leaves, spans, strict=True)]
    return jax.tree.unflatten(tree, parts)


def _unpacked(settings: LiveNetwork, bank: FilterBank, state: _Packed) -> StreamState:
    return StreamState(*map(_shaped_like, initial_state(settings, bank, 1), state))


@functools.partial(jax.jit, static_argnums=0)
def _step(
    settings: LiveNetwork, params: Params, bank: FilterBank, state: _Packed, hop: jax.Array
) -> tuple[_Packed, jax.Array]:
    after, output = forward(settings, params, bank, _unpacked(settings, bank, state), hop[None, None])
    return _packed(after), jnp.stack(output[0])[:, 0, 0]


@functools.partial(jax.jit, static_argnums=0)
def _midway(settings: LiveNetwork, bank: FilterBank, before: _Packed, after: _Packed, samples: jax.Array) -> Any:
    """The front end's state for a half hop."""
    states = _unpacked(settings, bank, before), _unpacked(settings, bank, after)
    return _packed(half_hop_state(*states, bank, samples[None])).front_end


class _PastHop(NamedTuple):
    number: int
    before: _Packed
    samples: np.ndarray


class NetworkFrames:
    """All that any response needs is compiled when the constructor returns."""

    def __init__(self, model: LiveModel, sample_rate: float, tuning_hz: float) -> None:
        self._model, self._params = model, jax.device_put(model.params)
        self._bank, self._half_bank = design_live_banks(model.front_end, sample_rate, tuning_hz)
        self._blank = initial_state(model.network, self._bank, 1)
        self._state = _Packed(*(zeros(sum(leaf.size for leaf in jax.tree.leaves(part))) for part in self._blank))
        self._recent: deque[_PastHop] = deque(maxlen=SETTLING_HOPS)
        self._hops = -SETTLING_HOPS
        for _ in range(SETTLING_HOPS):
            self.hop(zeros(model.front_end.hop_samples(sample_rate)))
        self.half_hop(zeros(model.front_end.half_hop().hop_samples(sample_rate)))

    def hop(self, samples: np.ndarray) -> FrameOutputs:
        self._hops += 1
        self._recent.append(_PastHop(self._hops, self._state, samples))
        self._state, outputs = _step(self._model.network, self._params, self._bank, self._state, samples)
        return FrameOutputs(*np.asarray(outputs))

    def half_hop(self, samples: np.ndarray) -> FrameOutputs:
        last = self._recent[-1]
        front_end = _midway(
            self._model.network, self._half_bank, last.before, self._state, last.samples[: len(samples)]
        )
        midway = self._state._replace(front_end=front_end)
        newest = np.concatenate([last.samples[len(samples) :], samples])
        return FrameOutputs(*np.asarray(_step(self._model.network, self._params, self._bank, midway, newest)[1]))

    def follow(self, other: Self) -> None:
        """The same network takes over the state. Another runs on the last few hops, to build its own."""
        if other._model is self._model:
            self._state, self._recent, self._hops = other._state, other._recent.copy(), other._hops
            return
        for past in other._recent.copy():
            if past.number > self._hops:
                self._hops, self._state = past.number - 1, self._state._replace(front_end=past.before.front_end)
                self.hop(past.samples)

    def spectrum_db(self) -> np.ndarray:
        front_end = _shaped_like(self._blank.front_end, np.asarray(self._state.front_end))
        return 10 * np.log10(4 * front_end.averages.power[0] + 1e-15)
