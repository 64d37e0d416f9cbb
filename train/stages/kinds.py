"""The kinds of stage. Each makes one weights file from those that it names."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtamt.errors import RtamtError
from rtamt.models.weights import FileModel, LiveModel, Model, save_model
from rtamt.notes import KEYS
from rtamt.options import RESPONSES, require_range
from train.data.clip import WithEdges
from train.loop.config import TrainConfig
from train.loop.trainer import WEIGHTS, Trainer
from train.notes.proposals import ProposalTask
from train.notes.start import converted, first_model, mean_params, with_every_part
from train.notes.task import NoteTask
from train.notes.thresholds import calibrated
from train.notes.validation import draw_clips
from train.stages.common import Call, Checked, digest, run_trainer
from train.stages.material import Material

_SAMPLED_KEYS = 32


@dataclass(frozen=True)
class Train(Checked):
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
    keys: int | None = None
    interleave: int = 4
    repeats: int = 0
    recorded_share: float | None = None
    duet_share: float = 0
    disturbance: float = 1
    held_bass_share: float = 0
    forward_weight: float = 1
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
        rendering = {"disturbance": self.disturbance, "held_bass_share": self.held_bass_share}
        source = material.source(0, self.recorded_share, self.duet_share, **rendering)
        keys = self.keys or (KEYS if isinstance(model, FileModel) else _SAMPLED_KEYS)
        task = NoteTask(model, WithEdges(source), held_out, keys, self.forward_weight)
        task.identity["mix"] = [self.recorded_share, self.duet_share, *rendering.values(), self.forward_weight]
        task.identity |= {"--init": [digest(each) for each in inputs], **material.identity}
        return Trainer(task, self.config(model), folder)

    def run(self, inputs: list[Model], material: Material, folder: Path, call: Call) -> bool:
        return run_trainer(self.trainer(inputs, material, folder), call, self.validate_every)


@dataclass(frozen=True)
class Proposals(Checked):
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
        if not isinstance(model := inputs[0], FileModel):
            raise RtamtError(f"proposals are for a bilstm, and {self.init} is a {model.architecture}")
        held_out = draw_clips(material.held_out, self.validation_clips)
        task = ProposalTask(model, self.width, self.seed, WithEdges(material.training), held_out)
        task.identity |= {"--init": digest(model), **material.identity}
        config = TrainConfig(self.seed, self.steps, self.learning_rate, self.clips, 200, windows=3, interleave=4)
        return run_trainer(Trainer(task, config, folder), call, self.steps)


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
class Calibrate(Checked):
    """Thresholds, chosen on held-out rendered audio. ``model`` may take the lstm out of a bilstm first."""

    init: str
    model: str | None = None
    delays_ms: dict[str, float] = field(default_factory=dict)
    half_hops: list[str] | None = None
    disturbance: float = 1
    validation_clips: int = 60
    most_tries: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        for response in (*self.delays_ms, *(self.half_hops or ())):
            if response not in RESPONSES:
                raise RtamtError(f"there is no response '{response}': there are {', '.join(RESPONSES)}")
        for delay_ms in self.delays_ms.values():
            require_range("a delay in ms", delay_ms, 0, 250)

    @property
    def inputs(self) -> list[str]:
        return [self.init]

    def smoke(self) -> "Calibrate":
        return replace(self, validation_clips=2, most_tries=3)

    def run(self, inputs: list[Model], material: Material, folder: Path, _call: Call) -> bool:
        assert material.renderers, "a recipe always has a data folder"
        clips = draw_clips(replace(material.renderers[1], disturbance=self.disturbance).render, self.validation_clips)
        model = converted(inputs[0], self.model, 0)
        if self.half_hops is not None and isinstance(model, LiveModel):
            model = replace(model, decoder=replace(model.decoder, half_hops=tuple(self.half_hops)))
        save_model(calibrated(model, clips, self.delays_ms, self.most_tries), folder / WEIGHTS)
        return True


Stage = Train | Proposals | Average | Calibrate
KINDS: dict[str, Callable[..., Stage]] = {
    "train": Train,
    "proposals": Proposals,
    "average": Average,
    "calibrate": Calibrate,
}
