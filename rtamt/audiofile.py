"""Reading audio files, in blocks or whole."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from rtamt.errors import RtamtError


class AudioFile:
    """The first sound track of any file that FFmpeg's libraries read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # An absolute path, so that a name with a colon in it is never taken for a URL.
            self._container = av.open(str(path.absolute()), metadata_errors="replace")
        except av.FFmpegError as error:
            raise RtamtError(f"cannot read {path} as audio: {error.strerror}") from error
        if not self._container.streams.audio or not self._container.streams.audio[0].sample_rate:
            self._container.close()
            raise RtamtError(f"{path} holds no sound")
        self._stream = self._container.streams.audio[0]
        self.sample_rate: int = self._stream.sample_rate
        self.channels: int = self._stream.channels

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 blocks (samples, channels). They can be read once."""
        as_float = av.AudioResampler(format="flt")
        with self._container:
            try:
                for frame in self._container.decode(self._stream):
                    for converted in as_float.resample(frame):
                        yield converted.to_ndarray().reshape(-1, self.channels)
            except (av.FFmpegError, ValueError) as error:
                raise RtamtError(f"{self.path} is damaged or cut short, or changes its format midway") from error
