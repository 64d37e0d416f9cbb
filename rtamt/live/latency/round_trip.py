"""Finding how late a sound came back, by cross-correlation with the phase transform (GCC-PHAT)."""

import numpy as np

LONGEST_S = 1.0
_BAND_HZ = (200, 6000)  # what a laptop's speaker plays of a piano, and above the mains' hum
_CLEAR_PEAK = 10  # times the correlation's RMS. Noise alone reaches about 5.


def round_trip_s(played: np.ndarray, heard: np.ndarray, sample_rate: int) -> float | None:
    """None if ``played`` is not in ``heard``. Both start at the same tick of one clock.

    Whitening takes out the piano's pitches and the room's colour, which leaves a peak at the direct sound.
    """
    lags = round(LONGEST_S * sample_rate)
    size = 2 ** (max(len(played), len(heard)) + lags).bit_length()
    cross = np.fft.rfft(heard, size) * np.fft.rfft(played, size).conj()
    frequencies_hz = np.fft.rfftfreq(size, 1 / sample_rate)
    in_band = (frequencies_hz > _BAND_HZ[0]) & (frequencies_hz < _BAND_HZ[1])
    correlation = np.abs(np.fft.irfft(in_band * cross / (np.abs(cross) + 1e-20), size)[:lags])
    is_clear = correlation.max() > _CLEAR_PEAK * np.sqrt(np.mean(correlation**2))
    return int(correlation.argmax()) / sample_rate if is_clear else None
