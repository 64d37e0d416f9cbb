"""The ``rtamt`` command. It imports little until it is ready for Ctrl-C."""

import os
import signal
import sys
import threading
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from rtamt.cli import streams

if TYPE_CHECKING:
    from rtamt.cli.parsing import Parser

_EXIT_S = 1.5
_INTERRUPTED = 128 + signal.SIGINT


def _parser() -> "Parser":
    from importlib.metadata import version

    from rtamt.cli import devices, latency, live, transcribe
    from rtamt.cli.parsing import Parser

    parser = Parser(prog="rtamt", description="Real-time piano transcription: a microphone in, MIDI out.")
    parser.add_argument("--version", action="version", version=f"rtamt {version('rtamt')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for module in (live, transcribe, devices, latency):
        module.add_commands(commands)
    return parser


def _exit_now(code: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _interrupt(_number: int, frame: FrameType | None) -> NoReturn:
    """A library that is interrupted in mid-import may raise another error, swallow this one, or crash."""
    if any("importlib._bootstrap" in each.f_code.co_filename for each, _ in traceback.walk_stack(frame)):
        _exit_now(_INTERRUPTED)
    raise KeyboardInterrupt


def _unraisable(failure: Any) -> None:
    """Ctrl-C may land in one of JAX's callbacks from the garbage collector, where Python would only print it."""
    if failure.exc_type is KeyboardInterrupt:
        _exit_now(_INTERRUPTED)
    sys.__unraisablehook__(failure)


def _run() -> NoReturn:
    from rtamt.cli.parsing import exit_code
    from rtamt.live import native

    args = _parser().parse_args()
    code = exit_code("rtamt", lambda: args.command(args))
    if code == _INTERRUPTED or native.hung():  # JAX may be compiling, and then crashes in a normal exit
        _exit_now(code)
    sys.stdout.flush()
    # A normal exit leaves the audio server tidily, but hangs in PortAudio if that server dies just now.
    backstop = threading.Timer(_EXIT_S, os._exit, [code])
    backstop.daemon = True
    backstop.start()
    sys.exit(code)


def main() -> NoReturn:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _unraisable
    streams.forgive()
    try:
        _run()
    except KeyboardInterrupt:
        _exit_now(_INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the work is done
