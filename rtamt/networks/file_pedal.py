"""The sustain pedal of a file: dilated convolutions over the whole scene, 2.5 s each way."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.networks import layers

_DILATIONS = (1, 2, 4, 8, 16, 32, 1)
OWN_COLUMNS = 69  # beside those that grow with the CQT and the BiLSTM
REACH = sum(_DILATIONS)  # in steps


class FilePedal(nn.Module):
    width: int

    @nn.compact
    def __call__(self, rows: jax.Array) -> jax.Array:
        """From (windows, steps, features) to a logit."""
        hidden = nn.Dense(self.width, name="scene")(rows)
        for number, dilation in enumerate(_DILATIONS):
            padded = jnp.pad(hidden, ((0, 0), (dilation, dilation), (0, 0)))
            taps = padded[:, : -2 * dilation], hidden, padded[:, 2 * dilation :]
            mixed = layers.relu_layer(f"taps_{number}", self.width, *taps)
            hidden += nn.Dense(self.width, name=f"residual_{number}")(mixed)
        return 2 * nn.Dense(1, name="head")(nn.relu(hidden))
