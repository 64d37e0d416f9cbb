"""What all kinds of stage share."""

import hashlib
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import jax

from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, Model
from rtamt.notes import KEYS
from rtamt.options import require_range
from train.loop import cpu
from train.loop.trainer import Trainer

LIMITS: dict[str, tuple[float, float]] = {
    "steps": (1, 10**9),
    "minutes": (0, math.inf),
    "learning_rate": (0, 1),
    "clips": (1, 1024),
    "frames": (20, 3000),
    "stream_seconds": (0.2, 120),
    "keys": (8, KEYS),
    "interleave": (1, 64),
    "repeats": (0, 100),
    "widen": (1, 8),
    "width": (8, 1024),
    "recorded_share": (0, 1),
    "duet_share": (0, 1),
    "held_bass_share": (0, 1),
    "disturbance": (0.01, 100),
    "forward_weight": (0, 100),
    "seed": (0, 2**31 - 1),
    "validate_every": (1, 10**9),
    "validation_clips": (1, 10**4),
    "most_tries": (1, 10**4),
}
_FRACTIONAL = (
    "minutes",
    "learning_rate",
    "stream_seconds",
    "widen",
    "recorded_share",
    "duet_share",
    "held_bass_share",
    "disturbance",
    "forward_weight",
)


class Call(NamedTuple):
    """How this call of the command goes about its stages. None of it changes their weights."""

    deadline: float = math.inf  # on ``clock``
    checkpoint_s: float = 30
    renderers: int | None = None
    clock: Callable[[], float] = time.monotonic


def digest(model: Model) -> str:
    content = b"".join(array.tobytes() for array in jax.tree.leaves(model.params)) + repr(model.decoder).encode()
    return hashlib.sha256(content).hexdigest()[:12]


def run_trainer(trainer: Trainer, call: Call, validate_every: int) -> bool:
    """Whether it is finished."""
    if not trainer.finished:
        verb = "Resuming" if trainer.step else "Starting"
        print(f"{verb} at step {trainer.step}, on {trainer.mesh.size} device(s).")
        trainer.run(
            budget_s=call.deadline - call.clock(),
            checkpoint_s=call.checkpoint_s,
            validate_every=validate_every,
            renderers=cpu.spare_cores() if call.renderers is None else call.renderers,
            clock=call.clock,
        )
    state = "Finished" if trainer.finished else "Out of time (the same command goes on)"
    print(f"{state} at step {trainer.step}. The weights, for rtamt's --model, are {trainer.weights}")
    return trainer.finished


class Checked:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in LIMITS and value is not None:
                require_range(name, value, *LIMITS[name], whole=name not in _FRACTIONAL)
        if vars(self).get("model") not in (None, *ARCHITECTURES):
            raise RtamtError(f"model must be one of {', '.join(ARCHITECTURES)}")
