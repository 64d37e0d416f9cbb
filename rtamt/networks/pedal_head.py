"""What shows only in all the keys together: how many ring, how old they are, and whether they end as one."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.networks.layers import CifgCell, Memory
from rtamt.networks.outputs import FrameOutputs


def pool_keys(key_features: jax.Array, outputs: FrameOutputs) -> tuple[jax.Array, jax.Array]:
    """Each key's chance of being struck and of sounding (clips, keys, 2), and those keys summed up (clips, n)."""
    chances = jax.lax.stop_gradient(nn.sigmoid(jnp.stack([outputs.onset_logit, outputs.frame_logit], axis=-1)))
    traits = nn.tanh(nn.Dense(16, name="traits")(key_features))
    pooled = jnp.einsum("ckb,ckt->cbt", chances, traits).reshape(len(chances), -1)
    return chances, jnp.concatenate([jnp.arcsinh(pooled), jnp.log1p(chances.sum(axis=1))], axis=-1)


def track(
    memory: Memory, key_features: jax.Array, outputs: FrameOutputs, spectrum: jax.Array
) -> tuple[Memory, FrameOutputs]:
    """Remember the scene, and add the pedal to the outputs. A network with no units for it hears no pedal."""
    if not memory[0].size:
        return memory, outputs
    memory = CifgCell(name="scene")(memory, jnp.concatenate([pool_keys(key_features, outputs)[1], spectrum], axis=-1))
    pedal = 3 * nn.Dense(1, kernel_init=nn.initializers.zeros, name="pedal_head")(memory[1])
    return memory, outputs._replace(pedal_logit=jnp.broadcast_to(pedal, outputs.pedal_logit.shape))
