"""``rtamt live`` and ``rtamt demo``: their options."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtamt import backend
from rtamt.assets import DEMO_CLIP
from rtamt.cli.parsing import add_input_options, add_note_options, buffer_frames, given_options
from rtamt.errors import RtamtError
from rtamt.live.presets import Preset, load_preset
from rtamt.live.take import unused_name
from rtamt.options import RESPONSES

_MONITOR_PORT = 8788


def _touch(text: str) -> tuple[float, float]:
    try:
        soft_db, loud_db = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not two levels in dB, such as -45,-20") from None
    return soft_db, loud_db


def _osc_address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise argparse.ArgumentTypeError(f"'{text}' is not a host and a port, such as 127.0.0.1:9000")
    return host.strip("[]"), int(port)


def _add_run_options(parser: argparse.ArgumentParser, record_help: str) -> None:
    add_note_options(parser, "lstm (the default), cnn", "440")
    parser.add_argument("--response", choices=RESPONSES, help="trades delay against wrong notes (balanced)")
    parser.add_argument("--pedal", action=argparse.BooleanOptionalAction, help="send the sustain pedal as CC64 (no)")
    add = parser.add_argument_group("level").add_argument
    add("--gain", dest="gain_db", type=float, metavar="DB", help="applied before the gate and the monitor's meter (0)")
    add("--gate", dest="gate_db", type=float, metavar="DBFS", help="start no note while the input is under this (off)")
    add("--touch", dest="touch_db", type=_touch, metavar="SOFT,LOUD", help="the dB of velocities 40 and 100 (follows)")
    add = parser.add_argument_group("monitor").add_argument
    add("--monitor", action="store_true", help="open a page that shows what is heard, and changes the settings")
    add("--monitor-port", type=int, metavar="N", help=f"the same, on this port ({_MONITOR_PORT}; 0 is any free one)")
    add("--no-browser", action="store_true", help="only print the page's address")
    add("--preset", metavar="NAME", help="start from settings saved in the monitor; other options override them")
    output = parser.add_argument_group("output")
    port = output.add_mutually_exclusive_group()
    port.add_argument("--port", metavar="NAME", help="send to an existing MIDI port, not a new one named rtamt")
    port.add_argument("--no-port", action="store_true", help="open no MIDI port")
    add = output.add_argument
    add("--midi-system", choices=["alsa", "jack"], help="on Linux, where both run (ALSA, or else JACK)")
    add("--record", type=Path, metavar="FILE", help=record_help)
    add("--refine", action="store_true", help="at the end, transcribe that take's sound again with the file model")
    add("--jsonl", action="store_true", help="print each event as a line of JSON, and all else on stderr")
    add("--osc", type=_osc_address, metavar="HOST:PORT", help="also send each event over OSC")


def add_commands(commands: Any) -> None:
    live = commands.add_parser("live", help="listen to a piano, and send its notes to a MIDI port")
    audio = live.add_argument_group("input")
    source = audio.add_mutually_exclusive_group()
    source.add_argument("--input", type=Path, metavar="FILE", help="play an audio file at real speed instead")
    add_input_options(audio, source)
    audio.add_argument("--buffer", type=buffer_frames, metavar="FRAMES", help="the device's block (about 5 ms)")
    _add_run_options(live, "also save the notes to a new MIDI file")
    live.set_defaults(command=_live, list_notes=False)

    demo = commands.add_parser("demo", help="stream a bundled clip through the live engine; needs no hardware")
    _add_run_options(demo, "the new MIDI file to save (rtamt-demo.mid)")
    demo.set_defaults(command=_demo, list_notes=True, input=DEMO_CLIP, device=None, channel=None, buffer=None)


def _live(args: argparse.Namespace) -> None:
    if args.refine and not args.record:
        raise RtamtError("--refine needs a take to refine: add --record FILE")
    preset = Preset() if args.preset is None else load_preset(args.preset)
    settings = Preset(args.model or preset.model, replace(preset.options, **given_options(args, preset.options)))
    backend.prepare(args.backend, live=True)
    from rtamt.cli.live_run import live

    live(
        settings,
        file=args.input,
        device=args.device,
        channel=args.channel,
        buffer=args.buffer,
        use_port=not args.no_port,
        port_name=args.port,
        midi_system=args.midi_system,
        record=args.record,
        refine=args.refine,
        jsonl=args.jsonl,
        osc=args.osc,
        list_notes=args.list_notes,
        monitor_port=_MONITOR_PORT if args.monitor and args.monitor_port is None else args.monitor_port,
        open_browser=not args.no_browser,
    )


def _demo(args: argparse.Namespace) -> None:
    args.record = args.record or unused_name(Path("rtamt-demo.mid"))
    _live(args)
