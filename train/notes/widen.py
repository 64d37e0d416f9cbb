"""Wider layers for a trained LSTM or BiLSTM. The new units start random, with no effect, so its notes stay the same."""

from dataclasses import replace
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from rtamt.errors import RtamtError
from rtamt.models.weights import Model
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.lstm import LstmSettings

_WIDENED = ("input_width", "width", "key_units", "semitone_width")
_LANES = 16  # a processor multiplies this many numbers at once


def _scaled(shape: Any, factor: float) -> Any:
    def scale(size: int) -> int:
        return max(size, round(size * factor / _LANES) * _LANES)

    if isinstance(shape, BilstmSettings):
        return replace(shape, forward=_scaled(shape.forward, factor), backward_units=scale(shape.backward_units))
    if not isinstance(shape, LstmSettings):
        raise RtamtError("--widen is for an lstm or a bilstm")
    sizes: dict[str, Any] = {name: scale(getattr(shape, name)) for name in _WIDENED}
    return replace(shape, **sizes)


def _leading_inputs(shape: Any, path: tuple[str, ...]) -> list[int]:
    """A layer's inputs lie side by side. These are the sizes of those up to its last that can widen."""
    if path[0] == "proposals":
        return []
    forward = shape.forward if isinstance(shape, BilstmSettings) else shape
    width, backward = forward.width, path[0] == "backward"
    units = shape.backward_units if backward else forward.key_units
    layer = path[-3] if "gates" in path else path[-2]
    if layer in ("evidence", "early_head"):
        return [width, width] if backward else [forward.input_width]
    return {
        "refinement": [forward.semitone_width],
        "keys": [width, units],
        "lone_head": [units],
        "verdict": [units, width],
        "residual": [width],
        "head": [width],
        "traits": [width],
    }.get(layer.rstrip("_0123456789"), [])


def _places(old: list[int], new: list[int], count: int) -> np.ndarray:
    """Where each of ``count`` rows or columns goes, when each of the leading groups grows at its own end."""
    starts = np.cumsum([0, *new])
    return np.concatenate(
        [start + np.arange(size) for start, size in zip(starts, [*old, count - sum(old)], strict=True)]
    )


def widened(model: Model, factor: float, seed: int) -> Model:
    wide = replace(model, network=_scaled(model.network, factor))
    params = flatten_dict(wide.random_params(seed))
    for path, old in flatten_dict(model.params).items():
        new, gates = params[path], 3 if "gates" in path else 1
        columns = _places([old.shape[-1] // gates] * gates, [new.shape[-1] // gates] * gates, old.shape[-1])
        new[..., columns] = 0
        if old.ndim == 1:
            new[columns] = old
        else:
            rows = _places(_leading_inputs(model.network, path), _leading_inputs(wide.network, path), len(old))
            new[np.ix_(rows, columns)] = old
    return replace(wide, params=unflatten_dict(params))
