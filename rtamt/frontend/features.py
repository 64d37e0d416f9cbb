"""From audio to the networks' input: 15 numbers for each CQT bin, and the frame's level.

Only the level depends on the input gain, so a quiet microphone looks like a loud one. Each feature is a log ratio of
two powers, or the phase between two filters. Its scale and shift bring it to about zero mean and unit variance on
piano music. They are part of the weights format: trained weights rely on their exact values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rtamt.backend import zeros
from rtamt.frontend import cqt

BASE_PER_BIN = 5
FINE_PER_BIN = 10
_RANGE = 1e-8  # of power: what lies 80 dB under the loudest bin is not told apart
_SILENCE = 1e-15
_SHORT_DECAY = 0.7  # a frame, of an exponential moving average: a time constant of 28 ms
_LONG_DECAY = 0.95  # 195 ms
_PHASE_SCALE = 1.3  # the sine of a random phase has a deviation of 0.7
_LIMIT = 5  # in deviations. A sound out of exact silence would otherwise reach 30.


class _Phasor(NamedTuple):
    """Complex numbers as two real arrays, which is how the filters keep them."""

    real: jax.Array
    imaginary: jax.Array

    @property
    def power(self) -> jax.Array:
        return self.real**2 + self.imaginary**2

    def times_conjugate(self, other: "_Phasor", scale: jax.Array | float = 1.0) -> "_Phasor":
        """The angle of the result is the phase between the two."""
        return _Phasor(
            scale * (self.real * other.real + self.imaginary * other.imaginary),
            scale * (self.imaginary * other.real - self.real * other.imaginary),
        )


class _PredictorState(NamedTuple):
    """Moving averages for a first-order linear predictor of one stage of each bin."""

    correlation: _Phasor  # of a frame with the next
    power: jax.Array
    error: jax.Array  # the power of the prediction error


class Averages(NamedTuple):
    """Each array is (clips, bins)."""

    power: jax.Array
    long_power: jax.Array
    peak_power: jax.Array
    predictors: tuple[_PredictorState, _PredictorState]  # of the first two stages


class FrontEndState(NamedTuple):
    filters: cqt.CqtState
    averages: Averages


class Features(NamedTuple):
    base: jax.Array  # (frames, clips, semitones, 3 bins * BASE_PER_BIN)
    fine: jax.Array  # (frames, clips, semitones, 3 bins * FINE_PER_BIN)
    level_db: jax.Array  # (frames, clips): the loudest bin


def initial_state(bank: cqt.FilterBank, clips: int) -> FrontEndState:
    blank = zeros(clips, bank.rotation.shape[1])
    predictor = _PredictorState(_Phasor(blank, blank), blank, blank)
    return FrontEndState(bank.initial_state(clips), Averages(blank, blank, blank, (predictor, predictor)))


def _follow(update: Callable[[jax.Array, jax.Array], jax.Array], state: Any, values: Any) -> tuple[Any, Any]:
    """The state after all the frames, and before each. Only this is done frame by frame, which a CPU is slow at."""
    return jax.lax.scan(lambda past, new: (jax.tree.map(update, past, new), past), state, values)


def _average(decay: float, state: Any, values: Any) -> tuple[Any, Any]:
    return _follow(lambda past, new: decay * past + (1 - decay) * new, state, values)


def _prediction_error(
    state: _PredictorState, last: _Phasor, now: _Phasor, floor: jax.Array
) -> tuple[_PredictorState, jax.Array, jax.Array]:
    """Complex-domain onset detection. A ringing partial turns and decays alike in each frame, so it can be predicted.

    A new strike breaks the prediction, even if it is no louder. Gives the error's power, and its average so far.
    """
    moments, (correlation, power) = _average(_SHORT_DECAY, state[:2], (last.times_conjugate(now), last.power))
    expected = last.times_conjugate(correlation, 1 / (power + floor))
    error = _Phasor(now.real - expected.real, now.imaginary - expected.imaginary).power
    usual, usual_before = _average(_SHORT_DECAY, state.error, error)
    return _PredictorState(moments[0], moments[1], usual), error, usual_before


def extract(bank: cqt.FilterBank, state: FrontEndState, hops: jax.Array) -> tuple[FrontEndState, Features]:
    """Features for ``hops`` (frames, clips, hop), carrying on from ``state``."""
    filters, stages = cqt.advance(bank, state.filters, hops)
    past, before = state.averages, jnp.concatenate([state.filters.stages[None], stages[:-1]])
    (first, second, third, fourth), (last_first, last_second, _, _) = (
        [_Phasor(some[:, :, 0, each], some[:, :, 1, each]) for each in range(cqt.STAGES)] for some in (stages, before)
    )
    loudest = second.power.max(axis=-1, keepdims=True) + _SILENCE
    floor = loudest * _RANGE + _SILENCE
    power, power_before = _average(_SHORT_DECAY, past.power, second.power)
    long_power, long_power_before = _average(_LONG_DECAY, past.long_power, fourth.power)
    peak, peak_before = _follow(lambda old, new: jnp.maximum(_LONG_DECAY * old, new), past.peak_power, fourth.power)

    def ratio(power: jax.Array, other: jax.Array) -> jax.Array:
        return jnp.log((power + floor) / (other + floor))

    def phase(one: _Phasor, other: _Phasor) -> _Phasor:
        scale = _PHASE_SCALE * jax.lax.rsqrt(one.power + floor) * jax.lax.rsqrt(other.power + floor)
        return one.times_conjugate(other, scale)

    def by_semitone(per_bin: list[jax.Array]) -> jax.Array:
        stacked = jnp.stack(per_bin, axis=-1).clip(-_LIMIT, _LIMIT)
        return stacked.reshape(*stages.shape[:2], -1, cqt.BINS_PER_SEMITONE * len(per_bin))

    level = jnp.log((second.power + floor) / loudest) / 3 + 2.5
    # An earlier stage reacts sooner than a later one. So these jump at an attack, each over its own span of time.
    slow_attack = ratio(second.power, fourth.power) / 2 - 0.7
    fast_attack = ratio(first.power, second.power) / 2 - 1
    flux = ratio(second.power, power_before) / 1.2 + 0.3
    # The phase across one stage is that stage's response, which tells how far a partial is from the bin's centre.
    detuning, early_detuning, late_detuning = phase(second, third), phase(second, first), phase(fourth, third)
    # Two neighbouring bins keep in step while they hold one partial.
    coherence = phase(second, _Phasor(*(jnp.pad(part[..., 1:], ((0, 0), (0, 0), (0, 1))) for part in second)))
    first_state, first_error, first_usual = _prediction_error(past.predictors[0], last_first, first, floor)
    second_state, second_error, second_usual = _prediction_error(past.predictors[1], last_second, second, floor)
    early_novelty = ratio(first_error, first_usual) / 1.5 + 0.4
    novelty = ratio(second_error, second_usual) / 1.5 + 0.4
    unpredicted_share = ratio(second_error, second.power) / 2 + 1.2
    # Beating strings swell too, but only a strike passes their earlier level.
    over_peak = ratio(second.power, peak_before) / 1.5
    over_average = ratio(fourth.power, long_power_before) / 2 + 0.4

    base = [level, slow_attack, fast_attack, flux, detuning.imaginary]
    fine = [*early_detuning, late_detuning.imaginary, *coherence]
    fine += [early_novelty, novelty, unpredicted_share, over_peak, over_average]
    averages = Averages(power, long_power, peak, (first_state, second_state))
    level_db = 10 * jnp.log10(loudest[..., 0])
    return FrontEndState(filters, averages), Features(by_semitone(base), by_semitone(fine), level_db)
