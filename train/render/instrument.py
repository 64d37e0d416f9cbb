"""A piano that never existed, built anew for each clip from the sampled ones, and the sound it makes."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import signal

from rtamt.decoding.velocity import DB_PER_VELOCITY
from rtamt.notes import Performance
from train.data.clip import SAMPLE_RATE, log_uniform, pick, rms
from train.data.pianos import OVERSAMPLING, Piano

_FIRST_UNDAMPED_PITCH = 90
_PEAK_Q = 4
_CONTACT = SAMPLE_RATE // 200  # samples in which a hammer checks a moving string
_RINGING_ON_SHARE = 0.7  # of restrikes. In the rest the damper has touched the string.


class _Layer(NamedTuple):
    """One recording's part in each key's sound. The arrays are indexed by pitch."""

    piano: Piano
    borrowed: np.ndarray  # semitones to the key whose recording is used
    cents: np.ndarray
    gain: np.ndarray
    delay_s: np.ndarray


@numba.njit(cache=True, fastmath=True, nogil=True)
def _add_voice(
    out: np.ndarray,
    sound: np.ndarray,
    onset: float,
    speed: float,
    gain: float,
    dullness: float,
    decay: float,
    release: float,
    damping: float,
    restrike: float,
    kept: float,
    peak_angle: float,
    peak_gain: float,
) -> None:
    """Mix one retuned, filtered and damped note into ``out``. Times and rates are in samples.

    At ``restrike`` the hammer meets the string again, and leaves the share ``kept`` of this note's amplitude.
    """
    first = max(0, int(np.ceil(onset)))
    last = min(len(out), int(onset + (len(sound) - 2) / speed), int(release + 10 / damping))
    envelope = gain * np.exp(-decay * (first - onset) - damping * max(0.0, first - release))
    envelope *= kept ** min(1.0, max(0.0, (first - restrike) / _CONTACT))
    held, damped, checked = np.exp(-decay), np.exp(-decay - damping), kept ** (1 / _CONTACT)
    width = np.sin(peak_angle) / (2 * _PEAK_Q)
    feed, turn, fade = width / (1 + width), 2 * np.cos(peak_angle) / (1 + width), (1 - width) / (1 + width)
    smooth = ring = last_ring = 0.0
    for n in range(first, last):
        position = (n - onset) * speed
        index = int(position)
        value = sound[index] + (position - index) * (np.float64(sound[index + 1]) - sound[index])
        smooth = dullness * smooth + (1 - dullness) * value
        new_ring = feed * smooth + turn * ring - fade * last_ring
        out[n] += envelope * (smooth + (peak_gain - 1) * (new_ring - last_ring))
        ring, last_ring = new_ring, ring
        envelope *= (damped if n > release else held) * (checked if restrike < n <= restrike + _CONTACT else 1)


def _draw_layers(rng: np.random.Generator, pianos: Sequence[Piano], tuning_cents: float) -> list[_Layer]:
    """A main recording, perhaps an echo of it, and perhaps a second piano.

    The echo moves each key's partials as a microphone's place does. The second piano
    beats against the first, as the strings of a unison do.
    """
    odds = np.array([len(piano.pitch) ** 0.4 for piano in pianos])

    def layer(cents: np.ndarray, gain: np.ndarray) -> _Layer:
        borrowed = np.round(rng.normal(0, 1.3) + rng.normal(0, rng.uniform(0, 1.5), 128))
        return _Layer(pianos[rng.choice(len(pianos), p=odds / odds.sum())], borrowed, cents, gain, np.zeros(128))

    height = (np.arange(128) - 64) / 44
    stretch = np.where(height > 0, rng.uniform(5, 40), rng.uniform(0, 25)) * height**3 + rng.uniform(0, 5) * height
    cents = tuning_cents + stretch + rng.normal(0, rng.uniform(0.5, 5), 128) * (1 + height**2)
    layers = [layer(cents, np.ones(128))]
    if rng.random() < 0.5:
        layers.append(layers[0]._replace(gain=rng.uniform(-0.7, 0.7, 128), delay_s=rng.uniform(3e-4, 4e-3, 128)))
    if rng.random() < 0.3:
        layers.append(layer(cents + rng.normal(0, 1.5, 128), rng.uniform(0.2, 1, 128)))
    total = np.sqrt(sum(each.gain**2 for each in layers))
    return [each._replace(gain=each.gain / total) for each in layers]


def play(
    rng: np.random.Generator,
    pianos: Sequence[Piano],
    performance: Performance,
    samples: int,
    *,
    slow_decay: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The dry sound, and each note's level in dB. Velocity 64 in mid-keyboard has an RMS near 1."""
    notes = performance.sustained()
    tuning_cents = rng.normal(0, 6) if rng.random() < 0.55 else rng.uniform(-32, 28)
    layers = _draw_layers(rng, pianos, tuning_cents)
    pitches = np.arange(128)
    key_db = (
        rng.normal(0, rng.uniform(0.5, 2.5), 128)
        - rng.uniform(0.15, 0.45) * np.maximum(pitches - rng.uniform(48, 70), 0)
        - rng.uniform(-0.15, 0.15) * np.maximum(48 - pitches, 0)
    )
    concave = rng.random()
    steps = concave * 64 * np.log(notes["velocity"] / 64) + (1 - concave) * (notes["velocity"] - 64)
    loudness_db = DB_PER_VELOCITY * rng.uniform(0.75, 1.25) * steps
    hardness = rng.normal(0, 0.1)
    darkening = rng.uniform(0.3, 1.2)
    decay_per_s = rng.uniform(-0.25, 0 if slow_decay else 0.7) + rng.normal(0, 0.15, 128)
    damping_s = log_uniform(rng, 0.02, 0.11) * 2 ** ((60 - pitches) / 36 + rng.normal(0, 0.3, 128))
    damper_lag_s = rng.uniform(-0.01, 0.03)
    # A soundboard lifts or sinks a partial here and there, which must not be taken for another note.
    peak_hz = 440 * 2 ** ((pitches - 69) / 12) * rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8, 12], 128)
    peak_gain = 10 ** (rng.normal(0, pick(rng, [0, 0, 3, 7]), 128).clip(-12, 12) / 20)

    out = np.zeros(samples, np.float32)
    for index, (onset_s, offset_s, pitch, velocity) in enumerate(notes.tolist()):
        again = notes[index + 1 :][notes["pitch"][index + 1 :] == pitch]
        release_s = offset_s + damper_lag_s if pitch < _FIRST_UNDAMPED_PITCH else onset_s + 60
        fade_s, restrike_s, kept = damping_s[pitch], onset_s, 1.0
        if len(again) and offset_s >= again[0]["onset_s"] and rng.random() < _RINGING_ON_SHARE:
            restrike_s, release_s = again[0]["onset_s"], again[0]["offset_s"] + damper_lag_s
            kept = rng.uniform(0.3, 1)
        elif len(again) and again[0]["onset_s"] <= release_s + damper_lag_s + 0.02:
            release_s, fade_s = again[0]["onset_s"], log_uniform(rng, 0.01, 0.15)
        if release_s + 6 * fade_s < 0:
            continue
        force = velocity / 110 + hardness + rng.normal(0, 0.06)
        gain = 10 ** ((loudness_db[index] + key_db[pitch] + rng.normal(0, 0.7)) / 20)
        for piano, borrowed, cents, share, delay_s in layers:
            which = np.argmin(np.abs(piano.pitch - pitch - borrowed[pitch]) + 5 * np.abs(piano.force - force))
            semitones = pitch - piano.pitch[which] + (cents[pitch] - piano.cents[which]) / 100
            # A note that is softer than its recording is darker too.
            softer = max(0.0, max(piano.force[which], 0.75 * (piano.force[0] == 0.5)) - force)
            corner_hz = (440 * 2 ** ((pitch - 69) / 12) + 250) * (1 + 0.6 / (darkening * softer + 1e-3))
            _add_voice(
                out,
                piano.audio[piano.start[which] :][: piano.length[which]],
                (onset_s + delay_s[pitch]) * SAMPLE_RATE,
                OVERSAMPLING * 2 ** (semitones / 12),
                gain * share[pitch] * piano.gain[which] * pick(rng, [1, -1] if len(layers) == 1 else [1]),
                np.exp(-2 * np.pi * corner_hz / SAMPLE_RATE),
                decay_per_s[pitch] / SAMPLE_RATE,
                release_s * SAMPLE_RATE,
                1 / (fade_s * SAMPLE_RATE),
                restrike_s * SAMPLE_RATE,
                kept,
                2 * np.pi * min(peak_hz[pitch] / SAMPLE_RATE, 0.45),
                peak_gain[pitch],
            )
    return out + _sympathy(rng, out, performance, tuning_cents), loudness_db


