"""The weights file: a NumPy ``.npz`` with no pickle, and a JSON header that holds its settings."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from rtamt.atomic import write_atomically
from rtamt.decoding.offline import FileDecoderSettings
from rtamt.decoding.online import DecoderSettings, OnsetThresholds
from rtamt.decoding.pedal import PedalSettings
from rtamt.errors import RtamtError
from rtamt.frontend.cqt import CqtSettings
from rtamt.networks import bilstm
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.cnn import CnnSettings
from rtamt.networks.forward import LiveNetwork
from rtamt.networks.layers import Params
from rtamt.networks.lstm import LstmSettings

FORMAT_VERSION = 4
_SETTINGS = ("front_end", "network", "decoder")
_SHIPPED = Path(__file__).parent


@dataclass(frozen=True)
class LiveModel:
    """Everything needed to turn a stream into notes. ``training`` says how it was made, and is never used."""

    params: Params
    front_end: CqtSettings = field(default_factory=CqtSettings)
    network: LiveNetwork = field(default_factory=LstmSettings)
    decoder: DecoderSettings = field(default_factory=DecoderSettings)
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def architecture(self) -> str:
        return "lstm" if isinstance(self.network, LstmSettings) else "cnn"

    def random_params(self, seed: int | None) -> Params:
        return self.network.initial_params(self.front_end.semitones, seed)


@dataclass(frozen=True)
class FileModel:
    """The same for a whole recording."""

    architecture: ClassVar[str] = "bilstm"
    params: Params
    front_end: CqtSettings = field(default_factory=CqtSettings)
    network: BilstmSettings = field(default_factory=BilstmSettings)
    decoder: FileDecoderSettings = field(default_factory=FileDecoderSettings)
    training: dict[str, Any] = field(default_factory=dict)

    def random_params(self, seed: int | None) -> Params:
        return bilstm.initial_params(self.network, self.front_end.semitones, seed)


Model = LiveModel | FileModel
# Each with its usual settings, and no weights. With no memory, the CNN is hastier, and less sure that a note goes on.
_CNN_DECODER = DecoderSettings(balanced=OnsetThresholds(3.6, 0.9), release_threshold=-1.0)
BLANK_CNN = LiveModel({}, network=CnnSettings(), decoder=_CNN_DECODER)
ARCHITECTURES: dict[str, Model] = {
    "lstm": LiveModel({}),
    "cnn": BLANK_CNN,
    "bilstm": FileModel({}),
}
LIVE_MODELS = tuple(name for name, model in ARCHITECTURES.items() if isinstance(model, LiveModel))


def _settings_like(default: Any, stored: dict[str, Any]) -> Any:
    """Settings of the class of ``default``, from their JSON."""
    values = {}
    for name, usual in vars(default).items():
        values[name] = _settings_like(usual, stored[name]) if is_dataclass(usual) else type(usual)(stored[name])
    return type(default)(**values)


def _migrate(header: dict[str, Any]) -> None:
    """Earlier versions had fewer parts. With these settings their weights give the notes that they always did."""
    network, decoder = header["network"].get("forward", header["network"]), header["decoder"]
    if header["version"] < 2:
        network.update(semitone_width=0, scene_units=0)
        decoder["pedal"] = asdict(PedalSettings())
    if header["version"] < 3:
        network.update(depth=1, second_chance=False, feedback=True)
        if header["architecture"] != "bilstm":
            balanced = decoder["early_threshold"], decoder["late_threshold"]
            responses = {"fast": (-0.65, 2.5), "balanced": balanced, "accurate": (3.7, 0.8)}
            decoder.update({name: asdict(OnsetThresholds(*pair)) for name, pair in responses.items()}, release_sum=0)
    if header["version"] < 4:
        header["network"]["proposal_width"] = 0
        decoder.update(half_hops=["fast"], chord_allowance=0, pedal_threshold=0)


def save_model(model: Model, path: Path) -> None:
    header = {
        "version": FORMAT_VERSION,
        "architecture": model.architecture,
        **{name: asdict(getattr(model, name)) for name in _SETTINGS},
        "training": model.training,
    }
    buffer = io.BytesIO()
    np.savez(buffer, header=np.array(json.dumps(header)), **flatten_dict(model.params, sep="/"))
    write_atomically(path, buffer.getvalue())


def load_model(name: str | os.PathLike[str]) -> Model:
    """A shipped model by its name, or a weights file by its path."""
    shipped = {name: _SHIPPED / f"{name}.npz" for name in ARCHITECTURES}
    if not isinstance(name, str | os.PathLike):
        raise RtamtError(f"a model is a name or a path, not {name!r:.40}")
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise RtamtError(f"no model '{name}': give {', '.join(sorted(shipped))}, or the path of a weights file")
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")))
        if header["version"] > FORMAT_VERSION or header["architecture"] not in ARCHITECTURES:
            raise RtamtError(f"{path} was written by a newer rtamt: upgrade to use it")
        _migrate(header)
        blank = ARCHITECTURES[header["architecture"]]
        settings = {name: _settings_like(getattr(blank, name), header[name]) for name in _SETTINGS}
        model = replace(blank, params=unflatten_dict(arrays, sep="/"), training=header["training"], **settings)
        # Tracing takes a fifth of a launch, and the tests have done it for the shipped files.
        expected = model.params if str(name) in shipped else model.random_params(None)
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        KeyError,
        TypeError,
        AttributeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise RtamtError(f"{path} is not an rtamt weights file, or is damaged") from error
    fits = jax.tree.map(np.shape, expected) == jax.tree.map(np.shape, model.params)
    if not fits or not all(np.isfinite(array).all() for array in arrays.values()):
        raise RtamtError(f"{path} is damaged: its weights are not finite, or do not fit its settings")
    return model


def live_model(model: str | os.PathLike[str] | Model) -> LiveModel:
    model = model if isinstance(model, Model) else load_model(model)
    if not isinstance(model, LiveModel):
        raise RtamtError("a bilstm model listens to the future, so it cannot run live: use lstm or cnn")
    return model
