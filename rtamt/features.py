"""From audio to what the network sees: numbers for each CQT bin, and the frame's level.

Only the level depends on the input gain, so a quiet microphone looks like a loud one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from rtamt import cqt
from rtamt.backend import zeros

FEATURES_PER_BIN = 5
DETAILS_PER_BIN = 10
_RANGE = 1e-8  # of power: what lies 80 dB under the loudest bin is not told apart
_SILENCE = 1e-15
_MEMORY = 0.7  # of the past, per frame
_LONG_MEMORY = 0.95


class _Phasor(NamedTuple):
    """Complex numbers as two real arrays, which is how the filters keep them."""

    real: jax.Array
    imaginary: jax.Array

    @property
    def power(self) -> jax.Array:
        return self.real**2 + self.imaginary**2

    def against(self, other: "_Phasor", scale: jax.Array | float = 1.0) -> "_Phasor":
        """Times the other's conjugate, so that the angle is the phase between the two."""
        return _Phasor(
            scale * (self.real * other.real + self.imaginary * other.imaginary),
            scale * (self.imaginary * other.real - self.real * other.imaginary),
        )


class _Habit(NamedTuple):
    """Running means of what one stage of each bin does from frame to frame."""

    turn: _Phasor  # the last frame against the next
    power: jax.Array
    error: jax.Array  # the power of what the first two failed to foresee


class Past(NamedTuple):
    """Each array is (clips, bins)."""

    power: jax.Array
    long_power: jax.Array
    peak_power: jax.Array
    habits: tuple[_Habit, _Habit]  # of the first two stages


class FrontEndState(NamedTuple):
    filters: cqt.CqtState
    past: Past


class Features(NamedTuple):
    semitones: jax.Array  # (frames, clips, semitones, 3 bins * FEATURES_PER_BIN)
    details: jax.Array  # (frames, clips, semitones, 3 bins * DETAILS_PER_BIN)
    level_db: jax.Array  # (frames, clips): the loudest bin


def initial_state(bank: cqt.FilterBank, clips: int) -> FrontEndState:
    blank = zeros(clips, bank.rotation.shape[1])
    habit = _Habit(_Phasor(blank, blank), blank, blank)
    return FrontEndState(bank.initial_state(clips), Past(blank, blank, blank, (habit, habit)))


def _foresee(habit: _Habit, last: _Phasor, now: _Phasor, floor: jax.Array) -> tuple[_Habit, jax.Array]:
    """A ringing partial turns and fades alike in each frame. What breaks that is new, even if it is no louder."""
    expected = last.against(habit.turn, 1 / (habit.power + floor))
    error = _Phasor(now.real - expected.real, now.imaginary - expected.imaginary).power
    newest = _Habit(last.against(now), last.power, error)
    return jax.tree.map(lambda past, new: _MEMORY * past + (1 - _MEMORY) * new, habit, newest), error


def _frame(before: tuple[jax.Array, Past], stages: jax.Array) -> tuple[tuple[jax.Array, Past], Features]:
    last, past = before
    first, second, third, fourth = (_Phasor(stages[:, 0, each], stages[:, 1, each]) for each in range(cqt.STAGES))
    loudest = second.power.max(axis=-1, keepdims=True) + _SILENCE
    floor = loudest * _RANGE + _SILENCE

    def ratio(power: jax.Array, other: jax.Array) -> jax.Array:
        return jnp.log((power + floor) / (other + floor))

    def phase(one: _Phasor, other: _Phasor) -> _Phasor:
        return one.against(other, 1.3 * jax.lax.rsqrt(one.power + floor) * jax.lax.rsqrt(other.power + floor))

    def by_semitone(per_bin: list[jax.Array]) -> jax.Array:
        return jnp.stack(per_bin, axis=-1).clip(-5, 5).reshape(len(stages), -1, cqt.BINS_PER_SEMITONE * len(per_bin))

    per_bin = [
        jnp.log((second.power + floor) / loudest) / 3 + 2.5,
        # These three ratios jump at an attack, each over its own span of time.
        ratio(second.power, fourth.power) / 2 - 0.7,
        ratio(first.power, second.power) / 2 - 1,
        ratio(second.power, past.power) / 1.2 + 0.3,
        # The sine of the phase between two stages tells how far a partial is from the bin's centre.
        phase(second, third).imaginary,
    ]
    first_habit, first_error = _foresee(past.habits[0], _Phasor(last[:, 0, 0], last[:, 1, 0]), first, floor)
    second_habit, second_error = _foresee(past.habits[1], _Phasor(last[:, 0, 1], last[:, 1, 1]), second, floor)
    next_bin = _Phasor(*(jnp.pad(part[:, 1:], ((0, 0), (0, 1))) for part in second))
    details = [
        *phase(second, first),
        phase(fourth, third).imaginary,
        *phase(second, next_bin),
        ratio(first_error, past.habits[0].error) / 1.5 + 0.4,
        ratio(second_error, past.habits[1].error) / 1.5 + 0.4,
        ratio(second_error, second.power) / 2 + 1.2,
        # Beating strings swell too, but only a strike passes their earlier level.
        ratio(second.power, past.peak_power) / 1.5,
        ratio(fourth.power, past.long_power) / 2 + 0.4,
    ]
    past = Past(
        _MEMORY * past.power + (1 - _MEMORY) * second.power,
        _LONG_MEMORY * past.long_power + (1 - _LONG_MEMORY) * fourth.power,
        jnp.maximum(_LONG_MEMORY * past.peak_power, fourth.power),
        (first_habit, second_habit),
    )
    return (stages, past), Features(by_semitone(per_bin), by_semitone(details), 10 * jnp.log10(loudest[:, 0]))


def extract(bank: cqt.FilterBank, state: FrontEndState, hops: jax.Array) -> tuple[FrontEndState, Features]:
    """Features for ``hops`` (frames, clips, hop), carrying on from ``state``."""
    filters, stages = cqt.advance(bank, state.filters, hops)
    (_, past), frames = jax.lax.scan(_frame, (state.filters.stages, state.past), stages)
    return FrontEndState(filters, past), frames
