"""What sounds beside a piano and must play no note. Each function gives audio with an RMS of about 1."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import signal

from train.data.clip import SAMPLE_RATE, log_uniform, pick, rms

_TABLE = 2048  # samples in one cycle of a synth's wave
_METRONOME_CREST = 4  # its peak. Its RMS would say more of its tempo than of its level.


def _click(rng: np.random.Generator, kind: str, frequency_hz: float) -> np.ndarray:
    time_s = np.arange(SAMPLE_RATE // 3) / SAMPLE_RATE
    if kind == "beep":
        harmonics = np.array(pick(rng, [[1], [1], [1, 3, 5, 7], [1, 2, 3, 4, 5]]))
        harmonics = harmonics[harmonics * frequency_hz < SAMPLE_RATE / 2]
        sound = np.sin(2 * np.pi * frequency_hz * np.outer(time_s, harmonics)) @ harmonics ** -rng.uniform(1, 2)
        length_s = log_uniform(rng, 0.012, 0.15)
        decay = np.exp(-time_s / length_s * pick(rng, [0, 0, 1, 2, 3, 5]))
        return sound * decay * np.clip(np.minimum(time_s, length_s - time_s) / log_uniform(rng, 1e-4, 5e-3), 0, 1)
    decay_s = {"wood": log_uniform(rng, 0.003, 0.03), "tick": 0.002, "bell": log_uniform(rng, 0.03, 0.1)}[kind]
    modes_hz = frequency_hz * np.r_[1, rng.uniform(1.3, 4.5, 4)]
    ringing = np.sin(2 * np.pi * np.outer(time_s, modes_hz)) * np.exp(
        -np.outer(time_s, np.arange(1, 6) ** 0.5) / decay_s
    )
    knock = rng.standard_normal(len(time_s)) * np.exp(-time_s / log_uniform(rng, 5e-4, 4e-3))
    return ringing @ (np.r_[1, rng.random(4)] * (modes_hz < SAMPLE_RATE / 2)) + knock * rng.random()


def metronome(rng: np.random.Generator, beats_s: np.ndarray, samples: int) -> np.ndarray:
    """Electronic, wooden or clockwork, perhaps with its own sound for the first beat of a bar."""
    kind, frequency_hz = pick(rng, ["beep", "beep", "beep", "wood", "wood", "tick"]), log_uniform(rng, 400, 3300)
    if rng.random() < 0.5:  # many are tuned to a key
        frequency_hz = 440 * 2 ** (round(12 * np.log2(frequency_hz / 440)) / 12)
    accent = _click(rng, "bell" if rng.random() < 0.15 else kind, frequency_hz * pick(rng, [1.26, 4 / 3, 1.5, 2]))
    plain, bar = _click(rng, kind, frequency_hz), pick(rng, [2, 3, 4, 4, 1000])
    out = np.zeros(samples + len(plain), np.float32)
    for count, start in enumerate((beats_s * SAMPLE_RATE).astype(int), start=1):
        if 0 <= start < samples:
            click = plain if count % bar else accent
            out[start : start + len(click)] += click / np.abs(click).max()
    return _METRONOME_CREST * out[:samples]


def recorded(rng: np.random.Generator, sounds: Sequence[np.ndarray], samples: int, pause_s: float) -> np.ndarray:
    """Stretches of recordings one after another, at random speeds, with pauses of about ``pause_s``."""
    lengths = np.array([len(sound) for sound in sounds]).clip(max=8 * SAMPLE_RATE) ** 1.5  # speech is long, and hardest
    out, start = np.zeros(samples, np.float32), round(rng.uniform(0, pause_s) * SAMPLE_RATE)
    while start < samples:
        sound, speed = sounds[rng.choice(len(sounds), p=lengths / lengths.sum())], log_uniform(rng, 0.7, 1.4)
        first = rng.integers(max(1, len(sound) - samples))
        places = first + speed * np.arange(min(samples - start, int((len(sound) - first) / speed)))
        out[start : start + len(places)] = np.interp(places, np.arange(len(sound)), sound)
        start += 1 + len(places) + round(rng.exponential(pause_s) * SAMPLE_RATE)
    return out


def synth(rng: np.random.Generator, notes: np.ndarray, samples: int) -> np.ndarray:
    """The notes on an organ, a pad or a lead: a fixed wave, perhaps with vibrato, which hardly decays."""
    out, roll_off = np.zeros(samples, np.float32), rng.uniform(0.7, 2.5)
    strength = np.arange(1, 41) ** -roll_off * rng.lognormal(0, 0.5, 40) * np.resize([1, rng.random()], 40)
    attack_s, release_s, decay_s = log_uniform(rng, 0.004, 0.15), log_uniform(rng, 0.01, 0.1), log_uniform(rng, 1.5, 20)
    time_s = np.arange(samples) / SAMPLE_RATE
    clock_s = time_s + pick(rng, [0, 1e-4, 2e-4]) * np.sin(2 * np.pi * rng.uniform(4, 7) * time_s)
    for onset_s, offset_s, pitch, velocity in notes.tolist():
        span = slice(max(0, round(onset_s * SAMPLE_RATE)), max(0, round((offset_s + release_s) * SAMPLE_RATE)))
        frequency_hz, age_s = 440 * 2 ** ((pitch - 69) / 12), time_s[span] - onset_s
        wave = np.fft.irfft(np.r_[0, strength[: int(SAMPLE_RATE / 2 / frequency_hz)]] * 1j, _TABLE)
        envelope = np.minimum(age_s / attack_s, (offset_s + release_s - onset_s - age_s) / release_s).clip(0, 1)
        place = (clock_s[span] * frequency_hz * _TABLE).astype(int) % _TABLE
        out[span] += velocity * wave[place] * envelope * np.exp(-age_s / decay_s)
    return out / rms(out)


def backing_notes(rng: np.random.Generator, played: np.ndarray, beats_s: np.ndarray) -> np.ndarray:
    """A bass line and a pad for ``synth``. They take their harmony from what the piano plays in each bar."""
    bars, parts = beats_s[:: pick(rng, [1, 2, 4])], [played[:0]]
    for start_s, end_s in itertools.pairwise(bars):
        bar = played[(played["offset_s"] > start_s) & (played["onset_s"] < end_s)]
        part = np.sort(bar, order="pitch")[: pick(rng, [1, 4])]
        part["pitch"] = part["pitch"] % 12 + np.where(np.arange(len(part)), 60, 36)
        part["onset_s"], part["offset_s"] = start_s, end_s - 0.03
        parts.append(part)
    return np.concatenate(parts)


def voice(rng: np.random.Generator, samples: int) -> np.ndarray:
    """Somebody talking, humming or singing, with an RMS of about 1. Recorded voices are too few to learn from alone."""
    out = np.zeros(samples + SAMPLE_RATE)
    usual_hz, wander, start = log_uniform(rng, 85, 380), log_uniform(rng, 0.02, 0.2), int(rng.integers(SAMPLE_RATE))
    while start < samples:
        length = round(log_uniform(rng, 0.08, 0.6) * SAMPLE_RATE)
        along = np.linspace(0, 1, length)
        glide = np.polyval(rng.normal(0, wander, 3), along)
        tremble = np.interp(along, np.linspace(0, 1, length // 200), rng.normal(0, 0.008, length // 200))
        cycles = np.cumsum(usual_hz * np.exp(glide + tremble) / SAMPLE_RATE)
        pulses = np.where(cycles % 1 < 0.6, np.sin(np.pi * (cycles % 1) / 0.6) ** 2 * (cycles % 1), 0)
        sound = np.diff(pulses, prepend=0) + rng.normal(0, log_uniform(rng, 1e-4, 3e-3), length)
        for low_hz, high_hz in ((270, 850), (850, 2400), (2300, 3300)):  # a vowel's resonances
            pole = np.exp(np.pi * (2j * rng.uniform(low_hz, high_hz) - rng.uniform(60, 200)) / SAMPLE_RATE)
            sound = signal.lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], sound)
        rise = np.minimum(1, np.arange(length) / (log_uniform(rng, 0.01, 0.08) * SAMPLE_RATE))
        envelope = rise * np.minimum(1, (1 - along) / rng.uniform(0.15, 0.7)) * rng.lognormal(0, 0.5)
        out[start : start + length] += sound / rms(sound) * envelope
        start += length + round(rng.exponential(0.1) * SAMPLE_RATE)
    return out[:samples].astype(np.float32)
