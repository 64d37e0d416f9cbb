"""What the loop needs of a network and its data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np
import optax

from rtamt.networks.layers import Params
from train.loop.config import TrainConfig


class _Network(Protocol):
    first_params: Params
    optimiser: optax.GradientTransformation  # at a rate of 1
    identity: dict[str, Any]  # as JSON: what a resumed run must share, beside its config
    batch_axes: Any  # for each part of a batch, a PartitionSpec that names BATCH_AXIS

    def validate(self, params: Params) -> dict[str, float]: ...
    def save(self, params: Params, training: dict[str, Any], path: Path) -> None: ...


class Task(_Network, Protocol):
    """Each batch stands alone."""

    def draw(self, rng: np.random.Generator, config: TrainConfig, step: int) -> Any: ...
    def loss(self, params: Params, batch: Any) -> jax.Array: ...


@runtime_checkable
class StreamTask(_Network, Protocol):
    """Truncated backpropagation through time: each batch goes on from the state that the one before it left."""

    draw_windows: Callable[[np.random.Generator, TrainConfig], list[Any]]  # it is pickled, for the renderers

    def initial_state(self, clips: int) -> Any:
        """Each array's first axis is the clips."""

    def stream_loss(self, params: Params, state: Any, batch: Any) -> tuple[jax.Array, Any]: ...
