"""The weights that a run starts from: random ones, or another model's in the shape that is wanted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, BLANK_CNN, FileModel, LiveModel, Model, load_model
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.cnn import CnnSettings
from rtamt.networks.layers import PARTIAL_OFFSETS
from rtamt.networks.lstm import LstmSettings

_HARMONIC_LAYERS = ("semitone", "semitone_register", "refinement", "partials", "register")


def _with_every_part(shape: Any) -> Any:
    if isinstance(shape, BilstmSettings):
        return replace(shape, forward=_with_every_part(shape.forward))
    usual = type(shape)()
    return replace(
        shape,
        partial_offsets=tuple(dict.fromkeys(shape.partial_offsets + PARTIAL_OFFSETS)),
        semitone_width=shape.semitone_width or usual.semitone_width,
        scene_units=shape.scene_units or usual.scene_units,
    )


def grown(model: Model, seed: int) -> Model:
    """With the parts that it lacks. They start at no effect on its notes: a layer's new inputs come last, at zero."""
    larger = replace(model, network=_with_every_part(model.network))
    if larger.network == model.network:
        return model
    params = flatten_dict(jax.device_get(larger.random_params(seed)))
    for path, array in flatten_dict(model.params).items():
        params[path] = np.pad(array, [(0, new - old) for new, old in zip(params[path].shape, array.shape, strict=True)])
    return replace(larger, params=unflatten_dict(params))


def first_model(architecture: str | None, init: str | None, seed: int) -> Model:
    if not init:
        blank = ARCHITECTURES[architecture or "lstm"]
        return replace(blank, params=blank.random_params(seed))
    start = grown(load_model(init), seed)
    if architecture in (None, start.architecture):
        return start
    if isinstance(start, FileModel):
        start = LiveModel(start.params["forward"], start.front_end, start.network.forward)
    lstm = start.network
    if not isinstance(lstm, LstmSettings):
        raise RtamtError(f"--model {architecture} cannot start from {init}, which is a {start.architecture}")
    if architecture == "cnn":
        shape = CnnSettings(lstm.partial_offsets, input_width=lstm.input_width, semitone_width=lstm.semitone_width)
        cnn = replace(BLANK_CNN, front_end=start.front_end, network=shape)
        return replace(cnn, params=cnn.random_params(seed) | {name: start.params[name] for name in _HARMONIC_LAYERS})
    if architecture == "bilstm":
        model = FileModel({}, start.front_end, BilstmSettings(forward=lstm))
        return replace(model, params={**model.random_params(seed), "forward": start.params})
    return start


def as_begun(model: Model, weights: Path) -> Model:
    """A run goes on in the shape that it was begun in, though ``--init`` may name larger weights by now."""
    begun = load_model(weights) if weights.exists() else model
    return begun if begun.architecture == model.architecture else model
