"""Each network maps features (examples, frames, bins) to logits (examples, frames that it answers for, keys)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.notes import KEYS
from train.papers.telila import COLUMNS, PITCHES

_DROPOUT = 0.2
_RARE = nn.initializers.constant(-3.0)  # most keys are silent; starting there saves a short run its first epochs


def _drop(x: jax.Array, training: bool) -> jax.Array:
    return nn.Dropout(_DROPOUT, deterministic=not training)(x)


class OneVersusAll(nn.Module):
    """A classifier of 100 units for each key. They share no weight, and only run side by side."""

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        hidden = nn.relu(nn.Dense(KEYS * 100)(x)).reshape(*x.shape[:2], KEYS, 100)
        out = self.param("out", nn.initializers.normal(0.1), (KEYS, 100))
        return (hidden * out).sum(axis=-1) + self.param("bias", _RARE, (KEYS,))


class Dnn(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        for _ in range(3):
            x = _drop(nn.relu(nn.Dense(256)(x)), training)
        return nn.Dense(KEYS, bias_init=_RARE)(x)


class WindowCnn(nn.Module):
    """Answers for the middle one of seven frames."""

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        x = x[..., None]
        for kernel in ((5, 25), (3, 5)):
            x = nn.Conv(50, kernel)(x)
            x = nn.tanh(x.reshape(*x.shape[:2], -1, 3, 50).max(axis=3))  # tanh rises, so pooling first is the same
        x = _drop(x.reshape(len(x), 1, -1), training)
        for width in (1000, 200):
            x = nn.sigmoid(nn.Dense(width)(x))
        return nn.Dense(KEYS, bias_init=_RARE)(x)


def _scaled(gain: float) -> nn.initializers.Initializer:
    return nn.initializers.variance_scaling(gain**2, "fan_in", "truncated_normal")


def _lstm(x: jax.Array, gain: float, *, reverse: bool) -> jax.Array:
    """One layer. The inputs' part of the gates is one product for all frames."""
    driven = nn.Dense(4 * 256, kernel_init=_scaled(gain))(x)
    feedback = nn.Dense(4 * 256, use_bias=False, kernel_init=_scaled(0.3))(jnp.eye(256))

    def step(memory: tuple[jax.Array, jax.Array], drive: jax.Array) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        admit, keep, show, candidate = jnp.split(drive + memory[1] @ feedback, 4, axis=-1)
        cell = nn.sigmoid(keep + 1) * memory[0] + nn.sigmoid(admit) * nn.tanh(candidate)
        output = nn.sigmoid(show) * nn.tanh(cell)
        return (cell, output), output

    blank = jnp.zeros((x.shape[1], 256))
    return jax.lax.scan(step, (blank, blank), driven, reverse=reverse)[1]


class Lstm(nn.Module):
    directions: int

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        x = x.swapaxes(0, 1)
        for gain in (8, 4, 4):  # with the usual first weights, little of the input reaches the third layer
            ways = [_lstm(x, gain, reverse=way > 0) for way in range(self.directions)]
            x = _drop(jnp.concatenate(ways, axis=-1), training)
        return nn.Dense(KEYS, kernel_init=_scaled(3), bias_init=_RARE)(x).swapaxes(0, 1)


class HolisticCnn(nn.Module):
    """The paper's text gives no layers, so these are ours. The convolutions run along frequency."""

    @nn.compact
    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        x = x.reshape(len(x), -1, COLUMNS)
        x = nn.relu(nn.Conv(32, (5,), strides=2)(x))
        x = nn.relu(nn.Conv(16, (3,))(x)).reshape(len(x), 1, -1)
        for width in (512, 256):
            x = nn.relu(nn.Dense(width)(x))
        return nn.Dense(PITCHES, bias_init=_RARE)(x)
