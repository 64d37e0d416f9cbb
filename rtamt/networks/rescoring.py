"""Judging each candidate strike by those around it: a graph network over a file's candidates, in order of time.

A frame network hears a key for a moment. This one sees the chord that a doubtful note would complete, the chords
before and after it, and how that key sounds elsewhere.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from rtamt.networks import layers

REACH = 20  # candidates, each way, in one round of messages
ROUNDS = 2
TIME, KEY, LOGIT, VELOCITY = range(4)  # a row's first columns. Its features follow.
OWN_COLUMNS = 74  # before the BiLSTM's hidden values
_INTERVALS = np.array([0, *(sign * each for each in (1, 2, 3, 4, 5, 7, 12, 19, 24, 28) for sign in (1, -1))])
_SPANS_S = np.array([0.015, 0.04, 0.15, 0.5, 1.5], np.float32)
_UNRELATED_S = 4.0


def _around(rows: jax.Array) -> jax.Array:
    """From (..., candidates, n) to each one's neighbours: (..., 2 * REACH, candidates, n)."""
    padded, count = jnp.pad(rows, ((0, 0), (REACH, REACH), (0, 0))), rows.shape[1]
    return jnp.stack([padded[:, start : start + count] for start in range(2 * REACH + 1) if start != REACH], axis=1)


class Rescorer(nn.Module):
    width: int

    @nn.compact
    def __call__(self, rows: jax.Array) -> jax.Array:
        """From (windows, candidates, columns) to a logit and a velocity. A row of zeros is padding."""
        present = rows.any(axis=-1, keepdims=True)
        own = jnp.concatenate([rows[..., :LOGIT], present * nn.sigmoid(rows[..., LOGIT, None] + 1)], axis=-1)
        later_s, interval, weight = jnp.split(_around(own) - own[:, None] * np.array([1, 1, 0], "f4"), 3, axis=-1)
        closeness = jnp.exp(-jnp.abs(later_s) / _SPANS_S)
        steps = [interval / 24, jnp.abs(interval) / 24, interval == _INTERVALS]
        edges = jnp.concatenate([closeness, jnp.sign(later_s) * closeness[..., 1:], *steps], axis=-1)
        weight *= jnp.abs(later_s) < _UNRELATED_S

        hidden = nn.Dense(2 * self.width, name="candidate")(rows[..., VELOCITY + 1 :])
        for number in range(ROUNDS):
            sender, receiver = jnp.split(nn.Dense(2 * self.width, name=f"ends_{number}")(nn.relu(hidden)), 2, axis=-1)
            link = 3 * nn.Dense(self.width, use_bias=False, name=f"edges_{number}")(edges)
            messages = weight * nn.relu(_around(sender) + receiver[:, None] + link)
            chord, passage = (messages * closeness[..., 1:2]).sum(axis=1) / 2, messages.sum(axis=1) / REACH
            mixed = layers.relu_layer(f"mixing_{number}", 2 * self.width, nn.relu(hidden), chord, passage)
            hidden += nn.Dense(2 * self.width, name=f"residual_{number}")(mixed)
        return rows[..., LOGIT : VELOCITY + 1] + nn.Dense(2, name="head")(nn.relu(hidden)) * np.array([2, 10], "f4")
