"""Weights that were released, named as ``COMMIT:MODEL``. They come from git's history, or from a pack's copy."""

import re
import subprocess
from pathlib import Path

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES

FOLDER = "released"
_NAME = re.compile(rf"([0-9a-f]{{7,40}}):({'|'.join(ARCHITECTURES)})")
_CHECKOUT = Path(__file__).parents[2]


def is_released(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def released_weights(name: str, data: Path, cache: Path) -> Path:
    commit, model = name.split(":")
    for folder in (data, cache):
        if (path := folder / FOLDER / f"{commit}-{model}.npz").is_file():
            return path
    shown = subprocess.run(["git", "show", f"{commit}:rtamt/models/{model}.npz"], cwd=_CHECKOUT, capture_output=True)
    if shown.returncode:
        raise RtamtError(f"this checkout's history has no {model} at {commit}: fetch it with `git fetch --unshallow`")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, shown.stdout)
    return path
