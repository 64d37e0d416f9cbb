"""A recording as the network needs it. One quick pass finds its length, its tuning and how to mix it to mono."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rtamt.audio import tuning
from rtamt.audio.blocks import regroup, sanitise
from rtamt.audio.file import AudioFile, require_channel
from rtamt.errors import RtamtError

SAMPLE_RATE = 16000  # the weights' own, and one compiled shape for every file
LONGEST_S = 10 * 3600
_QUIET_CHANNEL = 0.01  # of the strongest channel's power


class Recording:
    """``channel`` counts from 1. Without it, the channels that carry sound are mixed."""

    def __init__(self, path: Path, channel: int | None = None) -> None:
        self._file = file = AudioFile(path)
        require_channel(str(path), channel, file.channels)
        self._refuse_past_limit(file.stated_s)
        covariance = np.zeros((file.channels, file.channels))
        detuning = np.zeros(file.channels, complex)
        samples = 0
        for block in self._blocks(round(tuning.WINDOW_S * SAMPLE_RATE)):
            samples += len(block)
            self._refuse_past_limit(samples / SAMPLE_RATE)
            centred = block - block.mean(axis=0)
            covariance += centred.T @ centred
            detuning += tuning.detuning(centred, SAMPLE_RATE)
        self.path = path
        self.duration_s = samples / SAMPLE_RATE
        self.damaged = file.damaged
        self._mix = _mix(covariance) if channel is None else np.eye(file.channels)[channel - 1]
        self.tuning_hz = tuning.a4_hz(detuning[self._mix != 0].sum())

    def mono(self, size: int) -> Iterator[np.ndarray]:
        """Blocks of ``size`` samples, but for a shorter last one."""
        return ((block @ self._mix).astype(np.float32) for block in self._blocks(size))

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        return map(sanitise, regroup(self._file.blocks(SAMPLE_RATE), size))

    def _refuse_past_limit(self, length_s: float) -> None:
        if length_s > LONGEST_S:
            raise RtamtError(f"{self._file.path} is longer than {LONGEST_S // 3600} hours: split it")


def _mix(covariance: np.ndarray) -> np.ndarray:
    """Equal weights, but none for a nearly empty channel, and negative for one in opposite phase."""
    power = covariance.diagonal()
    strongest = power.argmax()
    opposite = covariance[strongest] < -0.3 * np.sqrt(power * power[strongest])
    used = power >= _QUIET_CHANNEL * power[strongest]
    return np.where(opposite, -1, 1) * used / used.sum()
