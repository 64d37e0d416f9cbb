"""Audio from a sound card, through PortAudio."""

from typing import Any, NamedTuple

import numpy as np

from rtamt.audio.file import require_channel
from rtamt.errors import RtamtError
from rtamt.live.native import find_name, hung, hushed
from rtamt.live.sources import Source

# Inputs past the first pair are often an interface's loopback of the DAW, and so of our own notes.
_AUTOMATIC_CHANNELS = 2
JACK = "JACK Audio Connection Kit"


class InputDevice(NamedTuple):
    number: int
    name: str
    system: str
    channels: int
    sample_rate: int
    is_default: bool


def _portaudio() -> Any:
    try:
        with hushed():
            import sounddevice
    except OSError as error:
        raise RtamtError(
            "PortAudio is missing: install it (on Debian or Ubuntu: sudo apt install libportaudio2)"
        ) from error
    except Exception as error:
        raise RtamtError(f"PortAudio did not start ({error}): check that the system's sound works") from error
    return sounddevice


def look_again() -> None:
    """PortAudio lists the devices only when it starts. No stream may be open."""
    portaudio = _portaudio()
    if not hung():
        with hushed():
            portaudio._terminate()
            portaudio._initialize()


def input_devices() -> list[InputDevice]:
    portaudio = _portaudio()
    return [
        InputDevice(
            device["index"],
            device["name"],
            portaudio.query_hostapis(device["hostapi"])["name"],
            device["max_input_channels"],
            round(device["default_samplerate"]),
            device["index"] == portaudio.default.device[0],
        )
        for device in portaudio.query_devices()
        if device["max_input_channels"]
    ]


def choose_device(devices: list[InputDevice], wanted: str | None) -> InputDevice:
    """By number or by name; with neither, the system's default."""
    if not devices:
        raise RtamtError("there is no audio input: connect a microphone, or play a file with --input FILE")
    if wanted is None:
        return max(devices, key=lambda device: device.is_default)
    if wanted.isdecimal():
        numbered = {device.number: device for device in devices}
        if int(wanted) not in numbered:
            raise RtamtError(f"no audio input has the number {wanted}: `rtamt devices` lists them")
        return numbered[int(wanted)]
    return devices[find_name(wanted, [device.name for device in devices], "audio input")]


def channels_to_open(device: InputDevice, channel: int | None) -> int:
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
    """A device, opened at its own rate and its lowest latency."""

    silence_hint = (
        "the input is exactly silent: check that the microphone is on and unmuted, and that this terminal "
        "may use it (on macOS: System Settings, Privacy & Security, Microphone)"
    )

    def __init__(self, wanted: str | None, channel: int | None) -> None:
        self.device = device = choose_device(input_devices(), wanted)
        if device.system == JACK and hung():
            raise RtamtError("the JACK server died under rtamt, which can reach a new one only if it is started again")
        super().__init__(device.name, device.sample_rate, channels_to_open(device, channel))
        self._stream: Any = None
        self._gaps = GapFinder()

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    def start(self) -> None:
        portaudio = _portaudio()
        try:
            with hushed():
                self._stream = portaudio.InputStream(
                    device=self.device.number,
                    samplerate=self.sample_rate,
                    channels=self.channels,
                    dtype="float32",
                    latency="low",
                    callback=lambda block, _frames, _time, _status: self.ring.write(block),
                )
                self._stream.start()
        except portaudio.PortAudioError as error:
            raise RtamtError(
                f"cannot open {self.name} ({error.args[0]}): close what else is using it, or choose another --device"
            ) from error

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def lost_samples(self) -> int:
        written, at = self.ring.last_write
        return round(self._gaps.lost_s(written / self.sample_rate, at) * self.sample_rate) if written else 0
