"""FFmpeg's frames, of any form, as float32 blocks (samples, channels) of one form."""

from collections.abc import Iterator

import av
import numpy as np

_BATCH_SAMPLES = 2**14  # converting a codec's small frames one at a time would cost more than decoding them


class Resampler:
    def __init__(self, sample_rate: int, layout: av.AudioLayout) -> None:
        self._rate, self._layout = sample_rate, layout
        self._form: tuple[str, str, int] | None = None
        self._waiting, self._resampler = av.AudioFifo(), av.AudioResampler()
        self._unwanted = 0

    def convert(self, frame: av.AudioFrame) -> Iterator[np.ndarray]:
        if self._form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
            yield from self.flush()
            layout = frame.layout if frame.layout.nb_channels == self._layout.nb_channels else self._layout
            self._form, self._waiting = form, av.AudioFifo()
            self._resampler = av.AudioResampler("flt", layout, self._rate)
        frame.pts = None
        self._waiting.write(frame)
        if self._waiting.samples >= _BATCH_SAMPLES:
            yield from self._blocks(self._waiting.read())

    def skip(self, seconds: float) -> Iterator[np.ndarray]:
        """Put in that much silence or, below 0, leave out that much of what follows."""
        yield from self.flush()
        samples = round(seconds * self._rate)
        self._unwanted += max(0, -samples)
        for given in range(0, samples, self._rate):
            yield np.zeros((min(self._rate, samples - given), self._layout.nb_channels), np.float32)

    def flush(self) -> Iterator[np.ndarray]:
        if self._form:
            self._form = None
            if self._waiting.samples:
                yield from self._blocks(self._waiting.read())
            yield from self._blocks(None)

    def _blocks(self, frame: av.AudioFrame | None) -> Iterator[np.ndarray]:
        for each in self._resampler.resample(frame):
            block = each.to_ndarray().reshape(-1, self._layout.nb_channels)
            yield block[self._unwanted :]
            self._unwanted = max(0, self._unwanted - len(block))
