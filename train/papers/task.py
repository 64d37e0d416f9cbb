"""How a preset learns: from random examples out of a fixed set of frames."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import PartitionSpec

from rtamt.networks.layers import Params
from train.loop.config import TrainConfig
from train.loop.trainer import BATCH_AXIS, HELD_OUT_LOSS
from train.papers.classifier import Classifier, Examples, logits
from train.papers.frames import Frames, frame_scores

_FULL_RATE_INPUTS = 256


def _slow_the_wide_layers(updates: Params, _params: Params) -> Params:
    """Adam moves a unit by the sum of its inputs' steps, which would saturate the CNN's 9,800-input sigmoids."""
    return jax.tree.map(lambda step: step * min(1, _FULL_RATE_INPUTS / math.prod(step.shape[:-1])), updates)


class FrameTask:
    def __init__(self, classifier: Classifier, training: Frames, stopping: Frames, validation_frames: int) -> None:
        self._classifier, self._preset, self._training = classifier, classifier.preset, training
        self.first_params = classifier.params
        self.optimiser = optax.chain(optax.adam(1.0), optax.stateless(_slow_the_wide_layers))
        self.identity: dict[str, Any] = {"preset": classifier.name, "number of frames": len(training.piece)}
        self.batch_axes = PartitionSpec(BATCH_AXIS)
        size = math.ceil(validation_frames / self._preset.run / self._preset.batch), self._preset.batch
        starts = np.random.default_rng(0).integers(len(stopping.piece), size=size)
        self._validation = [classifier.examples(stopping, some) for some in starts]

    def draw(self, rng: np.random.Generator, config: TrainConfig, step: int) -> tuple[Examples, np.ndarray]:
        """Examples, and seeds for their dropout."""
        starts = rng.integers(len(self._training.piece), size=config.clips)
        return self._classifier.examples(self._training, starts), rng.integers(2**31, size=config.clips, dtype=np.int32)

    def loss(self, params: Params, batch: tuple[Examples, np.ndarray]) -> jax.Array:
        examples, seeds = batch
        rngs = {"dropout": jax.random.key(seeds[0])}
        return self._error(self._preset.network.apply({"params": params}, examples.inputs, True, rngs=rngs), examples)

    def _error(self, output: Any, examples: Examples) -> jax.Array:
        if self._preset.squared_error:
            errors = jnp.square(jax.nn.sigmoid(output) - examples.roll)
        else:
            errors = optax.sigmoid_binary_cross_entropy(output, examples.roll)
        return (errors.mean(axis=-1) * examples.weight).mean()

    def validate(self, params: Params) -> dict[str, float]:
        params = jax.device_put(params)
        output = np.concatenate([logits(self._preset.network, params, some.inputs) for some in self._validation])
        examples = jax.tree.map(lambda *parts: np.concatenate(parts), *self._validation)
        inside = examples.weight > 0
        scores = frame_scores(examples.roll[inside], output[inside] > 0)
        return {HELD_OUT_LOSS: float(self._error(output, examples)), **scores}

    def save(self, params: Params, training: dict[str, Any], path: Path) -> None:
        replace(self._classifier, params=params).save(training, path)
