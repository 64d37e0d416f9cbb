"""PortAudio, through sounddevice: its devices, and opening a stream on one."""

import re
import subprocess
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rtamt.errors import RtamtError
from rtamt.live import routes
from rtamt.live.native import hung, hushed
from rtamt.live.routes import Device, Direction


class Playback(NamedTuple):
    device: Device
    fill: Callable[[np.ndarray, bool], object]  # given each block, and whether the driver reports a dropout before it


def _library() -> Any:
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
    library = _library()
    if not hung():
        with hushed():
            library._terminate()
            library._initialize()


def _pipewire_rate() -> int:
    """ALSA's device for PipeWire takes any rate, so it cannot say which one the graph runs at."""
    try:
        settings = subprocess.run(["pw-metadata", "-n", "settings"], capture_output=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        settings = b""
    rates = dict(re.findall(rb"'clock\.([a-z-]*rate)' value:'([1-9]\d*)'", settings))
    return int(rates.get(b"force-rate") or rates.get(b"rate") or routes.SERVER_RATE)


def devices(direction: Direction) -> list[Device]:
    library = _library()
    entries = library.query_devices()
    has_pipewire = any(entry["name"] == routes.PIPEWIRE for entry in entries)
    server_rate = _pipewire_rate() if has_pipewire else routes.SERVER_RATE
    return routes.devices_of(entries, library.query_hostapis(), direction, server_rate)


def _wasapi_settings(library: Any) -> Any:
    """Shared with the DAW, and raw: Windows' noise suppression takes a piano for noise."""
    settings = library.WasapiSettings(auto_convert=True)
    settings._streaminfo.streamOption = library._lib.eStreamOptionRaw
    return settings


def start_stream(
    device: Device, channels: int, block: int, receive: Callable[[np.ndarray], object], playback: Playback | None = None
) -> Any:
    """Listen to ``device``. With a ``playback``, the same stream plays too, a block before each that it receives."""
    library = _library()
    if device.system == routes.JACK and hung():
        raise RtamtError("the JACK server died under rtamt, which can reach a new one only if it is started again")
    options = {
        "samplerate": device.sample_rate,
        "dtype": "float32",
        "blocksize": block,
        "latency": routes.latencies_s(device, block),
        "extra_settings": _wasapi_settings(library) if device.system == routes.WASAPI else None,
    }

    def play_and_listen(samples: np.ndarray, out: np.ndarray, _frames: int, _time: object, status: object) -> None:
        assert playback
        playback.fill(out, bool(status))
        receive(samples)

    try:
        with hushed():
            if playback:
                both = {
                    "device": (device.number, playback.device.number),
                    "channels": (channels, min(2, playback.device.channels)),
                }
                stream = library.Stream(callback=play_and_listen, **both, **options)
            else:
                stream = library.InputStream(
                    device=device.number, channels=channels, callback=lambda samples, *_: receive(samples), **options
                )
            try:
                stream.start()
            except library.PortAudioError:
                stream.close()
                raise
    except library.PortAudioError as error:
        names = f"{device.name} with {playback.device.name}" if playback else device.name
        raise RtamtError(
            f"cannot open {names} ({error.args[0]}): close what else is using it, or choose another device"
        ) from error
    return stream
