"""The ``rtamt`` command."""

import os
import sys
import threading
from contextlib import suppress
from importlib.metadata import version
from typing import NoReturn

from rtamt.cli import devices, live, transcribe
from rtamt.cli.parsing import Parser, exit_code
from rtamt.live import native

_EXIT_S = 1.5


def _parser() -> Parser:
    parser = Parser(prog="rtamt", description="Real-time piano transcription: a microphone in, MIDI out.")
    parser.add_argument("--version", action="version", version=f"rtamt {version('rtamt')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for module in (live, transcribe, devices):
        module.add_commands(commands)
    return parser


def main() -> NoReturn:
    args = _parser().parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = exit_code("rtamt", lambda: args.command(args))
    with suppress(OSError):
        sys.stdout.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # a closed terminal is no error
    if native.hung():
        os._exit(code)
    # A normal exit leaves the audio server tidily, but hangs in PortAudio if that server dies just now.
    backstop = threading.Timer(_EXIT_S, os._exit, [code])
    backstop.daemon = True
    backstop.start()
    sys.exit(code)
