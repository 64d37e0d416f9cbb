"""A program's own samples, read as a file's are."""

from collections.abc import Iterator

import av
import numpy as np
import numpy.typing as npt

from rtamt.audio.blocks import as_floats
from rtamt.audio.file import require_sample_rate
from rtamt.audio.resampler import Resampler
from rtamt.errors import RtamtError

_MOST_CHANNELS = 64


class AudioArray:
    name = "the array"
    damaged = False

    def __init__(self, samples: npt.ArrayLike, sample_rate: float) -> None:
        floats = as_floats(samples)
        self._samples = floats[:, None] if floats.ndim == 1 else floats
        require_sample_rate(self.name, sample_rate)
        self.sample_rate = round(sample_rate)
        self.channels = self._samples.shape[1]
        if self.channels > _MOST_CHANNELS:
            raise RtamtError(f"samples of shape {floats.shape} have too many channels: give them as (n, channels)")
        self.stated_s = len(floats) / self.sample_rate

    def blocks(self, sample_rate: int, start_s: float = 0.0) -> Iterator[np.ndarray]:
        """Float32 blocks (samples, channels)."""
        layout = f"{self.channels}C"
        resampler = Resampler(sample_rate, av.AudioLayout(layout))
        for start in range(round(start_s * self.sample_rate), len(self._samples), 2**14):
            block = np.ascontiguousarray(self._samples[start : start + 2**14], np.float64)
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "dbl", layout)
            frame.sample_rate = self.sample_rate
            yield from resampler.convert(frame)
        yield from resampler.flush()
