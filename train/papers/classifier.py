"""A preset's network with its weights: what it is shown, what it answers, and its file."""

import functools
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from rtamt.atomic import write_atomically
from rtamt.networks.layers import Params
from train.papers.frames import Frames
from train.papers.presets import PRESETS, Preset

_FRAMES_AT_ONCE = 256


class Examples(NamedTuple):
    inputs: np.ndarray  # (examples, run + 2 * context, bins)
    roll: np.ndarray  # (examples, run, keys)
    weight: np.ndarray  # (examples, run): 0 past the end of the piece


@functools.partial(jax.jit, static_argnums=0)
def logits(network: nn.Module, params: Params, inputs: np.ndarray) -> Any:
    return network.apply({"params": params}, inputs, False)


@dataclass(frozen=True)
class Classifier:
    name: str
    params: Params
    mean: np.ndarray  # of the training features, and what divides them
    scale: np.ndarray

    @classmethod
    def untrained(cls, name: str, training: Frames, seed: int) -> "Classifier":
        preset = PRESETS[name]
        sample = training.features[:: 1 + len(training.features) // 50_000].astype(np.float32)
        scale = sample.std(axis=0) if preset.standardised else np.ptp(sample)
        blank = np.zeros((1, preset.run + 2 * preset.context, sample.shape[1]), np.float32)
        params = jax.jit(preset.network.init, static_argnums=2)(jax.random.key(seed), blank, False)["params"]
        return cls(name, params, sample.mean(axis=0), np.asarray(scale + 1e-6, np.float32))

    @property
    def preset(self) -> Preset:
        return PRESETS[self.name]

    def examples(self, frames: Frames, starts: np.ndarray) -> Examples:
        """The runs that begin at ``starts``, with zeros for what lies outside their piece."""
        context, run = self.preset.context, self.preset.run
        wanted = starts[:, None] + np.arange(-context, run + context)
        index = wanted.clip(0, len(frames.piece) - 1)
        inside = (index == wanted) & (frames.piece[index] == frames.piece[starts, None])
        inputs = (frames.features[index] - self.mean) * (inside[..., None] / self.scale)
        roll = frames.roll[index[:, context : context + run]]
        weight = inside[:, context : context + run] * (1 + self.preset.weight_per_note * roll.sum(axis=-1))
        return Examples(inputs, roll, weight.astype(np.float32))

    def predict(self, frames: Frames) -> np.ndarray:
        """The piano roll that the network hears."""
        into_piece = np.arange(len(frames.piece)) - np.searchsorted(frames.piece, frames.piece)
        starts = np.flatnonzero(into_piece % self.preset.run == 0)
        size, params, rolls = max(8, _FRAMES_AT_ONCE // self.preset.run), jax.device_put(self.params), []
        for some in np.split(starts, range(size, len(starts), size)):
            inputs, _, weight = self.examples(frames, np.resize(some, size))
            heard = np.asarray(logits(self.preset.network, params, inputs)) > 0
            rolls.append(heard[: len(some)][weight[: len(some)] > 0])
        return np.concatenate(rolls)

    def save(self, training: dict[str, Any], path: Path) -> None:
        buffer, header = io.BytesIO(), json.dumps({"preset": self.name, "training": training})
        np.savez(buffer, header=header, mean=self.mean, scale=self.scale, **flatten_dict(self.params, sep="/"))
        write_atomically(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        with np.load(path) as archive:
            arrays = dict(archive)
        name, mean, scale = json.loads(str(arrays.pop("header")))["preset"], arrays.pop("mean"), arrays.pop("scale")
        return cls(name, unflatten_dict(arrays, sep="/"), mean, scale)
