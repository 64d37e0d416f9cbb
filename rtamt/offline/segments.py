"""The BiLSTM over a whole recording, in overlapping segments.

Each segment stands alone: the forward pass starts a little before it, and the backward pass a little after.
So a CPU gives one to each core, and a GPU takes several as a batch.
"""

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np

from rtamt.audio.blocks import regroup
from rtamt.backend import cores
from rtamt.decoding.evidence import Block, Evidence, EvidenceGatherer
from rtamt.frontend.cqt import design_bank
from rtamt.models.weights import FileModel
from rtamt.offline.recording import SAMPLE_RATE
from rtamt.offline.sparse import BLOCK_FRAMES, Segment, Shape, both_ways

SEGMENT_BLOCKS = 128  # at most
_EVERY_KEY_BLOCKS = 50  # the same with no proposals, where a block holds 3 MB
_UNSPLIT_BLOCKS = 35  # any fewer gain less from a second core than their overlaps cost
_OVERLAP_BLOCKS = 3  # of a segment, with each of its neighbours
_TAIL_FRAMES = 20  # of silence, in which the last strikes still have their onset window
_GPU_BATCH = 8
_MOST_THREADS = 8  # for one recording: decoding it keeps no more busy

_pool = functools.cache(lambda: ThreadPoolExecutor(cores(), "segments"))  # shared by recordings that run side by side


def _segment_blocks(frames: float, most: int) -> int:
    """An even number of equal segments, so that two cores end together."""
    blocks = math.ceil((frames + _TAIL_FRAMES) / BLOCK_FRAMES)
    if blocks <= min(_UNSPLIT_BLOCKS, most):
        return blocks
    return math.ceil(blocks / (2 * math.ceil(blocks / (2 * most))))


def _segments(audio: Iterator[np.ndarray], hop: int, own_blocks: int) -> Iterator[Segment]:
    """A block of silence comes before the first. Beyond that, the recording's own ends need no overlap."""
    size = BLOCK_FRAMES * hop
    blocks, lead = [np.zeros(size, np.float32)], 1
    for block in regroup(itertools.chain(audio, [np.zeros(_TAIL_FRAMES * hop, np.float32)]), size):
        if len(blocks) == lead + own_blocks + _OVERLAP_BLOCKS:
            yield Segment(np.reshape(blocks, (-1, BLOCK_FRAMES, hop)), range(lead, lead + own_blocks))
            blocks, lead = blocks[-2 * _OVERLAP_BLOCKS :], _OVERLAP_BLOCKS
        blocks.append(np.pad(block, (0, size - len(block))) if len(block) < size else block)
    yield Segment(np.reshape(blocks, (-1, BLOCK_FRAMES, hop)), range(lead, len(blocks)))


def bilstm_blocks(
    model: FileModel, audio: Iterator[np.ndarray], duration_s: float, tuning_hz: float, batch: int | None = None
) -> Iterator[list[Block]]:
    """The BiLSTM's output, some segments at a time, from the audio's first hop to a little past its end.

    A batch, which a GPU takes, runs on every key: its time goes on launching kernels, however small they are.
    """
    batch = batch or (1 if jax.default_backend() == "cpu" else _GPU_BATCH)
    settings = model.network if batch == 1 else replace(model.network, proposal_width=0)
    bank = design_bank(model.front_end, SAMPLE_RATE, tuning_hz)
    work = functools.partial(both_ways, Shape(model.front_end, settings), jax.device_put(model.params), bank)
    most = SEGMENT_BLOCKS if settings.proposal_width else _EVERY_KEY_BLOCKS
    segments = _segments(audio, len(bank.drive), _segment_blocks(duration_s / model.front_end.hop_s, most))
    under_way: deque[Future[list[Block]]] = deque()
    try:
        while some := list(itertools.islice(segments, batch)):
            under_way.append(_pool().submit(work, some))
            if len(under_way) > (min(cores(), _MOST_THREADS) if batch == 1 else 1):
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        for future in under_way:
            future.cancel()


def gather_evidence(
    model: FileModel,
    audio: Iterator[np.ndarray],
    duration_s: float,
    tuning_hz: float = 440.0,
    progress: Callable[[float], object] = lambda _share: None,
) -> Evidence:
    """From mono audio at ``SAMPLE_RATE``."""
    hop_s = model.front_end.hop_samples(SAMPLE_RATE) / SAMPLE_RATE
    gatherer, done_s = EvidenceGatherer(hop_s, model.decoder.min_repeat_s), 0.0
    for blocks in bilstm_blocks(model, audio, duration_s, tuning_hz):
        gatherer.add(blocks)
        done_s += len(blocks) * BLOCK_FRAMES * hop_s
        progress(min(1, done_s / (duration_s + hop_s)))
    return gatherer.finish(duration_s)
