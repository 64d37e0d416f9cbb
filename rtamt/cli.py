"""The ``rtamt`` command."""

import argparse
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from rtamt import backend
from rtamt.errors import RtamtError, printable
from rtamt.live import native
from rtamt.live.microphone import input_devices
from rtamt.live.ports import output_ports
from rtamt.live.take import unused_name
from rtamt.notes import note_name
from rtamt.offline.formats import FORMATS
from rtamt.offline.plan import plan
from rtamt.options import RESPONSES, NoteOptions
from rtamt.presets import Preset, load_preset
from rtamt.score.options import ScoreOptions

DEMO_CLIP = Path(__file__).parent / "assets" / "demo.flac"
_EXIT_S = 1.5
_MONITOR_PORT = 8788


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, not the whole usage."""
        self.exit(2, f"{self.prog}: {printable(message)} (see --help)\n")


def exit_code(program: str, action: Callable[[], None]) -> int:
    """Run a command, turning what its user can mend into one line."""
    try:
        action()
    except (RtamtError, OSError) as error:
        with suppress(OSError):
            print(f"{program}: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=backend.NAMES, default="auto", help="auto takes a GPU if JAX has one")


def _note_range(text: str) -> tuple[int, int]:
    pitches = {name: pitch for pitch in range(128) for name in (str(pitch), note_name(pitch))}
    pitches |= {f"{name[0]}B{name[1:]}": pitch - 1 for name, pitch in pitches.items() if re.fullmatch(r"[A-G]\d", name)}
    try:
        lowest, highest = (pitches[name.strip()] for name in re.split("[-:]", text.upper()))
    except (KeyError, ValueError):
        raise argparse.ArgumentTypeError(f"'{text}' is not a range of notes such as C2-C6 or 36-84") from None
    return lowest, highest


def _add_note_options(parser: argparse.ArgumentParser, models: str, usual_tuning: str) -> None:
    """Each is named as its field of ``NoteOptions``, and is None unless given."""
    add_backend_option(parser)
    add = parser.add_argument_group("notes").add_argument
    add("--model", metavar="NAME|PATH", help=f"{models}, or weights that you trained")
    add("--sensitivity", type=float, metavar="0..1", help=f"higher hears more ({NoteOptions.sensitivity})")
    add("--tuning", dest="tuning_hz", type=float, metavar="HZ", help=f"the piano's A4 ({usual_tuning})")
    add("--range", dest="note_range", type=_note_range, metavar="LOW-HIGH", help="keys to report (A0-C8)")
    add("--transpose", type=int, metavar="N", help="semitones to add to each note")
    add("--midi-channel", type=int, metavar="1..16", help=f"({NoteOptions.midi_channel})")
    add("--velocity-curve", type=float, metavar="-1..1", help="above 0, the same touch plays louder (0)")


def _given(args: argparse.Namespace, options: NoteOptions) -> dict[str, Any]:
    return {name: value for name in vars(options) if (value := getattr(args, name)) is not None}


def _add_run_options(parser: argparse.ArgumentParser, record_help: str) -> None:
    _add_note_options(parser, "lstm (the default), cnn", "440")
    parser.add_argument("--response", choices=RESPONSES, help="trades delay against wrong notes (balanced)")
    parser.add_argument("--pedal", action=argparse.BooleanOptionalAction, help="send the sustain pedal as CC64 (yes)")
    add = parser.add_argument_group("level").add_argument
    add("--gain", dest="gain_db", type=float, metavar="DB", help="applied before the gate and the monitor's meter (0)")
    add("--gate", dest="gate_db", type=float, metavar="DBFS", help="start no note while the input is under this (off)")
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


def _parser() -> Parser:
    parser = Parser(prog="rtamt", description="Real-time piano transcription: a microphone in, MIDI out.")
    parser.add_argument("--version", action="version", version=f"rtamt {version('rtamt')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    live = commands.add_parser("live", help="listen to a piano, and send its notes to a MIDI port")
    audio = live.add_argument_group("input")
    source = audio.add_mutually_exclusive_group()
    source.add_argument("--device", metavar="NAME", help="an audio input: its number, or part of its name")
    source.add_argument("--input", type=Path, metavar="FILE", help="play an audio file at real speed instead")
    audio.add_argument("--channel", type=int, metavar="N", help="the input channel, from 1 (the one with the piano)")
    _add_run_options(live, "also save the notes to a new MIDI file")
    live.set_defaults(command=_live, list_notes=False)

    demo = commands.add_parser("demo", help="stream a bundled clip through the live engine; needs no hardware")
    _add_run_options(demo, "the new MIDI file to save (rtamt-demo.mid)")
    demo.set_defaults(command=_demo, list_notes=True, input=DEMO_CLIP, device=None, channel=None)

    files = commands.add_parser("transcribe", help="turn recordings into MIDI, sheet music, tables or pictures")
    files.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="audio, video or MIDI files, or folders of them"
    )
    files.add_argument("--channel", type=int, metavar="N", help="the one audio channel to hear, from 1 (a mix)")
    _add_note_options(files, "bilstm (the default), lstm, cnn", "estimated")
    add = files.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE|DIR/", help="a file in one of the formats, or a folder (beside each input)")
    add("--format", choices=FORMATS, help="for outputs that are not named (mid)")
    add("--truth", type=Path, metavar="FILE.mid", help="print scores against this, and colour a picture by them")
    add("--overwrite", action="store_true", help="replace outputs that exist")
    add = files.add_argument_group("bars (guessed unless given)").add_argument
    add("--tempo", type=float, metavar="BPM", help="roughly the player's; for plain MIDI, just the file's tempo (120)")
    add("--meter", metavar="3/4")
    add("--key", metavar="KEY", help="such as Eb or F#m")
    add("--grid", metavar="VALUES", help="the shortest notes, such as 16, or 16,8t for triplet eighths too")
    add("--title", metavar="TEXT", help="a score's (the input's name)")
    add("--quantize", action="store_true", help="give a MIDI file the score's rhythm, and a tempo map")
    files.set_defaults(command=_transcribe)

    commands.add_parser("devices", help="list audio inputs and MIDI ports").set_defaults(command=_devices)
    return parser


def _live(args: argparse.Namespace) -> None:
    preset = Preset() if args.preset is None else load_preset(args.preset)
    settings = Preset(args.model or preset.model, replace(preset.options, **_given(args, preset.options)))
    backend.prepare(args.backend, live=True)
    from rtamt.live.command import live

    live(
        settings,
        file=args.input,
        device=args.device,
        channel=args.channel,
        use_port=not args.no_port,
        port_name=args.port,
        midi_system=args.midi_system,
        record=args.record,
        list_notes=args.list_notes,
        monitor_port=_MONITOR_PORT if args.monitor and args.monitor_port is None else args.monitor_port,
        open_browser=not args.no_browser,
    )


def _demo(args: argparse.Namespace) -> None:
    args.record = args.record or unused_name(Path("rtamt-demo.mid"))
    _live(args)


def _transcribe(args: argparse.Namespace) -> None:
    options = NoteOptions(**_given(args, NoteOptions()))
    notation = ScoreOptions(args.tempo, args.meter, args.key, args.grid)
    jobs = plan(args.inputs, args.output, args.format, also_read=[args.truth] if args.truth else [])
    backend.prepare(args.backend, live=False)
    from rtamt.offline.command import run

    run(
        jobs,
        options,
        estimate_tuning=args.tuning_hz is None,
        model_name=args.model or "bilstm",
        channel=args.channel,
        notation=notation,
        quantize=args.quantize,
        title=args.title,
        truth_path=args.truth,
        overwrite=args.overwrite,
    )


def _devices(_args: argparse.Namespace) -> None:
    def inputs() -> list[str]:
        return [
            f"{device.number:>2}  {device.name} ({device.system}, {device.channels} in, {device.sample_rate} Hz)"
            + ", the default" * device.is_default
            for device in input_devices()
        ] or ["none: connect a microphone"]

    def ports() -> list[str]:
        return [f"{name} ({system})" for system, name in output_ports()] or ["none"]

    for title, listing in (("Audio inputs (--device):", inputs), ("MIDI ports (--port):", ports)):
        try:
            lines = listing()
        except RtamtError as error:
            lines = [str(error)]
        print(title, *(f"  {printable(line)}" for line in lines), sep="\n")


def main() -> NoReturn:
    args = _parser().parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = exit_code("rtamt", lambda: args.command(args))
    with suppress(OSError):
        sys.stdout.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # a closed terminal is no error
    if native.hung.is_set():
        os._exit(code)
    # A normal exit leaves the audio server tidily, but hangs in PortAudio if that server dies just now.
    backstop = threading.Timer(_EXIT_S, os._exit, [code])
    backstop.daemon = True
    backstop.start()
    sys.exit(code)
