"""The pedal shows only in all the keys together: how many ring, how old they are, and whether they end as one."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.networks.layers import Cifg, Memory
from rtamt.networks.outputs import FrameOutputs


def pool_keys(key_features: jax.Array, outputs: FrameOutputs) -> tuple[jax.Array, jax.Array]:
    """Each key's onset and frame probabilities (..., keys, 2), and the keys' sum (..., n), weighted by them."""
    chances = jax.lax.stop_gradient(nn.sigmoid(jnp.stack([outputs.onset_logit, outputs.frame_logit], axis=-1)))
    traits = nn.tanh(nn.Dense(16, name="traits")(key_features))
    pooled = jnp.einsum("fckb,fckt->fcbt", chances, traits).reshape(*chances.shape[:2], -1)
    return chances, jnp.concatenate([jnp.arcsinh(pooled), jnp.log1p(chances.sum(axis=2))], axis=-1)


def track(
    memory: Memory, key_features: jax.Array, outputs: FrameOutputs, spectrum: jax.Array
) -> tuple[Memory, FrameOutputs]:
    """Add the pedal to the outputs, by a small LSTM over the pooled keys. With no units there is no pedal."""
    if not memory.cell.size:
        return memory, outputs
    pooled = pool_keys(key_features, outputs)[1]
    memory, hidden = Cifg(name="scene")(memory, jnp.concatenate([pooled, spectrum], axis=-1))
    pedal = 3 * nn.Dense(1, name="pedal_head")(hidden)
    return memory, outputs._replace(pedal_logit=jnp.broadcast_to(pedal, outputs.pedal_logit.shape))