@functools.cache
def _open_strings() -> np.ndarray:
    """How the strings ring after a knock, with every damper lifted."""
    rng = np.random.default_rng(0)
    time_s = np.arange(round(1.4 * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    response = np.zeros_like(time_s)
    for pitch, partial in np.ndindex(70, 8):
        frequency_hz = 27.5 * 2 ** (pitch / 12) * (partial + 1) * (1 + 2e-4 * partial**2) * rng.normal(1, 0.001)
        if frequency_hz < 6000:
            response += rng.normal() * np.sin(2 * np.pi * (float(frequency_hz) * time_s + rng.random()))
    return response * (1 - time_s / time_s[-1]) ** 2


def _sympathy(rng: np.random.Generator, audio: np.ndarray, performance: Performance, tuning_cents: float) -> np.ndarray:
    """What the other strings add while the pedal is down."""
    down = performance.pedal_down(np.arange(len(audio)) / SAMPLE_RATE).astype(float)
    if not down.any() or not audio.any():
        return np.zeros_like(audio)
    strings = _open_strings()
    tuned = np.interp(np.arange(0, len(strings), 2 ** (tuning_cents / 1200)), np.arange(len(strings)), strings)
    ringing = signal.fftconvolve(audio, tuned.astype(np.float32))[: len(audio)]
    lifted = signal.lfilter([1e-3], [1, 1e-3 - 1], down, zi=[down[0]])[0].astype(np.float32)
    return ringing * lifted * (10 ** (-rng.uniform(10, 24) / 20) * rms(audio) / rms(ringing))


def action_noise(
    rng: np.random.Generator, knocks: Sequence[np.ndarray], performance: Performance, samples: int
) -> np.ndarray:
    """The mechanism's own sounds: a finger meeting its key, keys coming up, and the pedal."""
    out = np.zeros(samples, np.float32)
    notes = performance.notes
    touch_s = notes["onset_s"] - rng.uniform(0.01, 0.06, len(notes))
    for times_s, level_db in ((touch_s, -28.0), (notes["offset_s"], -20), (performance.pedal_s.ravel(), -14)):
        level_db -= rng.uniform(0, 20)
        dullness = rng.uniform(0, 0.9)
        for time_s in times_s[(times_s > -0.2) & (times_s < samples / SAMPLE_RATE)]:
            onset = time_s * SAMPLE_RATE
            gain = 10 ** ((level_db + rng.normal(0, 4)) / 20)
            speed = log_uniform(rng, 0.7, 1.4)
            envelope = 0.0, onset + 1600, 1 / 800, onset, 1.0
            _add_voice(out, pick(rng, knocks), onset, speed, gain, dullness, *envelope, 1.0, 1.0)
    return out
