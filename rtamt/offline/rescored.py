"""A recording's evidence, as corrected by the networks that read it in context."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from rtamt.decoding import context
from rtamt.decoding.evidence import Evidence
from rtamt.models.weights import FileModel
from rtamt.networks import file_pedal, rescoring
from rtamt.networks.layers import Params
from rtamt.networks.outputs import sigmoid
from rtamt.networks.proposals import STEP_FRAMES
from rtamt.offline.programs import stored

_OWN_ROWS = 384  # of a window, which has one compiled length


@stored
def _apply(network: nn.Module, params: Params, rows: jax.Array) -> Any:
    return network.apply({"params": params}, rows)


def _in_windows(run: Callable[[np.ndarray], jax.Array], rows: np.ndarray, reach: int) -> np.ndarray:
    """An output depends on no row that is more than ``reach`` from its own."""
    outputs, own = [], _OWN_ROWS
    for start in range(0, len(rows), own):
        window = rows[max(0, start - reach) : start + own + reach]
        padded = np.pad(window, ((0, own + 2 * reach - len(window)), (0, 0)))
        outputs.append(np.asarray(run(padded[None]))[0, min(start, reach) :][:own])
    return np.concatenate(outputs)[: len(rows)]


def rescored(model: FileModel, evidence: Evidence) -> Evidence:
    settings, candidates, pedal_logit = model.network, evidence.candidates.copy(), evidence.pedal_logit

    def rescore(rows: np.ndarray) -> jax.Array:
        rows[..., rescoring.TIME] -= rows[0, 0, rescoring.TIME] * rows.any(axis=-1)  # float32 cannot time hours
        return _apply(rescoring.Rescorer(settings.rescoring_width), model.params["rescoring"], rows.astype("f4"))

    def find_pedal(rows: np.ndarray) -> jax.Array:
        return _apply(file_pedal.FilePedal(settings.pedal_width), model.params["pedal"], rows.astype("f4"))

    if settings.rescoring_width and len(candidates):
        rows = context.candidate_rows(evidence)
        logit, candidates["velocity"] = _in_windows(rescore, rows, rescoring.ROUNDS * rescoring.REACH).T
        candidates["support"] = sigmoid(logit)
    if settings.pedal_width:
        by_step = _in_windows(find_pedal, context.pedal_rows(evidence), file_pedal.REACH)[:, 0]
        steps = (np.arange(len(pedal_logit)) + 1) / STEP_FRAMES - 0.5
        pedal_logit = np.interp(steps, np.arange(len(by_step)), by_step)
    return evidence._replace(candidates=candidates, pedal_logit=pedal_logit)
