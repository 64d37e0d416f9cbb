"""Audio from a sound card."""

from typing import Any

import numpy as np

from rtamt.audio.file import require_channel
from rtamt.live import portaudio, routes
from rtamt.live.routes import Device
from rtamt.live.sources import Source

# Inputs past the first pair are often an interface's loopback of the DAW, and so of our own notes.
_AUTOMATIC_CHANNELS = 2


def find_input(wanted: str | None) -> Device:
    return routes.choose_device(portaudio.devices("input"), wanted)


def channels_to_open(device: Device, channel: int | None) -> int:
    require_channel(device.name, channel, device.channels)
    return min(device.channels, max(channel or 0, _AUTOMATIC_CHANNELS))


class GapFinder:
    """Notices audio that a driver dropped, which no driver reports by length.

    The samples received then trail the clock, and go on trailing it. Late blocks that
    were only held up soon close the gap, and a sound card's own drift is far slower.
    """

    _SMALLEST_S = 0.03
    _LASTING_S = 0.1
    _DRIFT = 5e-4

    def __init__(self) -> None:
        self._usual_lag_s = np.inf
        self._on_time_at = 0.0
        self._late_since: float | None = None

    def lost_s(self, received_s: float, now: float) -> float:
        lag_s = now - received_s
        gap_s = lag_s - self._usual_lag_s
        if gap_s < self._SMALLEST_S:
            self._usual_lag_s = min(lag_s, self._usual_lag_s + self._DRIFT * (now - self._on_time_at))
            self._on_time_at, self._late_since = now, None
        elif self._late_since is None:
            self._late_since = now
        elif now - self._late_since > self._LASTING_S:
            self._usual_lag_s = lag_s
            self._on_time_at, self._late_since = now, None
            return gap_s
        return 0.0


class Microphone(Source):
    """A device, opened at its own rate and in blocks of ``buffer`` frames if that is given."""

    silence_hint = (
        "the input is exactly silent: check that the microphone is on and unmuted, and that this terminal "
        "may use it (on macOS: System Settings, Privacy & Security, Microphone)"
    )

    def __init__(self, wanted: Device | str | None, channel: int | None, buffer: int | None = None) -> None:
        self.device = device = wanted if isinstance(wanted, Device) else find_input(wanted)
        super().__init__(device.name, device.sample_rate, channels_to_open(device, channel))
        self.block = routes.block_frames(device, buffer)
        self._playback: portaudio.Playback | None = None
        self._stream: Any = None
        self._gaps = GapFinder()

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    def start(self) -> None:
        self._stream = portaudio.start_stream(self.device, self.channels, self.block, self.ring.write, self._playback)
        self.description = routes.describe(self.device, self.block, np.ravel(self._stream.latency)[0])

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def lost_samples(self) -> int:
        written, at = self.ring.last_write
        return round(self._gaps.lost_s(written / self.sample_rate, at) * self.sample_rate) if written else 0
