"""From audio to what the network sees: five numbers for each CQT bin, and the frame's level.

Only the level depends on the input gain, so a quiet microphone looks like a loud one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from rtamt import cqt
from rtamt.backend import zeros

FEATURES_PER_BIN = 5
_RANGE = 1e-8  # of power: what lies 80 dB under the loudest bin is not told apart
_SILENCE = 1e-15
_MEMORY = 0.7  # of the past power, per frame


class FrontEndState(NamedTuple):
    filters: cqt.CqtState
    past_power: jax.Array  # (clips, bins)


class Features(NamedTuple):
    semitones: jax.Array  # (frames, clips, semitones, 3 bins * FEATURES_PER_BIN)
    level_db: jax.Array  # (frames, clips): the loudest bin


def initial_state(bank: cqt.FilterBank, clips: int) -> FrontEndState:
    return FrontEndState(bank.initial_state(clips), zeros(clips, bank.rotation.shape[1]))


def extract(bank: cqt.FilterBank, state: FrontEndState, hops: jax.Array) -> tuple[FrontEndState, Features]:
    """Features for ``hops`` (frames, clips, hop), carrying on from ``state``."""
    filters, stages = cqt.advance(bank, state.filters, hops)
    real, imaginary = jnp.unstack(stages, axis=2)
    first, second, third, fourth = jnp.unstack(real**2 + imaginary**2, axis=2)
    past_power, past = jax.lax.scan(
        lambda past, now: (_MEMORY * past + (1 - _MEMORY) * now, past), state.past_power, second
    )
    loudest = second.max(axis=-1, keepdims=True) + _SILENCE
    floor = loudest * _RANGE + _SILENCE
    power = second + floor
    cross = real[:, :, 2] * imaginary[:, :, 1] - imaginary[:, :, 2] * real[:, :, 1]
    per_bin = [
        jnp.log(power / loudest) / 3 + 2.5,
        # These three ratios jump at an attack, each over its own span of time.
        jnp.log(power / (fourth + floor)) / 2 - 0.7,
        jnp.log((first + floor) / power) / 2 - 1,
        jnp.log(power / (past + floor)) / 1.2 + 0.3,
        # The sine of the phase between two stages tells how far a partial is from the bin's centre.
        1.3 * cross * jax.lax.rsqrt(power) * jax.lax.rsqrt(third + floor),
    ]
    stacked = jnp.clip(jnp.stack(per_bin, axis=-1), -5, 5)
    semitones = stacked.reshape(*hops.shape[:2], -1, cqt.BINS_PER_SEMITONE * FEATURES_PER_BIN)
    return FrontEndState(filters, past_power), Features(semitones, 10 * jnp.log10(loudest[..., 0]))
