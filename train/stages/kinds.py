"""The three kinds of stage. Each makes one weights file from those that it names."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax

from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, FileModel, Model, save_model
from rtamt.notes import KEYS
from rtamt.options import RESPONSES, require_range
from train.data.clip import WithEdges
from train.loop import cpu
from train.loop.config import TrainConfig
from train.loop.trainer import WEIGHTS, Trainer
from train.notes.proposals import ProposalTask
from train.notes.start import converted, first_model, mean_params, with_every_part
from train.notes.task import NoteTask
from train.notes.thresholds import calibrated
from train.notes.validation import draw_clips
from train.stages.material import Material

LIMITS: dict[str, tuple[float, float]] = {
    "steps": (1, 10**9),
    "minutes": (0, math.inf),
    "learning_rate": (0, 1),
    "clips": (1, 1024),
    "frames": (20, 3000),
    "stream_seconds": (0.2, 120),
    "keys": (8, KEYS),
    "interleave": (1, 64),
    "repeats": (0, 100),
    "widen": (1, 8),
    "width": (8, 1024),
    "seed": (0, 2**31 - 1),
    "validate_every": (1, 10**9),
    "validation_clips": (1, 10**4),
    "most_tries": (1, 10**4),
}
_FRACTIONAL = ("minutes", "learning_rate", "stream_seconds", "widen")


class Call(NamedTuple):
    """How this call of the command goes about its stages. None of it changes their weights."""

    deadline: float = math.inf  # on ``clock``
    checkpoint_s: float = 30
    renderers: int | None = None
    clock: Callable[[], float] = time.monotonic


def digest(model: Model) -> str:
    content = b"".join(array.tobytes() for array in jax.tree.leaves(model.params)) + repr(model.decoder).encode()
    return hashlib.sha256(content).hexdigest()[:12]


def _train(trainer: Trainer, call: Call, validate_every: int) -> bool:
    """Whether it is finished."""
    if not trainer.finished:
        verb = "Resuming" if trainer.step else "Starting"
        print(f"{verb} at step {trainer.step}, on {trainer.mesh.size} device(s).")
        trainer.run(
            budget_s=call.deadline - call.clock(),
            checkpoint_s=call.checkpoint_s,
            validate_every=validate_every,
            renderers=cpu.spare_cores() if call.renderers is None else call.renderers,
            clock=call.clock,
        )
    state = "Finished" if trainer.finished else "Out of time (the same command goes on)"
    print(f"{state} at step {trainer.step}. The weights, for rtamt's --model, are {trainer.weights}")
    return trainer.finished


class _Checked:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in LIMITS and value is not None:
                require_range(name, value, *LIMITS[name], whole=name not in _FRACTIONAL)
        if vars(self).get("model") not in (None, *ARCHITECTURES):
            raise RtamtError(f"model must be one of {', '.join(ARCHITECTURES)}")


@dataclass(frozen=True)
class Train(_Checked):
    """docs/training.md describes each field."""

    init: str | None = None
    model: str | None = None
    network: dict[str, Any] = field(default_factory=dict)
    widen: float | None = None
    steps: int | None = None
    minutes: float | None = None
    learning_rate: float | None = None
    clips: int = 8
    frames: int | None = None
    stream_seconds: float = 12
    keys: int = 32
    interleave: int = 4
    repeats: int = 0
    seed: int = 0
    validate_every: int = 1000
    validation_clips: int = 40

    @property
    def inputs(self) -> list[str]:
        return [self.init] if self.init else []

    def smoke(self) -> "Train":
        small: dict[str, Any] = {"steps": 4, "minutes": None, "clips": 2, "frames": 40, "stream_seconds": 0.8}
        return replace(self, **small, interleave=1, validation_clips=1)

    def config(self, model: Model) -> TrainConfig:
        """A backward pass learns only within a window, so a bilstm's are longer."""
        frames = self.frames or (200 if isinstance(model, FileModel) else 50)
        windows = max(1, round(self.stream_seconds / model.front_end.hop_s / frames))
        rate = (0.002 if self.init else 0.01) if self.learning_rate is None else self.learning_rate
        steps = self.steps or (10**9 if self.minutes else 3000)
        return TrainConfig(
            self.seed, steps, rate, self.clips, frames, None, self.repeats, windows, self.interleave, self.minutes
        )

    def trainer(self, inputs: list[Model], material: Material, folder: Path) -> Trainer:
        model = first_model(self.model, inputs[0] if inputs else None, self.seed, self.network, self.widen)
        held_out = draw_clips(material.held_out, self.validation_clips)
        task = NoteTask(model, WithEdges(material.training), held_out, self.keys)
        task.identity |= {"--init": [digest(each) for each in inputs], **material.identity}
        return Trainer(task, self.config(model), folder)

    def run(self, inputs: list[Model], material: Material, folder: Path, call: Call) -> bool:
        return _train(self.trainer(inputs, material, folder), call, self.validate_every)


