"""A recipe: a TOML file of the data's settings, the stages in order, and which of them ship."""

import json
import re
import tomllib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, Model, load_model, save_model
from rtamt.options import require_range
from train.loop.trainer import WEIGHTS, require_same
from train.stages.common import Call, digest
from train.stages.kinds import KINDS, Stage
from train.stages.material import Material
from train.stages.released import is_released, released_weights

_SYSTEM_SOUNDFONTS = Path("/usr/share/sounds/sf2")


def _table(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8-sig"))


@dataclass(frozen=True)
class DataSettings:
    """Paths are within the data folder."""

    hold_out: list[str] = field(default_factory=list)
    soundfonts: list[str] = field(default_factory=list)  # the system's, unless the folder's pianos have one so named
    recordings: str | None = None
    recorded_share: float = 0.0
    label_shift_s: float = 0.0

    def __post_init__(self) -> None:
        require_range("recorded_share", self.recorded_share, 0, 1)
        require_range("label_shift_s", self.label_shift_s, -1, 1)
        for names in (self.hold_out, self.soundfonts):
            if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
                raise RtamtError("hold_out and soundfonts are lists of names")

    def material(self, data: Path, cache: Path) -> Material:
        own = {path.stem for path in (data / "pianos").glob("*")}
        soundfonts = [_SYSTEM_SOUNDFONTS / name for name in self.soundfonts if Path(name).stem not in own]
        recordings = data / self.recordings if self.recordings else None
        return Material(cache, data, soundfonts, self.hold_out, recordings, self.recorded_share, self.label_shift_s)


@dataclass(frozen=True)
class Recipe:
    data: DataSettings
    stages: dict[str, Stage]
    ship: dict[str, str]  # each model's name, and its stage

    @classmethod
    def read(cls, path: Path) -> Self:
        """Every mistake that can be seen in the file is refused here, and not hours into the run."""
        place, stages = "", dict[str, Stage]()

        def require_earlier(names: list[str]) -> None:
            if unknown := [name for name in names if name not in stages and not is_released(name)]:
                raise RtamtError(f"'{unknown[0]}' is neither an earlier stage nor COMMIT:MODEL")

        try:
            content = _table(path)
            for name, settings in content.pop("stage", {}).items():
                place = f", stage {name}"
                if not re.fullmatch(r"[\w-]+", name) or (kind := settings.pop("kind", None)) not in KINDS:
                    raise RtamtError(f"it needs a plain name, and a kind: {', '.join(KINDS)}")
                require_earlier((stage := KINDS[kind](**settings)).inputs)
                stages[name] = stage
            place = ""
            if isinstance(data := content.pop("data", {}), str):
                data = _table(path.parent / data).get("data", {})
            recipe = cls(DataSettings(**data), stages, **content)
            require_earlier(list(recipe.ship.values()))
            if not recipe.ship or not set(recipe.ship) <= set(ARCHITECTURES):
                raise RtamtError(f"[ship] names a stage for any of {', '.join(ARCHITECTURES)}")
        except (RtamtError, ValueError, TypeError, AttributeError) as error:
            raise RtamtError(f"{path}{place}: {str(error).rpartition('__init__() ')[2]}") from error
        return recipe

    def smoke(self) -> Self:
        """Every stage, cut down to a few steps."""
        return replace(self, stages={name: stage.smoke() for name, stage in self.stages.items()})

    @property
    def released(self) -> set[str]:
        named = (*self.ship.values(), *(name for stage in self.stages.values() for name in stage.inputs))
        return set(filter(is_released, named))

    @property
    def batch_sizes(self) -> list[int]:
        return [stage.clips for stage in self.stages.values() if hasattr(stage, "clips")]

    def run(self, data: Path, out: Path, call: Call) -> None:
        """Each stage has a folder in ``out``. One that is finished is not run again."""
        cache = out.parent / "cache"
        (material := self.data.material(data, cache)).describe()
        paths = {name: released_weights(name, data, cache) for name in self.released}
        paths |= {name: out / name / WEIGHTS for name in self.stages}
        worked = False
        for name, stage in self.stages.items():
            inputs, done = [load_model(paths[each]) for each in stage.inputs], out / name / "finished.json"
            identity = asdict(stage) | material.identity | {"start": [digest(model) for model in inputs]}
            if done.exists():
                require_same(done.parent, json.loads(done.read_bytes()), identity)
                continue
            if worked and call.clock() >= call.deadline:
                return print("Out of time (the same command goes on).")
            print(f"Stage {name}", flush=True)
            done.parent.mkdir(parents=True, exist_ok=True)
            if not (worked := stage.run(inputs, material, done.parent, call)):
                return None
            write_atomically(done, json.dumps(identity).encode())
        for architecture, name in self.ship.items():
            self._save(load_model(paths[name]), architecture, out)
        return print(f"Finished. Ready to ship in {out}: {', '.join(f'{name}.npz' for name in self.ship)}")

    def _save(self, model: Model, architecture: str, out: Path) -> None:
        if model.architecture != architecture:
            raise RtamtError(
                f"{self.ship[architecture]} is a {model.architecture}, so it cannot ship as the {architecture}"
            )
        save_model(replace(model, training=asdict(self)), out / f"{architecture}.npz")
