"""What the commands share: one-line errors, and the options for the backend and the notes."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from rtamt import backend
from rtamt.errors import RtamtError, printable
from rtamt.notes import note_name
from rtamt.options import NoteOptions


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so "-40,-12" is a value, as it is from Python 3.14 on

    def error(self, message: str) -> NoReturn:
        """One line, not the whole usage."""
        self.exit(2, f"{self.prog}: {printable(message)} (see --help)\n")


def exit_code(program: str, action: Callable[[], None]) -> int:
    """Run a command, turning what its user can mend into one line."""
    try:
        action()
    except (RtamtError, OSError) as error:
        print(f"{program}: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=backend.NAMES, default="auto", help="auto takes a GPU if JAX has one")


def buffer_frames(text: str) -> int:
    if not text.isdecimal() or not 16 <= int(text) <= 8192:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of frames from 16 to 8192")
    return int(text)


def add_input_options(group: Any, device_group: Any = None) -> None:
    (device_group or group).add_argument(
        "--device", metavar="NAME", help="an audio input: its number, or part of its name"
    )
    group.add_argument("--channel", type=int, metavar="N", help="the input channel, from 1 (the one with the piano)")


def _note_range(text: str) -> tuple[int, int]:
    pitches = {name: pitch for pitch in range(128) for name in (str(pitch), note_name(pitch))}
    pitches |= {f"{name[0]}B{name[1:]}": pitch - 1 for name, pitch in pitches.items() if re.fullmatch(r"[A-G]\d", name)}
    try:
        lowest, highest = (pitches[name.strip()] for name in re.split("[-:]", text.upper()))
    except (KeyError, ValueError):
        raise argparse.ArgumentTypeError(f"'{text}' is not a range of notes such as C2-C6 or 36-84") from None
    return lowest, highest


def add_note_options(parser: argparse.ArgumentParser, models: str, usual_tuning: str) -> None:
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


def given_options(args: argparse.Namespace, options: NoteOptions) -> dict[str, Any]:
    return {name: value for name in vars(options) if (value := getattr(args, name)) is not None}
