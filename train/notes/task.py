"""How rtamt's own networks learn: along an endless source of streams."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rtamt.frontend.cqt import design_bank
from rtamt.models.weights import Model, save_model
from rtamt.networks.forward import StreamState
from rtamt.networks.layers import Params
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.loop.config import TrainConfig
from train.notes import objective
from train.notes.batches import BATCH_AXES, Batch, WindowDrawer
from train.notes.validation import validate


class NoteTask:
    def __init__(
        self, model: Model, source: ClipSource, held_out: list[Clip], keys: int, forward_weight: float = 1
    ) -> None:
        self._model, self._held_out, self._forward_weight = model, held_out, forward_weight
        self._bank = jax.device_get(design_bank(model.front_end, SAMPLE_RATE))
        self.draw_windows: Callable[[np.random.Generator, TrainConfig], list[Any]]
        self.draw_windows = WindowDrawer(source, model.front_end, keys, objective.keeps_every_state(model.network))
        self.first_params = {name: part for name, part in model.params.items() if name != "proposals"}
        self.optimiser = objective.optimiser()
        self.identity: dict[str, Any] = {"network": asdict(model.network), "front end": asdict(model.front_end)}
        self.identity["number of keys"] = keys
        self.batch_axes: Any = BATCH_AXES

    def initial_state(self, clips: int) -> StreamState:
        return objective.initial_state(self._model.network, self._bank, clips)

    def stream_loss(self, params: Params, state: StreamState, batch: Batch) -> tuple[jax.Array, StreamState]:
        return objective.loss(self._model.network, params, self._bank, state, batch, self._forward_weight)

    def validate(self, params: Params) -> dict[str, float]:
        return validate(replace(self._model, params=self._model.params | params), self._held_out)

    def save(self, params: Params, training: dict[str, Any], path: Path) -> None:
        save_model(replace(self._model, params=self._model.params | params, training=training), path)
