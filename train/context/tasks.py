"""How the two learn: from windows of their input rows, with all the clips end to end."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec
from optax import huber_loss
from optax import sigmoid_binary_cross_entropy as cross_entropy

from rtamt import metrics
from rtamt.decoding import context
from rtamt.decoding.velocity import VelocityBlend
from rtamt.models.weights import FileModel, save_model
from rtamt.networks import layers, rescoring
from rtamt.networks.file_pedal import FilePedal
from rtamt.networks.layers import Params
from rtamt.networks.proposals import STEP_FRAMES
from rtamt.notes import LOWEST_PITCH, NOTE
from train.context.examples import CLIP_S, Example
from train.loop.config import TrainConfig
from train.loop.trainer import BATCH_AXIS
from train.notes import objective

_EDGE_S = 0.25  # a strike at a clip's edge cannot be heard whole
_RAREST = 0.08
_GAP_S = 5  # between clips, so that no message crosses


class _RowTask:
    part: str
    first_feature = 0
    module: Callable[[int], nn.Module]
    decoding: ClassVar[dict[str, Any]]  # changes to the decoder, whose own corrections the network replaces

    def __init__(
        self,
        model: FileModel,
        width: int,
        dropout: float,
        seed: int,
        training: Iterable[Example],
        held_out: Iterable[Example],
    ) -> None:
        part: dict[str, Any] = {f"{self.part}_width": width}
        self._model = replace(
            model, network=replace(model.network, **part), decoder=replace(model.decoder, **self.decoding)
        )
        self._network, self._dropout = self.module(width), dropout
        self._training, self._held_out = self._joined(training), self._joined(held_out)
        self.first_params = layers.first_params(self._network, seed, self._training[0][None, :1].astype("f4"))
        self.optimiser = objective.optimiser()
        self.identity: dict[str, Any] = {"width": width, "dropout": dropout}
        self.batch_axes: Any = PartitionSpec(BATCH_AXIS)

    def _joined(self, examples: Iterable[Example]) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and their targets."""
        raise NotImplementedError

    def _losses(self, outputs: Any, targets: Any) -> dict[str, jax.Array]:
        raise NotImplementedError

    def _windows(self, data: tuple[np.ndarray, np.ndarray], starts: np.ndarray, size: int) -> Any:
        places = (starts[:, None] + np.arange(size)) % len(data[0])
        return data[0][places].astype("f4"), data[1][places]

    def draw(self, rng: np.random.Generator, config: TrainConfig, step: int) -> Any:
        rows, targets = self._windows(
            self._training, rng.integers(len(self._training[0]), size=config.clips), config.frames
        )
        features = rows[..., self.first_feature :]
        features *= (rng.random(features.shape, "f4") > self._dropout) / np.float32(1 - self._dropout)
        return rows, targets

    def loss(self, params: Params, batch: Any) -> jax.Array:
        return jnp.array([*self._losses(self._network.apply({"params": params}, batch[0]), batch[1]).values()]).sum()

    def validate(self, params: Params) -> dict[str, float]:
        rows, targets = self._windows(self._held_out, np.arange(0, len(self._held_out[0]), 500), 500)
        outputs = jax.lax.map(lambda window: self._network.apply({"params": params}, window[None])[0], rows)
        return {name: float(loss) for name, loss in self._losses(outputs, targets).items()}

    def save(self, params: Params, training: dict[str, Any], path: Path) -> None:
        save_model(replace(self._model, params=self._model.params | {self.part: params}, training=training), path)


class RescoringTask(_RowTask):
    """Targets are whether a candidate counts, whether it is a note, its velocity or 0, and its clip's number."""

    part, first_feature, module = "rescoring", rescoring.VELOCITY + 1, rescoring.Rescorer
    decoding: ClassVar = {
        "blend": VelocityBlend(tone_share=1, phrase_share=0, per_key=0, contrast=1),
        "strike_threshold": 0.0,
    }

    def _joined(self, examples: Iterable[Example]) -> tuple[np.ndarray, np.ndarray]:
        rows, targets = [], []
        for number, (evidence, truth, _) in enumerate(each for each in examples if len(each.evidence.candidates)):
            time_s, found = evidence.candidates["time_s"], np.zeros(len(evidence.candidates), NOTE)
            found["onset_s"], found["pitch"] = time_s, evidence.candidates["key"] + LOWEST_PITCH
            notes = truth.notes[truth.notes["onset_s"] >= 0]
            true, matched = metrics.match_onsets(notes, found).T
            target = np.zeros((len(time_s), 4), "f4")
            target[:, 0], target[:, 3] = (time_s > _EDGE_S) & (time_s < CLIP_S - _EDGE_S), number
            target[matched, 1], target[matched, 2] = 1, notes["velocity"][true]
            rows.append(context.candidate_rows(evidence).astype("f4"))
            rows[-1][:, rescoring.TIME] += number % 32 * (CLIP_S + _GAP_S)
            targets.append(target)
        return np.concatenate(rows), np.concatenate(targets)

    def _losses(self, outputs: Any, targets: Any) -> dict[str, jax.Array]:
        """A microphone hides how hard a whole clip is played far better than how its notes differ."""
        counted, struck, velocity, clip = jnp.unstack(targets, axis=-1)
        error, known = outputs[..., 1] - velocity, counted * (velocity > 0)
        together = (clip[:, :, None] == clip[:, None]) * known[:, None]
        shared = (together * error[:, None]).sum(axis=-1) / together.sum(axis=-1).clip(min=1)
        force = huber_loss((error - shared) / 3) + 0.2 * huber_loss(shared / 3)
        return {
            "strike_loss": (counted * cross_entropy(outputs[..., 0], struck)).mean(),
            "velocity_loss": 0.15 * (known * force).mean(),
        }


class PedalTask(_RowTask):
    """Targets are the share of a step for which the pedal is down, and a weight.

    A brief lift in a pedalled piece, or a brief press in a dry one, counts for more than its length.
    """

    part, module = "pedal", FilePedal
    decoding: ClassVar = {"pedal_bias_share": 0.0}

    def _joined(self, examples: Iterable[Example]) -> tuple[np.ndarray, np.ndarray]:
        rows, targets = [], []
        for evidence, truth, _ in (each for each in examples if each.pedal_known):
            times_s = (0.5 + np.arange(len(evidence.pedal_logit))) * evidence.hop_s
            down = truth.pedal_down(times_s) & (times_s < CLIP_S)
            rows.append(context.pedal_rows(evidence))
            by_step = down.reshape(-1, STEP_FRAMES).mean(axis=1)
            usual = down.mean().clip(_RAREST, 1 - _RAREST) if down.any() else 0.5
            weight = (by_step / usual + (1 - by_step) / (1 - usual)) / 2
            targets.append(np.c_[by_step, weight].astype("f4"))
        return np.concatenate(rows), np.concatenate(targets)

    def _losses(self, outputs: Any, targets: Any) -> dict[str, jax.Array]:
        return {"pedal_loss": (targets[..., 1] * cross_entropy(outputs[..., 0], targets[..., 0])).mean()}
