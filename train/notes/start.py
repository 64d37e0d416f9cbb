"""The weights that a run starts from: random ones, or another model's in the shape that is wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, BLANK_CNN, FileModel, LiveModel, Model
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.cnn import CnnSettings
from rtamt.networks.layers import PARTIAL_OFFSETS, Params
from rtamt.networks.lstm import LstmSettings
from train.notes.widen import widened

_HARMONIC_LAYERS = ("semitone", "semitone_register", "refinement", "partials", "register")
_CHANGEABLE = ("depth", "feedback")  # in a trained network


def _changed(shape: Any, changes: Mapping[str, Any]) -> Any:
    """A bilstm passes on to its forward network what it does not have itself."""
    own = {name: value for name, value in changes.items() if name in vars(shape)}
    rest = {name: value for name, value in changes.items() if name not in own}
    if isinstance(shape, BilstmSettings):
        return replace(shape, forward=_changed(shape.forward, rest), **own)
    if rest:
        raise RtamtError(f"that network has no setting '{next(iter(rest))}': it has {', '.join(vars(shape))}")
    return replace(shape, **{name: type(getattr(shape, name))(value) for name, value in own.items()})


def with_every_part(shape: Any) -> Any:
    live = shape.forward if isinstance(shape, BilstmSettings) else shape
    usual = type(live)()
    parts = {name: getattr(live, name) or getattr(usual, name) for name in ("semitone_width", "scene_units")}
    offsets = tuple(dict.fromkeys(live.partial_offsets + PARTIAL_OFFSETS))
    return _changed(shape, {**parts, "partial_offsets": offsets, "second_chance": True})


def _reshaped(model: Model, shape: Any, seed: int) -> Model:
    """New parts start with no effect on the notes: a layer's new inputs and outputs come last, at zero."""
    if shape == model.network:
        return model
    other = replace(model, network=shape)
    params = flatten_dict(other.random_params(seed))
    for path, old in flatten_dict(model.params).items():
        if path in params:
            kept = old[tuple(map(slice, params[path].shape))]
            params[path] = np.pad(kept, [(0, more) for more in np.subtract(params[path].shape, kept.shape)])
    return replace(other, params=unflatten_dict(params))


def mean_params(models: Sequence[Model], shares: Sequence[float]) -> Params:
    """In the first one's shape. A part that an older one lacks is the mean of the others."""
    flat, mean = [flatten_dict(model.params) for model in models], {}
    for path, first in flat[0].items():
        total, weight = np.zeros((2, *first.shape), np.float32)
        for array, share in ((each[path], share) for each, share in zip(flat, shares, strict=True) if path in each):
            total[tuple(map(slice, array.shape))] += share * array
            weight[tuple(map(slice, array.shape))] += share
        mean[path] = total / weight
    return unflatten_dict(mean)


def converted(start: Model, architecture: str | None, seed: int) -> Model:
    """An lstm or a bilstm can start any of the three."""
    if architecture in (None, start.architecture):
        return start
    if isinstance(start, FileModel):
        start = LiveModel(start.params["forward"], start.front_end, start.network.forward)
    lstm = start.network
    if not isinstance(lstm, LstmSettings):
        raise RtamtError(f"--model {architecture} cannot start from cnn weights")
    if architecture == "cnn":
        shape = CnnSettings(lstm.partial_offsets, input_width=lstm.input_width, semitone_width=lstm.semitone_width)
        cnn = replace(BLANK_CNN, front_end=start.front_end, network=shape)
        return replace(cnn, params=cnn.random_params(seed) | {name: start.params[name] for name in _HARMONIC_LAYERS})
    if architecture == "bilstm":
        model = FileModel({}, start.front_end, BilstmSettings(forward=lstm))
        return replace(model, params={**model.random_params(seed), "forward": start.params})
    return start


def first_model(
    architecture: str | None,
    init: Model | None,
    seed: int,
    network: Mapping[str, Any] | None = None,
    widen: float | None = None,
) -> Model:
    """``network`` changes the usual settings, or those of ``init``."""
    network = network or {}
    if init is None:
        blank = ARCHITECTURES[architecture or "lstm"]
        blank = replace(blank, network=_changed(blank.network, network))
        model = replace(blank, params=blank.random_params(seed))
    else:
        if fixed := [name for name in network if name not in _CHANGEABLE]:
            raise RtamtError(f"trained weights cannot change their {fixed[0]}: widen them, or start from none")
        model = converted(_reshaped(init, with_every_part(init.network), seed), architecture, seed)
        model = _reshaped(model, _changed(model.network, network), seed)
    return widened(model, widen, seed) if widen else model