@dataclass(frozen=True)
class Proposals(_Checked):
    """Gives a bilstm the light pass that chooses its keys."""

    init: str
    width: int = 48
    steps: int = 3000
    learning_rate: float = 0.01
    clips: int = 4
    seed: int = 0
    validation_clips: int = 40

    @property
    def inputs(self) -> list[str]:
        return [self.init]

    def smoke(self) -> "Proposals":
        return replace(self, steps=2, clips=2, validation_clips=1)

    def run(self, inputs: list[Model], material: Material, folder: Path, call: Call) -> bool:
        held_out = draw_clips(material.held_out, self.validation_clips)
        task = ProposalTask(_file_model(inputs[0]), self.width, self.seed, WithEdges(material.training), held_out)
        task.identity |= {"--init": digest(inputs[0]), **material.identity}
        config = TrainConfig(self.seed, self.steps, self.learning_rate, self.clips, 200, windows=3, interleave=4)
        return _train(Trainer(task, config, folder), call, self.steps)


def _file_model(model: Model) -> FileModel:
    if not isinstance(model, FileModel):
        raise RtamtError(f"that kind of stage is for a bilstm, and its init is a {model.architecture}")
    return model


@dataclass(frozen=True)
class Average:
    """A weighted mean of networks that grew from one start. It has the first one's thresholds."""

    shares: dict[str, float]

    def __post_init__(self) -> None:
        for share in self.shares.values():
            require_range("a share", share, 1e-3, 1e3)

    @property
    def inputs(self) -> list[str]:
        return list(self.shares)

    def smoke(self) -> "Average":
        return self

    def run(self, inputs: list[Model], _material: Material, folder: Path, _call: Call) -> bool:
        if any(inputs[0].network not in (each.network, with_every_part(each.network)) for each in inputs):
            raise RtamtError(f"only networks of one shape have a mean, and these differ: {', '.join(self.shares)}")
        save_model(replace(inputs[0], params=mean_params(inputs, list(self.shares.values()))), folder / WEIGHTS)
        return True


@dataclass(frozen=True)
class Calibrate(_Checked):
    """Thresholds, chosen on held-out rendered audio. ``model`` may take the lstm out of a bilstm first."""

    init: str
    model: str | None = None
    delays_ms: dict[str, float] = field(default_factory=dict)
    validation_clips: int = 60
    most_tries: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        for response, delay_ms in self.delays_ms.items():
            if response not in RESPONSES:
                raise RtamtError(f"there is no response '{response}': there are {', '.join(RESPONSES)}")
            require_range("a delay in ms", delay_ms, 0, 250)

    @property
    def inputs(self) -> list[str]:
        return [self.init]

    def smoke(self) -> "Calibrate":
        return replace(self, validation_clips=2, most_tries=3)

    def run(self, inputs: list[Model], material: Material, folder: Path, _call: Call) -> bool:
        assert material.renderers, "a recipe always has a data folder"
        clips = draw_clips(material.renderers[1].render, self.validation_clips)
        model = calibrated(converted(inputs[0], self.model, 0), clips, self.delays_ms, self.most_tries)
        save_model(model, folder / WEIGHTS)
        return True


Stage = Train | Proposals | Average | Calibrate
KINDS: dict[str, Callable[..., Stage]] = {
    "train": Train,
    "proposals": Proposals,
    "average": Average,
    "calibrate": Calibrate,
}
