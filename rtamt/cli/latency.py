"""``rtamt latency``: its options."""

import argparse
from pathlib import Path
from typing import Any

from rtamt import backend
from rtamt.cli.parsing import add_backend_option, add_input_options, buffer_frames
from rtamt.errors import RtamtError
from rtamt.offline.formats import format_of, require_writable
from rtamt.options import RESPONSES, LiveOptions, require_limits

_SWEEP = (64, 128, 256, 512, 1024)
_PLOT_FORMATS = ("png", "svg", "pdf")
_LOOPBACK_OPTIONS = ("device", "channel", "output", "buffer", "sweep")


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("latency", help="time the live models on this machine, or through its sound card")
    add = parser.add_argument
    add("--model", metavar="NAME|PATH", help="a live model (each of them; with --loopback, lstm)")
    add("--response", choices=RESPONSES, default=LiveOptions.response, help="as for rtamt live (%(default)s)")
    add("--rounds", type=int, default=1, metavar="N", help="how often to play the bundled clip, of 9 s (%(default)s)")
    add("--json", action="store_true", help="print only JSON")
    add("--plot", type=Path, metavar="FILE", help="draw the distribution, as .png, .svg or .pdf")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add_backend_option(parser)
    loop = parser.add_argument_group("through the sound card")
    loop.add_argument("--loopback", action="store_true", help="play piano from an output, and hear it on an input")
    add_input_options(loop)
    loop.add_argument("--output", metavar="NAME", help="an audio output: its number, or part of its name")
    add = loop.add_mutually_exclusive_group().add_argument
    add("--buffer", type=buffer_frames, nargs="+", metavar="FRAMES", help="the block, or several to compare")
    add("--sweep", action="store_true", default=None, help=f"the same as --buffer {' '.join(map(str, _SWEEP))}")
    parser.set_defaults(command=_latency)


def _latency(args: argparse.Namespace) -> None:
    require_limits(vars(args), {"rounds": (1, 20)})
    if not args.loopback and (given := [name for name in _LOOPBACK_OPTIONS if getattr(args, name) is not None]):
        raise RtamtError(f"--{given[0]} is for a sound card: add --loopback")
    if args.plot:
        if format_of(args.plot) not in _PLOT_FORMATS:
            raise RtamtError(f"cannot draw {args.plot}: end its name with .{', .'.join(_PLOT_FORMATS)}")
        require_writable(args.plot, overwrite=args.overwrite)
    backend.prepare(args.backend, live=True)
    from rtamt.cli import latency_run as run

    report = run.Report(as_json=args.json, plot=args.plot)
    if args.loopback:
        buffers = sorted(set(_SWEEP if args.sweep else args.buffer or []))
        model = args.model or "lstm"
        run.loopback(report, model, args.response, args.rounds, args.device, args.channel, args.output, buffers)
    else:
        run.hops(report, args.model, args.response, args.rounds)
