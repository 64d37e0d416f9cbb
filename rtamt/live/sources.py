"""What a live run needs of its audio, and the source that plays a file as if it were a microphone."""

import threading
import time
from abc import ABC, abstractmethod
from pathlib import Path

from rtamt.audio.blocks import regroup
from rtamt.audio.file import AudioFile, require_channel
from rtamt.errors import RtamtError
from rtamt.live.ring import RingBuffer
from rtamt.options import require_range

RING_S = 10
_FILE_BLOCK_S = 0.005


class Source(ABC):
    """Fills ``ring`` from ``start`` until ``close``, or until it sets ``ended``."""

    silence_hint: str

    def __init__(self, name: str, sample_rate: int, channels: int) -> None:
        require_range(f"the sample rate of {name}", sample_rate, 8000, 192000)
        self.name = name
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


class FileSource(Source):
    """Plays a file into the ring at real speed."""

    silence_hint = "the file is exactly silent here, as if its microphone had been muted"

    def __init__(self, path: Path, channel: int | None = None) -> None:
        self._file = AudioFile(path)
        require_channel(str(path), channel, self._file.channels)
        super().__init__(path.name, self._file.sample_rate, self._file.channels)
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._play, name="file", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _play(self) -> None:
        started = time.monotonic()
        try:
            for block in regroup(self._file.blocks(), round(_FILE_BLOCK_S * self.sample_rate)):
                due = started + (self.ring.written + len(block)) / self.sample_rate
                if self._closed.wait(max(0, due - time.monotonic())):
                    return
                self.ring.write(block)
            if self._file.damaged:
                self.error = RtamtError(f"{self._file.path} is cut short or damaged: played what it holds")
        except Exception as error:
            self.error = error
        finally:
            self.ended = True
