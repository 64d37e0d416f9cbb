"""Two small dilated convolutional networks. One finds the pulse, frame by frame; one gives each note its hand."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtamt.notes import Performance
from rtamt.score import features

WEIGHTS = Path(__file__).parent / "reader.npz"
DILATIONS = {"pulse": (1, 2, 4, 8, 16, 32, 1, 3, 9, 27), "hands": (1, 2, 4, 8, 1, 3)}
PERIODS_S = np.geomspace(0.16, 2.6, 25)
METRES = ((2, False), (3, False), (4, False), (2, True), (3, True), (4, True))  # beats, and whether each splits in 3
_TAIL_S = 0.5


class Pulse(NamedTuple):
    """Logits, for each frame."""

    beat: Any
    downbeat: Any
    division: Any  # a half of a beat, or a third of a compound one
    period: Any  # (frames, PERIODS_S)
    metre: Any  # (frames, METRES)

    @classmethod
    def of(cls, output: Any) -> "Pulse":
        beat, downbeat, division = (output[..., index] - 2 for index in range(3))
        return cls(beat, downbeat, division, output[..., 3 : -len(METRES)], output[..., -len(METRES) :])


def forward(xp: Any, weights: dict[str, Any], name: str, inputs: Any) -> Any:
    """``inputs`` is (clips, steps, features). ``xp`` is JAX's NumPy in training, and here NumPy: nothing compiles."""

    def dense(layer: str, x: Any) -> Any:
        return x @ weights[f"{name}/{layer}/kernel"] + weights[f"{name}/{layer}/bias"]

    x = dense("input", inputs)
    for index, reach in enumerate(DILATIONS[name]):
        padded = xp.pad(x, ((0, 0), (reach, reach), (0, 0)))
        taps = xp.concatenate([padded[:, : -2 * reach], x, padded[:, 2 * reach :]], axis=-1)
        x = x + dense(f"mix{index}", xp.maximum(dense(f"taps{index}", taps), 0))
    return dense("head", x)


@functools.cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS, allow_pickle=False) as archive:
        return dict(archive)


def pulse_logits(performance: Performance) -> Pulse:
    frames = round((features.LEAD_S + performance.notes["onset_s"].max() + _TAIL_S) / features.FRAME_S)
    return Pulse.of(forward(np, _weights(), "pulse", features.pulse_features(performance, frames)[None])[0])


def left_hand_logits(notes: np.ndarray) -> np.ndarray:
    return forward(np, _weights(), "hands", features.hand_features(notes)[None])[0, :, 0]
