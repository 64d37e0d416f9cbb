"""What shows only in all the keys together: how many ring, how old they are, and whether they end as one."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from rtamt.network import Beliefs, CoupledLstm, Memory


def ensemble(verdict: jax.Array, beliefs: Beliefs) -> tuple[jax.Array, jax.Array]:
    """Each key's chance of being struck and of sounding (clips, keys, 2), and those keys summed up (clips, n)."""
    chances = jax.lax.stop_gradient(nn.sigmoid(jnp.stack([beliefs.struck, beliefs.sounding], axis=-1)))
    traits = nn.tanh(nn.Dense(16, name="traits")(verdict))
    pooled = jnp.einsum("ckb,ckt->cbt", chances, traits).reshape(len(chances), -1)
    return chances, jnp.concatenate([jnp.arcsinh(pooled), jnp.log1p(chances.sum(axis=1))], axis=-1)


def follow(memory: Memory, verdict: jax.Array, beliefs: Beliefs, spectrum: jax.Array) -> tuple[Memory, Beliefs]:
    """Remember the scene, and add the pedal to the beliefs. A network with no units for it hears no pedal."""
    if not memory[0].size:
        return memory, beliefs
    memory = CoupledLstm(name="scene")(memory, jnp.concatenate([ensemble(verdict, beliefs)[1], spectrum], axis=-1))
    pedal = 3 * nn.Dense(1, kernel_init=nn.initializers.zeros, name="pedal_head")(memory[1])
    return memory, beliefs._replace(pedal=jnp.broadcast_to(pedal, beliefs.pedal.shape))
