"""Each system's best ordinary route to a sound card. These are pure functions of what PortAudio lists."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rtamt.errors import RtamtError
from rtamt.live.native import find_name

ALSA = "ALSA"
JACK = "JACK Audio Connection Kit"
WASAPI = "Windows WASAPI"
PIPEWIRE = "pipewire"  # ALSA's device for it
SERVER_RATE = 48000  # what PipeWire and PulseAudio run at, unless told otherwise

Direction = Literal["input", "output"]

_WINDOWS_SYSTEMS = (WASAPI, "Windows DirectSound", "MME", "Windows WDM-KS")  # best first; each lists every device
_ALSA_FILTERS = {
    *("sysdefault", "dsnoop", "dmix", "front", "rear", "center_lfe", "side", "iec958", "spdif", "hdmi", "modem"),
    *("phoneline", "samplerate", "speexrate", "lavrate", "speex", "upmix", "vdownmix", "a52", "jack", "oss"),
}
_ANY_CHANNELS = 32  # an ALSA device that claims this many is a converter, and claims any rate too
_BLOCK_S = 0.005
_SMALLEST_BLOCK = 128
_SPARE_BLOCKS = 3  # with more, PortAudio lengthens the device's period
_BELIEVABLE_LATENCY_S = 1.0


class Device(NamedTuple):
    number: int
    name: str
    system: str
    channels: int
    sample_rate: int
    is_default: bool


def _real_rate(entry: Mapping[str, Any], system: str, channels: int, server_rate: int) -> int:
    converts = system == ALSA and channels >= _ANY_CHANNELS and "(hw:" not in entry["name"]
    return server_rate if converts else round(entry["default_samplerate"])


def _best_default(devices: Sequence[Device]) -> Device | None:
    """Of the devices, in which each system has its own default."""

    def rank(device: Device) -> tuple[bool, ...]:
        return (
            (device.system, device.name) == (ALSA, PIPEWIRE),  # "default" may reach it the slow way, through PulseAudio
            (device.system, device.name) == (JACK, "system"),
            *(device.is_default and device.system == system for system in _WINDOWS_SYSTEMS),
            device.is_default,
        )

    return max(devices, key=rank, default=None)


def devices_of(
    entries: Sequence[Mapping[str, Any]],
    systems: Sequence[Mapping[str, Any]],
    direction: Direction,
    server_rate: int = SERVER_RATE,
) -> list[Device]:
    """From PortAudio's devices and host APIs. One is the default, and twins are told apart as "Mic" and "Mic #2"."""
    devices, seen = [], Counter[tuple[str, str]]()
    for entry in entries:
        if channels := entry[f"max_{direction}_channels"]:
            system, name, number = systems[entry["hostapi"]], entry["name"], entry["index"]
            seen[system["name"], name] += 1
            name += f" #{twin}" if (twin := seen[system["name"], name]) > 1 else ""
            rate = _real_rate(entry, system["name"], channels, server_rate)
            is_default = number == system[f"default_{direction}_device"]
            devices.append(Device(number, name, system["name"], channels, rate, is_default))
    best = _best_default(devices)
    return [device._replace(is_default=device is best) for device in devices]


def one_of_each(devices: Sequence[Device]) -> list[Device]:
    """Less the other routes to the same sound."""
    systems = {device.system for device in devices}
    lesser_systems = [system for system in _WINDOWS_SYSTEMS if system in systems][1:]
    alsa_names = {device.name for device in devices if device.system == ALSA}
    lesser_names = _ALSA_FILTERS | {*[name for name in (PIPEWIRE, "default", "pulse") if name in alsa_names][1:]}

    def is_lesser(device: Device) -> bool:
        lesser_name = device.name in lesser_names or device.name.startswith("surround")
        return device.system in lesser_systems or (device.system == ALSA and lesser_name)

    return [device for device in devices if device.is_default or not is_lesser(device)]


def choose_device(devices: Sequence[Device], wanted: str | None, direction: Direction = "input") -> Device:
    """By number or by name; with neither, the default. A lesser route is found by its number or its whole name."""
    if not devices:
        advice = ": connect a microphone, or play a file with --input FILE" if direction == "input" else ""
        raise RtamtError(f"there is no audio {direction}{advice}")
    if wanted is None:
        return max(devices, key=lambda device: device.is_default)
    if wanted.isdecimal():
        numbered = {device.number: device for device in devices}
        if int(wanted) not in numbered:
            raise RtamtError(f"no audio {direction} has the number {wanted}: `rtamt devices` lists them")
        return numbered[int(wanted)]
    shown = one_of_each(devices)
    fitting = [device for device in shown if wanted.casefold() in device.name.casefold()]
    named = [device for device in (*shown, *devices) if device.name == wanted and device.system != "MME"]  # cut short
    candidates = named or fitting or devices
    return candidates[find_name(wanted, [device.name for device in candidates], f"audio {direction}")]


def choose_output(outputs: Sequence[Device], wanted: str | None, heard_on: Device) -> Device:
    """One that can share a stream with that input: the one wanted, or else the input's own, or else the default."""
    fellows = [device for device in outputs if device.system == heard_on.system]
    own = [device for device in fellows if device.name == heard_on.name]
    return choose_device(own if own and wanted is None else fellows, wanted, "output")


def block_frames(device: Device, buffer: int | None = None) -> int:
    """About 5 ms, which a Python callback can meet. 0 is the driver's own, where a server or a panel has fixed it."""
    if buffer or device.system in (JACK, WASAPI, "ASIO"):
        return buffer or 0
    return max(_SMALLEST_BLOCK, 2 ** round(math.log2(_BLOCK_S * device.sample_rate)))


def latencies_s(device: Device, block: int) -> tuple[float | str, float | str]:
    """What to ask PortAudio for, on input and on output.

    ALSA makes that the room behind the block. On input, room delays nothing, and saves a callback that is late.
    """
    block_s = block / device.sample_rate
    return ((_SPARE_BLOCKS if device.system == ALSA else 1) * block_s, block_s) if block else ("low", "low")


def describe(device: Device, block: int, latency_s: float) -> str:
    """``latency_s`` is the driver's word. JACK's can be a day."""
    blocks = f" in blocks of {block}" if block else ""
    latency = f", with {1000 * latency_s:.1f} ms of input latency" if 0 < latency_s < _BELIEVABLE_LATENCY_S else ""
    return f"{device.name} ({device.system}) at {device.sample_rate} Hz{blocks}{latency}"
