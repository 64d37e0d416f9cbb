"""A recording as the network needs it. One quick pass finds its length, its tuning and how to mix it to mono."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rtamt.audiofile import AudioFile, regroup, require_channel
from rtamt.engine import sanitise
from rtamt.errors import RtamtError

SAMPLE_RATE = 16000  # the weights' own, and one compiled shape for every file
LONGEST_S = 10 * 3600
_WINDOW = 4096
_TUNING_BAND_HZ = (180, 1100)  # below it peaks merge; above it a piano is stretched sharp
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
        for block in self._blocks(_WINDOW):
            samples += len(block)
            self._refuse_past_limit(samples / SAMPLE_RATE)
            centred = block - block.mean(axis=0)
            covariance += centred.T @ centred
            detuning += _detuning(centred)
        self.path = path
        self.duration_s = samples / SAMPLE_RATE
        self.damaged = file.damaged
        self._mix = _mix(covariance) if channel is None else np.eye(file.channels)[channel - 1]
        self.tuning_hz = float(440 * 2 ** (np.angle(detuning[self._mix != 0].sum()) / (2 * np.pi) / 12))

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


def _detuning(block: np.ndarray) -> np.ndarray:
    """For each channel, the sum of its spectral peaks as arrows that turn once in a semitone from A = 440 Hz."""
    spectrum = np.abs(np.fft.rfft(block * np.hanning(len(block))[:, None], _WINDOW, axis=0))
    low, high = (round(hz * _WINDOW / SAMPLE_RATE) for hz in _TUNING_BAND_HZ)
    level = np.log(spectrum[low - 1 : high + 1] + 1e-12)
    below, centre, above = level[:-2], level[1:-1], level[2:]
    peak = (centre > below) & (centre > above) & (centre > np.median(centre, axis=0) + 2)
    shift = np.divide(below - above, 2 * (below - 2 * centre + above), out=np.zeros_like(centre), where=peak)
    frequency_hz = (np.arange(low, high)[:, None] + shift) * SAMPLE_RATE / _WINDOW
    return (peak * np.exp(centre / 2 + 2j * np.pi * 12 * np.log2(frequency_hz / 440))).sum(axis=0)
