"""How far a piano is from A = 440 Hz, within half a semitone."""

import functools

import numpy as np

WINDOW_S = 0.256
_BAND_HZ = (180, 1100)  # below it peaks merge; above it a piano is stretched sharp
_hann = functools.lru_cache(maxsize=2)(np.hanning)


def detuning(block: np.ndarray, sample_rate: int) -> np.ndarray:
    """For each channel of up to ``WINDOW_S``, the sum of its spectral peaks as arrows that turn once in a semitone."""
    size = round(WINDOW_S * sample_rate)
    spectrum = np.abs(np.fft.rfft(block * _hann(len(block))[:, None], size, axis=0))
    low, high = (round(hz * WINDOW_S) for hz in _BAND_HZ)
    level = np.log(spectrum[low - 1 : high + 1] + 1e-12)
    below, centre, above = level[:-2], level[1:-1], level[2:]
    peak = (centre > below) & (centre > above) & (centre > np.median(centre, axis=0) + 2)
    shift = np.divide(below - above, 2 * (below - 2 * centre + above), out=np.zeros_like(centre), where=peak)
    frequency_hz = (np.arange(low, high)[:, None] + shift) * sample_rate / size
    return (peak * np.exp(centre / 2 + 2j * np.pi * 12 * np.log2(frequency_hz / 440))).sum(axis=0)


def a4_hz(arrows: complex) -> float:
    """From a sum of ``detuning``."""
    return float(440 * 2 ** (np.angle(arrows) / (2 * np.pi) / 12))
