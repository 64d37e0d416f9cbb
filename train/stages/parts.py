"""The stages that each add a part to a trained bilstm, and leave the rest of it as it is."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from rtamt.errors import RtamtError
from rtamt.models.weights import FileModel, Model
from train.context.examples import examples
from train.context.tasks import PedalTask, RescoringTask
from train.data.clip import WithEdges
from train.loop.config import TrainConfig
from train.loop.trainer import Trainer
from train.notes.proposals import ProposalTask
from train.notes.validation import draw_clips
from train.stages.common import Call, Checked, digest, run_trainer
from train.stages.material import Material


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
        held_out = draw_clips(material.held_out, self.validation_clips)
        task = ProposalTask(_file_model(inputs[0]), self.width, self.seed, WithEdges(material.training), held_out)
        task.identity |= {"--init": digest(inputs[0]), **material.identity}
        config = TrainConfig(self.seed, self.steps, self.learning_rate, self.clips, 200, windows=3, interleave=4)
        return run_trainer(Trainer(task, config, folder), call, self.steps)


def _file_model(model: Model) -> FileModel:
    if not isinstance(model, FileModel):
        raise RtamtError(f"that kind of stage is for a bilstm, and its init is a {model.architecture}")
    return model


@dataclass(frozen=True)
class _InContext(Checked):
    """Stages with the same frame networks and ``recorded_share`` share their examples."""

    task: ClassVar[type[RescoringTask | PedalTask]]
    window_rows: ClassVar[int]
    init: str
    width: int = 48
    examples: int = 1000
    recorded_share: float = 0.4
    dropout: float = 0.1
    steps: int = 2000
    learning_rate: float = 0.005
    clips: int = 8
    seed: int = 0
    validation_clips: int = 120

    @property
    def inputs(self) -> list[str]:
        return [self.init]

    def smoke(self) -> Self:
        return replace(self, examples=2, steps=2, clips=2, validation_clips=1)

    def run(self, inputs: list[Model], material: Material, folder: Path, call: Call) -> bool:
        model, counts = _file_model(inputs[0]), (self.examples, self.validation_clips)
        parts = (examples(model, material, part, self.recorded_share, count) for part, count in enumerate(counts))
        task = self.task(model, self.width, self.dropout, self.seed, *parts)
        task.identity |= {
            "--init": digest(model),
            "examples": [self.examples, self.recorded_share],
            **material.identity,
        }
        config = TrainConfig(self.seed, self.steps, self.learning_rate, self.clips, self.window_rows)
        return run_trainer(Trainer(task, config, folder), call, self.steps)


class Rescoring(_InContext):
    task, window_rows = RescoringTask, 192


class Pedal(_InContext):
    task, window_rows = PedalTask, 256
