"""Where the engine's frames come from: a network that runs on the stream, one compiled step a hop."""

import functools
from collections import deque
from typing import NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from rtamt.frontend.cqt import FilterBank, design_bank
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


@functools.partial(jax.jit, static_argnums=0)
def _step(
    settings: LiveNetwork, params: Params, bank: FilterBank, state: StreamState, hop: jax.Array
) -> tuple[StreamState, jax.Array]:
    state, output = forward(settings, params, bank, state, hop[None, None])
    return state, jnp.stack(output[0])[:, 0, 0]


_half_hop_state = jax.jit(half_hop_state)


class _PastHop(NamedTuple):
    number: int
    before: StreamState
    samples: np.ndarray


class NetworkFrames:
    """All that any response needs is compiled when the constructor returns."""

    def __init__(self, model: LiveModel, sample_rate: float, tuning_hz: float) -> None:
        self._model, self._params = model, jax.device_put(model.params)
        self._bank = design_bank(model.front_end, sample_rate, tuning_hz)
        self._half_bank = design_bank(model.front_end.half_hop(), sample_rate, tuning_hz)
        self._state = initial_state(model.network, self._bank, 1)
        self._recent: deque[_PastHop] = deque(maxlen=SETTLING_HOPS)
        self._hops = -SETTLING_HOPS
        for _ in range(SETTLING_HOPS):
            self.hop(np.zeros(len(self._bank.drive), np.float32))
        self.half_hop(np.zeros(len(self._half_bank.drive), np.float32))

    def hop(self, samples: np.ndarray) -> FrameOutputs:
        self._hops += 1
        self._recent.append(_PastHop(self._hops, self._state, samples))
        self._state, outputs = _step(self._model.network, self._params, self._bank, self._state, samples)
        return FrameOutputs(*np.asarray(outputs))

    def half_hop(self, samples: np.ndarray) -> FrameOutputs:
        last = self._recent[-1]
        midway = _half_hop_state(last.before, self._state, self._half_bank, last.samples[None, : len(samples)])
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
        return 10 * np.log10(4 * np.asarray(self._state.front_end.averages.power)[0] + 1e-15)
