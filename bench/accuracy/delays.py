"""Each heard note's delay, and the registers that figures are split by."""

import numpy as np

from rtamt.metrics import match_live

REGISTERS = {"bass": range(21, 48), "middle": range(48, 72), "treble": range(72, 109), "all": range(21, 109)}


def delays_ms(truth: np.ndarray, heard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pitch and the delay of each note that was heard."""
    true, found = match_live(truth, heard).T
    return truth["pitch"][true], 1000 * (heard["onset_s"][found] - truth["onset_s"][true])
