"""What the networks give for each frame."""

from typing import Any, NamedTuple

import numpy as np

ONSET_WINDOW_S = 0.08
SECOND_CHANCE_S = 0.22
NEVER = -20.0  # the logit of an output that a network lacks


class FrameOutputs(NamedTuple):
    """Each is an array of (..., keys)."""

    onset_logit: Any  # struck within the last ONSET_WINDOW_S
    frame_logit: Any  # sounding: held by the finger or the pedal
    age_s: Any  # time since that strike
    velocity: Any  # MIDI velocity judged from the tone, with the microphone's gain unknown
    loudness_db: Any  # the strike's level at the input
    second_chance_logit: Any  # struck between ONSET_WINDOW_S and SECOND_CHANCE_S ago
    second_chance_age_s: Any  # time since that strike
    pedal_logit: Any  # the same for every key: the sustain pedal is down


class BilstmOutputs(NamedTuple):
    """The same after the backward pass."""

    frame: FrameOutputs
    held_logit: Any  # (..., keys): the key itself is down


def sigmoid(logit: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)
