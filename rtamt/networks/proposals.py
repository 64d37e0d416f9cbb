"""The light pass over a file: a small CNN, at a quarter of the frame rate, that proposes which keys were struck.

It has to miss little, and may be wrong often: the BiLSTM then judges those keys, and skips the rest.
"""

import jax

from rtamt.frontend.features import Features
from rtamt.networks import layers
from rtamt.networks.cnn import CnnSettings, CnnState

STEP_FRAMES = 4
THRESHOLD = -1.5  # a logit
AGES_S = 0.03, 0.12  # a proposal speaks of a strike this long before its step's end


def network(width: int) -> CnnSettings:
    return CnnSettings(
        layers.PARTIAL_OFFSETS[:17],
        input_width=width,
        column_width=width // 2,
        width=width,
        semitone_width=32,
        scene_units=0,
        second_chance=False,
    )


def propose(
    width: int, params: layers.Params, state: CnnState, frames: Features
) -> tuple[CnnState, tuple[jax.Array, jax.Array]]:
    """A logit for each (step, clip, key), and the auxiliary one that training uses too."""
    steps = jax.tree.map(lambda array: array.reshape(-1, STEP_FRAMES, *array.shape[1:]).mean(axis=1), frames)
    keys = layers.all_keys(frames.level_db.shape[1])
    state, (outputs, hidden) = network(width).run(params, state, steps, keys)
    return state, (outputs.onset_logit, hidden.aux_logits[0][..., 0])
