"""Each system's choices, on device lists in the form that PortAudio gives them there."""

import pytest

from rtamt import RtamtError
from rtamt.live.routes import (
    JACK,
    WASAPI,
    block_frames,
    choose_device,
    choose_output,
    describe,
    devices_of,
    latencies_s,
    one_of_each,
)

ARRAY = "Microphone Array (Realtek(R) Audio)"
SCARLETT = "Analogue 1 + 2 (Focusrite USB Audio)"
CARD = "HDA Intel PCH: ALC257 Analog (hw:0,0)"
# For each host API, rows of a name, its input channels and its rate. A star marks that API's default.
WINDOWS = {
    "MME": [
        ("Microsoft Sound Mapper - Input", 2, 44100),
        ("*" + ARRAY[:31], 2, 44100),
        (SCARLETT[:31], 2, 44100),
        ("Speakers (Realtek(R) Audio)", 0, 44100),
    ],
    "Windows DirectSound": [("*Primary Sound Capture Driver", 2, 44100), (ARRAY, 2, 44100), (SCARLETT, 2, 44100)],
    WASAPI: [("Speakers (Realtek(R) Audio)", 0, 48000), (SCARLETT, 2, 96000), ("*" + ARRAY, 2, 48000)],
    "Windows WDM-KS": [("*Microphone Array (Realtek HD Audio Mic input)", 2, 44100)],
}
MACOS = {"Core Audio": [("USB Mic", 1, 44100), ("*MacBook Air Microphone", 1, 48000), ("USB Mic", 1, 44100)]}
ALSA_FILTERS = [(name, 128, 48000) for name in ("sysdefault", "lavrate", "samplerate", "speexrate", "upmix")]
PULSE = {"ALSA": [(CARD, 2, 44100), *ALSA_FILTERS, ("pulse", 32, 44100), ("*default", 32, 44100)], "OSS": []}
PIPEWIRE = {"ALSA": [*PULSE["ALSA"], ("pipewire", 64, 44100)]}
STUDIO = {"ALSA": [("*Webcam: USB Audio (hw:1,0)", 1, 16000)], JACK: [("synth", 2, 44100), ("*system", 8, 44100)]}


def inputs(machine):
    entries, systems = [], []
    for system, rows in machine.items():
        systems.append({"name": system, "default_input_device": -1})
        for name, channels, rate in rows:
            if name.startswith("*"):
                systems[-1]["default_input_device"] = len(entries)
            entry = {"name": name.lstrip("*"), "max_input_channels": channels, "default_samplerate": float(rate)}
            entries.append(entry | {"index": len(entries), "hostapi": len(systems) - 1})
    return devices_of(entries, systems, "input")


@pytest.mark.parametrize(
    ("machine", "route", "shown"),
    [
        (WINDOWS, (ARRAY, WASAPI, 48000, 0), [SCARLETT, ARRAY]),
        ({"MME": WINDOWS["MME"][1:]}, (ARRAY[:31], "MME", 44100, 256), [ARRAY[:31], SCARLETT[:31]]),
        (WINDOWS | {"ASIO": [("*ASIO4ALL", 2, 44100)]}, (ARRAY, WASAPI, 48000, 0), [SCARLETT, ARRAY, "ASIO4ALL"]),
        (
            MACOS,
            ("MacBook Air Microphone", "Core Audio", 48000, 256),
            ["USB Mic", "MacBook Air Microphone", "USB Mic #2"],
        ),
        (PULSE, ("default", "ALSA", 48000, 256), [CARD, "default"]),
        (PIPEWIRE, ("pipewire", "ALSA", 48000, 256), [CARD, "pipewire"]),
        (STUDIO, ("system", JACK, 44100, 0), ["Webcam: USB Audio (hw:1,0)", "synth", "system"]),
    ],
)
def test_each_system_gets_its_best_route_and_shows_a_device_once(machine, route, shown):
    device = choose_device(devices := inputs(machine), None)
    assert (device.name, device.system, device.sample_rate, block_frames(device)) == route
    assert [device.name for device in one_of_each(devices)] == shown
    assert [each for each in devices if each.is_default] == [device]
    assert block_frames(device, 96) == 96


def test_on_windows_any_form_of_a_name_finds_wasapi_and_a_number_finds_any_route():
    for wanted in ("focusrite", SCARLETT, SCARLETT[:31], "USB Audio)"):
        assert choose_device(inputs(WINDOWS), wanted)[1:5] == (SCARLETT, WASAPI, 2, 96000)
    assert choose_device(inputs(WINDOWS), "2").system == "MME"
    assert choose_device(inputs(WINDOWS), "mapper").number == 0


def test_devices_are_chosen_by_default_number_or_name():
    devices = inputs(
        {"ALSA": [("HDMI", 0, 48000), *((name, 2, 48000) for name in ("Built-in", "*USB Audio", "USB Audio Pro"))]}
    )
    assert [choose_device(devices, wanted).number for wanted in (None, "3", "built", "USB Audio")] == [2, 3, 1, 2]
    for wanted, cause in (("usb", "more than one"), ("0", "rtamt devices"), ("(*", "rtamt devices")):
        with pytest.raises(RtamtError, match=cause):
            choose_device(devices, wanted)
    with pytest.raises(RtamtError, match="connect a microphone"):
        choose_device([], None)
    assert [choose_device(inputs(PIPEWIRE), name).name for name in ("default", "pulse")] == ["default", "pulse"]
    assert [choose_device(inputs(MACOS), name).number for name in ("USB Mic", "USB Mic #2")] == [0, 2]


def test_a_loop_plays_on_the_inputs_own_interface_or_else_on_the_default_of_its_system():
    outputs, microphone = inputs(WINDOWS), choose_device(inputs(WINDOWS), "focusrite")
    assert choose_output(outputs, None, microphone) == microphone
    assert choose_output(outputs, None, microphone._replace(name="Webcam"))[1:3] == (ARRAY, WASAPI)
    assert choose_output(outputs, "array", microphone)[1:3] == (ARRAY, WASAPI)


def test_the_block_follows_the_rate_and_only_a_believable_latency_is_shown():
    card = choose_device(inputs(PULSE), "hw:0")
    blocks = [block_frames(card._replace(sample_rate=rate)) for rate in (8000, 16000, 44100, 96000, 192000)]
    assert blocks == [128, 128, 256, 512, 1024]
    assert latencies_s(card, 441) == pytest.approx((0.03, 0.01))
    assert latencies_s(card._replace(system="Core Audio"), 441) == (0.01, 0.01)
    assert describe(card, 256, 0.0116) == f"{CARD} (ALSA) at 44100 Hz in blocks of 256, with 11.6 ms of input latency"
    assert describe(card, 0, 89478) == describe(card, 0, 0) == f"{CARD} (ALSA) at 44100 Hz"
