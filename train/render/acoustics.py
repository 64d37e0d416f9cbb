"""Between the piano and the first sample: the room and the microphone."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from train.data.clip import SAMPLE_RATE, log_uniform, pick, rms

ROOM_S = 1.4
_DIRECT = SAMPLE_RATE // 400  # the first 2.5 ms of a response are the direct sound


def _synthetic_room(rng: np.random.Generator) -> np.ndarray:
    time_s = np.arange(round(ROOM_S * SAMPLE_RATE)) / SAMPLE_RATE
    decay = np.exp(-6.9 * time_s / log_uniform(rng, 0.15, 2.0))
    noise = rng.standard_normal(len(time_s))
    lows = signal.lfilter([0.3], [1, -0.7], noise)
    response = (lows * decay + (noise - lows) * decay ** rng.uniform(1, 2.5)) * (time_s > rng.uniform(0.002, 0.02))
    response *= 10 ** (rng.uniform(-10, 8) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def reverberate(rng: np.random.Generator, rooms: Sequence[np.ndarray], audio: np.ndarray) -> np.ndarray:
    """Put the audio in a real or synthetic room, made larger or smaller, at a random distance."""
    chance = rng.random()
    if chance < 0.08:
        return audio
    if chance < 0.8 and rooms:
        room = pick(rng, rooms)
        response = np.interp(np.arange(0, len(room), rng.uniform(0.85, 1.18)), np.arange(len(room)), room)
        response = response[: round(ROOM_S * SAMPLE_RATE)]
        response[_DIRECT:] *= 10 ** (rng.uniform(-7, 6) / 20)
    else:
        response = _synthetic_room(rng)
    return signal.fftconvolve(audio, response.astype(np.float32))[: len(audio)]


def equalise(rng: np.random.Generator, audio: np.ndarray) -> np.ndarray:
    """Three peaks, a tilt, a high-pass and perhaps a low-pass. All are causal, like a real microphone."""

    def section(low_hz: float, high_hz: float, q: float) -> tuple[float, float]:
        angle = 2 * np.pi * log_uniform(rng, low_hz, high_hz) / SAMPLE_RATE
        return np.cos(angle), np.sin(angle) / (2 * q)

    sections = []
    for _ in range(3):
        cosine, alpha = section(70, 6000, log_uniform(rng, 0.5, 2.5))
        lift = 10 ** (rng.normal(0, 5) / 40)
        sections.append(
            [1 + alpha * lift, -2 * cosine, 1 - alpha * lift, 1 + alpha / lift, -2 * cosine, 1 - alpha / lift]
        )
    corner = np.exp(-2 * np.pi * log_uniform(rng, 300, 2000) / SAMPLE_RATE)
    sections.append([1, -(corner ** (10 ** (rng.normal(0, 5) / 20))), 0, 1, -corner, 0])
    cosine, alpha = section(15, 250 if rng.random() < 0.3 else 70, 0.7)
    sections.append([1, -2, 1, 1 + alpha, -2 * cosine, 1 - alpha])
    if rng.random() < 0.3:
        cosine, alpha = section(2500, 7500, 0.7)
        sections.append([1, 2, 1, 1 + alpha, -2 * cosine, 1 - alpha])
    sos = np.array(sections)
    return signal.sosfilt(sos / sos[:, 3:4], audio + 1e-20).astype(np.float32)


def hiss(rng: np.random.Generator, samples: int) -> np.ndarray:
    """Noise between white and brown, with an RMS of 1."""
    size = fft.next_fast_len(samples, real=True)
    white = rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64)
    frequency_hz = fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float32)
    noise = fft.irfft(white * (frequency_hz + 20) ** -rng.uniform(0, 1.1), size)[:samples]
    return noise / rms(noise)


def hum(rng: np.random.Generator, samples: int) -> np.ndarray:
    """Mains hum or buzz, with an RMS of 1. It may be switched on in mid-clip."""
    harmonics = np.arange(1, pick(rng, [2, 4, 8, 20, 50]))
    strength = harmonics ** -rng.uniform(0.3, 2) * rng.lognormal(0, 0.7, len(harmonics))
    strength[1::2] *= rng.random()
    cycle = fft.irfft(np.r_[0, strength * np.exp(2j * np.pi * rng.random(len(harmonics)))], 4096)
    cycles_per_sample = pick(rng, [50, 60]) * rng.normal(1, 0.002) / SAMPLE_RATE
    wave = cycle[(np.arange(samples) * cycles_per_sample * 4096).astype(int) % 4096] / rms(cycle)
    if rng.random() < 0.5:
        wave[: rng.integers(samples)] = 0
    return wave.astype(np.float32)


def narrow(rng: np.random.Generator, audio: np.ndarray) -> np.ndarray:
    """Now and then, leave nothing above some frequency, as a headset's sample rate or a poor codec does."""
    if rng.random() > 0.06:
        return audio
    edge_hz = pick(rng, [3800, 5200]) * rng.uniform(0.9, 1.1)
    return signal.sosfilt(signal.ellip(10, 0.2, 90, edge_hz, fs=SAMPLE_RATE, output="sos"), audio).astype(np.float32)


def overload(rng: np.random.Generator, audio: np.ndarray) -> np.ndarray:
    """Now and then, clip the peaks by up to 9 dB."""
    if rng.random() > 0.08:
        return audio
    limit = np.abs(audio).max() * 10 ** (-rng.uniform(1, 9) / 20)
    return np.clip(audio, -limit, limit)
