"""The BiLSTM over a whole recording, in overlapping segments.

Each segment stands alone: the forward pass starts a little before it, and the backward pass a little after.
So a CPU gives one to each core, a GPU takes several as a batch, and all get the same result.
"""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rtamt.audio.blocks import regroup
from rtamt.frontend.cqt import FilterBank, design_bank
from rtamt.models.weights import FileModel
from rtamt.networks import bilstm, layers
from rtamt.networks.bilstm import BilstmSettings
from rtamt.networks.forward import StreamState, forward, initial_state
from rtamt.networks.outputs import BilstmOutputs
from rtamt.offline.recording import SAMPLE_RATE

BLOCK_FRAMES = 150  # the one compiled length, and the overlap at each end
SEGMENT_BLOCKS = 20
_TAIL_FRAMES = 20  # of silence, in which the last strikes still have their onset window
_MOST_THREADS = 4  # each holds 150 MB
_GPU_BATCH = 8

_backwards = jax.jit(bilstm.backward_pass, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=5, keep_unused=True)
def _forwards(
    settings: BilstmSettings,
    params: layers.Params,
    bank: FilterBank,
    state: StreamState,
    hops: jax.Array,
    _spare: jax.Array,
) -> tuple[StreamState, Any]:
    """The keys' hidden values take over ``_spare``'s memory. New arrays that size fragment the heap by gigabytes."""
    return forward(settings.forward, params["forward"], bank, state, hops)


def _segments(audio: Iterator[np.ndarray], hop: int) -> Iterator[np.ndarray]:
    """Each is (blocks, BLOCK_FRAMES, hop), with one block of overlap at each end."""
    size = BLOCK_FRAMES * hop
    before, after = np.zeros(size, np.float32), np.zeros(size + _TAIL_FRAMES * hop, np.float32)
    blocks: list[np.ndarray] = []
    for block in regroup(itertools.chain([before], audio, [after]), size):
        blocks.append(np.pad(block, (0, size - len(block))).reshape(-1, hop))
        if len(blocks) == SEGMENT_BLOCKS + 2:
            yield np.stack(blocks)
            blocks = blocks[-2:]
    if len(blocks) > 2:
        yield np.stack(blocks)


def _both_ways(
    settings: BilstmSettings,
    params: layers.Params,
    bank: FilterBank,
    batch: int,
    own: threading.local,
    segments: list[np.ndarray],
) -> list[BilstmOutputs]:
    """The output for up to ``batch`` segments, block by block in the order of time."""
    hops = np.zeros((*segments[0].shape[:2], batch, len(bank.drive)), np.float32)
    for index, segment in enumerate(segments):
        hops[: len(segment), :, index] = segment
    keys = layers.all_keys(batch)
    state, seen = initial_state(settings.forward, bank, batch), []
    spares = vars(own).setdefault("spares", [])
    for block in hops:
        spare = spares.pop() if spares else jnp.zeros((BLOCK_FRAMES, *keys.shape, 2 * settings.forward.width))
        state, output = _forwards(settings, params, bank, state, block, spare)
        seen.append(output)
    later, settled = bilstm.end_state(settings, keys), deque[BilstmOutputs]()
    for number in range(len(hops) - 1, 0, -1):
        later, (final, _) = _backwards(settings, params, later, seen[number], keys)
        settled.appendleft(jax.device_get(final))
        # A recording's last segment may be short, and must start from a blank state at its own end.
        begun = np.array([number < len(segment) for segment in segments] + [False] * (batch - len(segments)))
        if not begun.all():
            later = jax.tree.map(lambda array, begun=begun: (array.T * begun).T, later)
    spares += [hidden.keys for _, hidden in seen]
    return [
        jax.tree.map(lambda array, index=index: array[:, index], final)
        for index, segment in enumerate(segments)
        for final in itertools.islice(settled, len(segment) - 2)
    ]


def bilstm_outputs(
    model: FileModel, audio: Iterator[np.ndarray], tuning_hz: float, batch: int | None = None
) -> Iterator[BilstmOutputs]:
    """The BiLSTM's output, from the audio's first hop to a little past its end."""
    on_cpu = jax.default_backend() == "cpu"
    batch = batch or (1 if on_cpu else _GPU_BATCH)
    threads = min(os.cpu_count() or 1, _MOST_THREADS) if on_cpu else 1
    bank = design_bank(model.front_end, SAMPLE_RATE, tuning_hz)
    work = functools.partial(_both_ways, model.network, jax.device_put(model.params), bank, batch, threading.local())
    segments = _segments(audio, len(bank.drive))
    under_way: deque[Future[list[BilstmOutputs]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while some := list(itertools.islice(segments, batch)):
            under_way.append(pool.submit(work, some))
            if len(under_way) > threads:
                yield from under_way.popleft().result()
        while under_way:
            yield from under_way.popleft().result()
