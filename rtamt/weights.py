"""The weights file: a NumPy ``.npz`` with no pickle, and a JSON header that holds its settings."""

import io
import json
import os
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from rtamt import network
from rtamt.cqt import CqtSettings
from rtamt.decoder import DecoderSettings
from rtamt.errors import RtamtError
from rtamt.files import write_atomically

FORMAT_VERSION = 1
_SHIPPED = Path(__file__).parent / "models"


@dataclass(frozen=True)
class Model:
    """Everything needed to turn audio into notes."""

    front_end: CqtSettings
    network: network.LstmSettings
    decoder: DecoderSettings
    params: dict[str, Any]
    training: dict[str, Any] = field(default_factory=dict)  # how it was made; never read back


def save_model(model: Model, path: Path) -> None:
    header = {
        "version": FORMAT_VERSION,
        "architecture": "lstm",
        "front_end": asdict(model.front_end),
        "network": asdict(model.network),
        "decoder": asdict(model.decoder),
        "training": model.training,
    }
    buffer = io.BytesIO()
    np.savez(buffer, header=np.array(json.dumps(header)), **flatten_dict(model.params, sep="/"))
    write_atomically(path, buffer.getvalue())


def load_model(name: str | os.PathLike[str]) -> Model:
    """A shipped model by its name, or a weights file by its path."""
    shipped = {path.stem: path for path in _SHIPPED.glob("*.npz")}
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise RtamtError(f"no model '{name}': give {' or '.join(sorted(shipped))}, or the path of a weights file")
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")))
        if header["version"] > FORMAT_VERSION or header["architecture"] != "lstm":
            raise RtamtError(f"{path} was written by a newer rtamt: upgrade to use it")
        shape = {key: tuple(value) if isinstance(value, list) else value for key, value in header["network"].items()}
        model = Model(
            CqtSettings(**header["front_end"]),
            network.LstmSettings(**shape),
            DecoderSettings(**header["decoder"]),
            unflatten_dict(arrays, sep="/"),
            header["training"],
        )
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise RtamtError(f"{path} is not an rtamt weights file, or is damaged") from error
    expected = jax.eval_shape(lambda: network.initial_params(model.network, model.front_end.semitones, 0))
    fits = jax.tree.map(np.shape, expected) == jax.tree.map(np.shape, model.params)
    if not fits or not all(np.isfinite(array).all() for array in arrays.values()):
        raise RtamtError(f"{path} is damaged: its weights are not finite, or do not fit its settings")
    return model
