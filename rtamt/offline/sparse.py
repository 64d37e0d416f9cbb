"""The BiLSTM over one segment, block by block, on only the keys that matter in each.

Those are the keys that the proposal network names, and those that still sounded at the last block's end.
A silent key sends no message, so the others hardly miss it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rtamt.decoding.evidence import Block
from rtamt.frontend import features
from rtamt.frontend.cqt import CqtSettings, FilterBank
from rtamt.networks import bilstm, layers, proposals
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.layers import Params
from rtamt.networks.lstm import LstmState
from rtamt.notes import KEYS
from rtamt.offline.programs import stored

BLOCK_FRAMES = 40  # the one compiled length
_KEY_COUNTS = (6, 12, 18, 24, 36, KEYS)  # a CPU multiplies rows by sixes. Each is compiled when it is first needed.
_AHEAD_STEPS = 6  # a proposal comes some steps after its strike, and a key needs some frames before it
_LAST_FRAMES = 10
_RINGING = -1.5  # a logit


class Shape(NamedTuple):
    front_end: CqtSettings
    network: BilstmSettings


class Segment(NamedTuple):
    hops: np.ndarray  # (blocks, BLOCK_FRAMES, hop)
    own: range  # the blocks that are wanted. The rest let each pass settle.


@stored
def _listen(shape: Shape, params: Params, bank: FilterBank, state: Any, hops: jax.Array) -> tuple[Any, Any]:
    """The features, and each key's proposal logit in each step."""
    front_end, frames = features.extract(bank, state[0], hops)
    if not shape.network.proposal_width:
        return (front_end, None), (frames, jnp.ones((1, hops.shape[1], KEYS)))
    network, (logits, _) = proposals.propose(shape.network.proposal_width, params, state[1], frames)
    return (front_end, network), (frames, logits)


@stored
def _forwards(
    shape: Shape, params: Params, state: LstmState, frames: features.Features, keys: jax.Array
) -> tuple[LstmState, Any, jax.Array]:
    """Also gives each key's logit of still sounding at the end."""
    state, seen = shape.network.forward.run(params, layers.of_keys(keys, state), frames, keys)
    last = jnp.maximum(seen[0].onset_logit, seen[0].frame_logit)[-_LAST_FRAMES:].max(axis=0)
    return layers.on_all_keys(keys, state), seen, last


@stored
def _backwards(shape: Shape, params: Params, state: LstmState, seen: Any, keys: jax.Array) -> tuple[LstmState, Any]:
    state, (final, _) = bilstm.backward_pass(shape.network, params, layers.of_keys(keys, state), seen, keys)
    return layers.on_all_keys(keys, state), final


def _chosen(margins: np.ndarray) -> np.ndarray:
    """Every key with a margin above 0, and the next best, up to a compiled count. Both arrays are (clips, keys)."""
    needed = (margins > 0).sum(axis=1).max()
    count = next(count for count in _KEY_COUNTS if count >= needed)
    return np.sort(np.argsort(-margins, axis=1)[:, :count], axis=1).astype(np.int32)


def _heard(shape: Shape, params: Params, bank: FilterBank, hops: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Each block's features, and each key's highest proposal logit in it or just after it."""
    clips, width = hops.shape[2], shape.network.proposal_width
    network = proposals.network(width).initial_state(layers.all_keys(clips)) if width else None
    state, own = (features.initial_state(bank, clips), network), params["proposals"] if width else {}
    state, (frames, logits) = _listen(shape, own, bank, state, hops[0])
    for block in hops[1:]:
        state, (next_frames, next_logits) = _listen(shape, own, bank, state, block)
        yield frames, np.concatenate([logits, np.asarray(next_logits)[:_AHEAD_STEPS]]).max(axis=0)
        frames, logits = next_frames, next_logits
    yield frames, np.asarray(logits).max(axis=0)


def both_ways(shape: Shape, params: Params, bank: FilterBank, segments: list[Segment]) -> list[Block]:
    """The own blocks of a batch of segments, in the order of time."""
    lengths = np.array([len(segment.hops) for segment in segments])
    hops = np.zeros((lengths.max(), BLOCK_FRAMES, len(segments), len(bank.drive)), np.float32)
    for index, segment in enumerate(segments):
        hops[: lengths[index], :, index] = segment.hops
    every_key, passed = layers.all_keys(len(segments)), []

    state, ringing = shape.network.forward.initial_state(every_key), np.full(every_key.shape, -np.inf)
    for frames, struck in _heard(shape, params, bank, hops):
        keys = _chosen(np.maximum(struck - proposals.THRESHOLD, ringing - _RINGING))
        state, seen, last = _forwards(shape, params["forward"], state, frames, keys)
        ringing.fill(-np.inf)
        np.put_along_axis(ringing, keys, np.asarray(last), axis=1)
        passed.append((seen, keys))

    state, own = bilstm.end_state(shape.network, every_key), {"backward": params["backward"]}
    blocks: list[list[Block]] = [[] for _ in segments]
    for number in reversed(range(min(segment.own.start for segment in segments), len(hops))):
        seen, keys = passed.pop()
        state, final = _backwards(shape, own, state, seen, keys)
        for index, segment in enumerate(segments):
            if number in segment.own:
                outputs = jax.tree.map(lambda array, index=index: np.asarray(array)[:, index], final)
                blocks[index].append(Block(keys[index], outputs))
        if len(short := np.flatnonzero(lengths == number)):  # these start from a blank state at their own ends
            state = jax.tree.map(lambda array, short=short: array.at[short].set(0), state)
    return [block for some in blocks for block in reversed(some)]
