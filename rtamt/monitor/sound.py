"""Holding the input's sound in memory: the last ten minutes, and that of takes."""

import io
import itertools
import math
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np

RECENT_S = 600
MOST_BYTES = 512 * 10**6
_BLOCK_S = 0.25
_PADDED_S = 1.0  # a take may begin a little before the run did


class Block(NamedTuple):
    """Block floating point: 16 bits a sample and one scale, so a quiet input loses nothing."""

    start_s: float
    rate: int
    scale: float
    data: bytes

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.data) / 2 / self.rate


@dataclass
class Span:
    """A take's stretch of the stream."""

    start_s: float
    end_s: float = math.inf


class Sound(NamedTuple):
    """What is held of a span, which is all of it unless the first ``lost_s`` have had to go."""

    blocks: list[Block]
    start_s: float
    end_s: float
    lost_s: float


class SoundMemory:
    """The worker calls ``hear``, and any thread the rest. Past ``MOST_BYTES``, the oldest sound goes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: deque[Block] = deque()
        self._older: deque[Block] = deque()  # only those that are in a span
        self._spans: list[Span] = []
        self._hops: list[np.ndarray] = []
        self._rate, self._start_s, self._end_s = 1, 0.0, 0.0  # of those hops
        self._lost_until_s = -math.inf
        self.held_bytes = 0

    def hear(self, audio: np.ndarray, start_s: float, rate: int) -> None:
        with self._lock:
            if rate != self._rate or abs(start_s - self._end_s) > 0.5 / rate or start_s - self._start_s > _BLOCK_S:
                self._seal()
            if not self._hops:
                self._rate, self._start_s = rate, start_s
            self._hops.append(audio)
            self._end_s = start_s + len(audio) / rate

    def hold(self, span: Span) -> None:
        """Keep its sound past the ten minutes, for as long as there is room."""
        with self._lock:
            self._spans.append(span)

    def holds(self, span: Span) -> bool:
        return span.end_s > self._lost_until_s

    def sound(self, span: Span) -> Sound:
        with self._lock:
            self._seal()
            held = [*self._older, *self._recent]
        blocks = [block for block in held if block.end_s > span.start_s and block.start_s < span.end_s]
        first_s = blocks[0].start_s if blocks else span.start_s
        start_s = first_s if first_s > span.start_s + _PADDED_S else span.start_s
        return Sound(blocks, start_s, span.end_s, start_s - span.start_s)

    def _seal(self) -> None:
        if not self._hops:
            return
        audio, self._hops = np.concatenate(self._hops), []
        scale = 2.0 ** (math.ceil(math.log2(max(np.abs(audio).max(), 1e-9))) - 15)
        data = np.rint(audio / scale).clip(-32768, 32767).astype(np.int16).tobytes()
        self._recent.append(Block(self._start_s, self._rate, scale, data))
        self.held_bytes += len(data)
        while self._recent[0].end_s < self._end_s - RECENT_S - _PADDED_S:
            block = self._recent.popleft()
            if any(block.end_s > span.start_s and block.start_s < span.end_s for span in self._spans):
                self._older.append(block)
            else:
                self.held_bytes -= len(block.data)
        while self.held_bytes > MOST_BYTES:
            block = (self._older or self._recent).popleft()
            self.held_bytes -= len(block.data)
            self._lost_until_s = block.end_s


def _stretches(sound: Sound) -> Iterator[tuple[int, np.ndarray]]:
    """Each with its rate. What a dropout or a change of input left out is silence, so later times stay true."""
    at_s = sound.start_s
    for block in sound.blocks:
        gap = round((block.start_s - at_s) * block.rate)
        for done in range(0, gap, block.rate):
            yield block.rate, np.zeros(min(block.rate, gap - done))
        end_s = min(block.end_s, sound.end_s)
        samples = np.frombuffer(block.data, np.int16)[max(0, -gap) : round((end_s - block.start_s) * block.rate)]
        if len(samples):
            yield block.rate, samples * block.scale
        at_s = end_s


def _frames(sound: Sound, rate: int, sample_format: str) -> Iterator[av.AudioFrame]:
    """At one rate, and turned down if an input went past full scale."""
    full_scale = max(1, 2**15 * max(block.scale for block in sound.blocks))
    for own_rate, stretches in itertools.groupby(_stretches(sound), key=lambda stretch: stretch[0]):
        resampler = av.AudioResampler(sample_format, "mono", rate)
        for _, samples in stretches:
            frame = av.AudioFrame.from_ndarray((samples / full_scale).astype(np.float32)[None], "flt", "mono")
            frame.sample_rate = own_rate
            yield from resampler.resample(frame)
        yield from resampler.resample(None)


def as_samples(sound: Sound, rate: int) -> np.ndarray:
    samples, done = np.zeros(round((sound.blocks[-1].end_s - sound.start_s + 1) * rate), np.float32), 0
    for frame in _frames(sound, rate, "flt"):
        samples[done : done + frame.samples] = frame.to_ndarray()[0]
        done += frame.samples
    return samples[:done]


def as_flac(sound: Sound) -> bytes:
    """Mono, in 24 bits, at the highest rate of the inputs that it came from."""
    rate = max(block.rate for block in sound.blocks)
    with av.open(file := io.BytesIO(), "w", format="flac") as container:
        stream = container.add_stream("flac", rate=rate, layout="mono", format="s32")
        for frame in itertools.chain(_frames(sound, rate, "s32"), [None]):
            container.mux(stream.encode(frame))
    return file.getvalue()
