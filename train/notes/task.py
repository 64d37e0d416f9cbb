"""How rtamt's own networks learn: from an endless source of clips."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import PartitionSpec

from rtamt.frontend.cqt import design_bank
from rtamt.models.weights import Model, save_model
from rtamt.networks.layers import Params
from rtamt.notes import KEYS
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.loop.trainer import BATCH_AXIS, TrainConfig
from train.notes import objective
from train.notes.batches import Batch, Targets, draw_batch
from train.notes.validation import validate

_FEW_KEYS = 28
_ALL_KEYS_SHARE = 0.02  # of the steps, at the end: each key then hears from all its neighbours, as it will live


class NoteTask:
    def __init__(self, model: Model, source: ClipSource, held_out: list[Clip], *, all_keys: bool = False) -> None:
        self._all_keys_share = 1 if all_keys else _ALL_KEYS_SHARE
        self._model, self._source, self._held_out = model, source, held_out
        self._bank = jax.device_get(design_bank(model.front_end, SAMPLE_RATE))
        self.first_params = model.params
        self.optimiser = objective.optimiser()
        parts = asdict(model.network, dict_factory=lambda sizes: {name: size for name, size in sizes if size})
        self.identity: dict[str, Any] = {"network": parts, "--all-keys": all_keys or None}
        first, second = PartitionSpec(BATCH_AXIS), PartitionSpec(None, BATCH_AXIS)
        self.batch_axes = Batch(second, first, first, Targets(*[second] * len(Targets._fields)))  # type: ignore

    def draw(self, rng: np.random.Generator, config: TrainConfig, step: int) -> Batch:
        keys = KEYS if step >= (1 - self._all_keys_share) * config.steps else _FEW_KEYS
        return draw_batch(rng, self._source, self._model.front_end, config.clips, config.frames, keys)

    def loss(self, params: Params, batch: Batch) -> jax.Array:
        return objective.loss(params, self._model.network, self._bank, batch)

    def validate(self, params: Params) -> dict[str, float]:
        return validate(replace(self._model, params=params), self._bank, self._held_out)

    def save(self, params: Params, training: dict[str, Any], path: Path) -> None:
        save_model(replace(self._model, params=params, training=training), path)
