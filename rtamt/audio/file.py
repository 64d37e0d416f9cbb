"""Reading the sound of any file that FFmpeg's libraries know, in blocks."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from rtamt.errors import RtamtError
from rtamt.options import require_range

# Tags are often not UTF-8. PyAV 19, which needs Python 3.12, no longer minds.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_SHORTFALL_S = 0.3  # encoders pad and trim by less than this


def require_channel(name: str, channel: int | None, channels: int) -> None:
    if channel is not None and not 1 <= channel <= channels:
        raise RtamtError(f"{name} has no input channel {channel}: it has {channels}, counted from 1")


class AudioFile:
    """A file's first sound track. Opening it reads only the header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise RtamtError(f"cannot read {path} as audio: it is a folder or a pipe, not a file")
        with self._open() as container:
            if not container.streams.audio:
                raise RtamtError(f"{path} holds no sound")
            stream = container.streams.audio[0]
            codec = stream.codec_context
            if codec is None or not codec.sample_rate or not codec.channels:
                raise RtamtError(f"cannot read {path} as audio: it is damaged, or in an unknown encoding")
            self.sample_rate: int = codec.sample_rate
            self.channels: int = codec.channels
            self.stated_s = (container.duration or 0) / av.time_base
            if stream.duration and stream.time_base:
                self.stated_s = float(stream.duration * stream.time_base)
            # The length may be a video's, or only a guess from the file's size and first bit rate.
            guessed = math.isclose(self.stated_s * (codec.bit_rate or 0) / 8, path.stat().st_size, rel_tol=0.01)
            self._own_length = not guessed and (bool(stream.duration) or len(container.streams) == 1)
        require_range(f"the sample rate of {path}", self.sample_rate, 4000, 768000)
        self.damaged = False  # known once the blocks have been read

    def _open(self) -> av.container.InputContainer:
        try:
            # An absolute path, so that a name with a colon in it is never taken for a URL.
            return av.open(str(self.path.absolute()), "r", **_ANY_TAGS)
        except av.FFmpegError as error:
            unopened = isinstance(error, FileNotFoundError | PermissionError)
            cause = error.strerror if unopened else "it is not audio, or too much of it is missing"
            raise RtamtError(f"cannot read {self.path} as audio: {cause}") from error

    def blocks(self, sample_rate: int | None = None) -> Iterator[np.ndarray]:
        """Float32 blocks (samples, channels). What cannot be decoded is silence, so later times stay true."""
        rate = sample_rate or self.sample_rate
        samples = 0
        for block in self._decode(rate):
            samples += len(block)
            yield block
        self.damaged |= self._own_length and samples / rate < self.stated_s - _SHORTFALL_S

    def _decode(self, rate: int) -> Iterator[np.ndarray]:
        resampler, form, layout = av.AudioResampler(), None, None

        def converted(frame: av.AudioFrame | None) -> Iterator[np.ndarray]:
            return (each.to_ndarray().reshape(-1, self.channels) for each in resampler.resample(frame))

        with self._open() as container:
            stream = container.streams.audio[0]
            self.damaged |= container.format.name == "ogg" and not _ends_on_last_page(self.path)
            try:
                for packet in container.demux(stream):
                    self.damaged |= packet.is_corrupt
                    try:
                        frames = stream.decode(packet)
                    except av.FFmpegError:
                        self.damaged = True
                        lost_s = min(1, (packet.duration or 0) * (stream.time_base or 0))
                        yield np.zeros((round(lost_s * rate), self.channels), np.float32)
                        continue
                    for frame in frames:
                        if form != (frame.format.name, frame.layout.name, frame.sample_rate):  # files joined end to end
                            yield from converted(None)
                            form = frame.format.name, frame.layout.name, frame.sample_rate
                            layout = layout or (
                                frame.layout
                                if frame.layout.nb_channels == self.channels
                                else stream.codec_context.layout
                            )
                            resampler = av.AudioResampler("flt", layout, rate)
                        yield from converted(frame)
            except av.FFmpegError:
                self.damaged = True
            yield from converted(None)


def _ends_on_last_page(ogg: Path) -> bool:
    """An Ogg file states no length to fall short of, but flags the page that ends it."""
    with ogg.open("rb") as file:
        file.seek(max(0, ogg.stat().st_size - 2**16))
        page = file.read().rpartition(b"OggS\0")[2]
    return len(page) > 21 and bool(page[0] & 4) and len(page) >= 22 + page[21] + sum(page[22 : 22 + page[21]])
