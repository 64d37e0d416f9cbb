"""What a live run needs of its audio, and the source that plays a file as if it were a microphone."""

import itertools
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rtamt.audio.blocks import regroup
from rtamt.audio.file import AudioFile, require_channel
from rtamt.errors import RtamtError
from rtamt.live.ring import RingBuffer
from rtamt.options import require_range

RING_S = 10
_BLOCK_S = 0.005


class Source(ABC):
    """Fills ``ring`` from ``start`` until ``close``, or until it sets ``ended``."""

    silence_hint: str | None = None  # what to say if it gives exact zeros

    def __init__(self, name: str, sample_rate: int, channels: int) -> None:
        require_range(f"the sample rate of {name}", sample_rate, 8000, 192000)
        self.name = name
        self.description = f"{name} at {sample_rate} Hz"
        self.sample_rate = sample_rate
        self.channels = channels
        self.ring = RingBuffer(RING_S * sample_rate, channels)
        self.ended = False
        self.error: Exception | None = None  # why it ended, unless it just ran out

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def lost_samples(self) -> int:
        """How much audio went missing before it reached the ring, since the last call."""
        return 0


class PacedSource(Source):
    """Writes its ``_blocks`` into the ring at real speed."""

    def __init__(self, name: str, sample_rate: int, channels: int) -> None:
        super().__init__(name, sample_rate, channels)
        self._closed = False

    @abstractmethod
    def _blocks(self, size: int) -> Iterator[np.ndarray]: ...

    def start(self) -> None:
        threading.Thread(target=self._play, name="source", daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _play(self) -> None:
        started = time.perf_counter()
        try:
            for block in self._blocks(round(_BLOCK_S * self.sample_rate)):
                due = started + (self.ring.written + len(block)) / self.sample_rate
                if (early_s := due - time.perf_counter()) > 0:  # late blocks come in a heap, as a sound card's do
                    time.sleep(early_s)  # on Windows, an event's wait is in steps of 16 ms
                if self._closed:
                    return
                self.ring.write(block)
        except Exception as error:
            self.error = error
        self.ended = True


class FileSource(PacedSource):
    silence_hint = "the file is exactly silent here, as if its microphone had been muted"

    def __init__(self, path: Path, channel: int | None = None) -> None:
        self._file = AudioFile(path)
        require_channel(str(path), channel, self._file.channels)
        super().__init__(path.name, self._file.sample_rate, self._file.channels)

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        yield from regroup(self._file.blocks(), size)
        if self._file.damaged:
            raise RtamtError(f"{self._file.path} is cut short or damaged: played what it holds")


class Silence(PacedSource):
    """Keeps a session's clock running while it has no input."""

    def __init__(self, sample_rate: int = 48000) -> None:
        super().__init__("no input", sample_rate, 1)

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        return itertools.repeat(np.zeros((size, 1), np.float32))
