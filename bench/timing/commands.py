"""The commands that time rtamt."""

import argparse
from pathlib import Path
from typing import Any

from bench.parsing import SEVERAL, benchmark, live_models
from bench.report import Report
from bench.rigs.peers import Peers
from bench.timing.files import files, music_of
from bench.timing.interfaces import interfaces
from bench.timing.latency import latency
from bench.timing.loopback import loopback
from bench.timing.soak import soak
from rtamt.live.latency.paced import RATE

_PIANO = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")  # where Debian puts it

LIMITS = {
    "rounds": (1, 1000),
    "minutes": (0.01, 400),
    "busy_minutes": (0, 400),
    "period": (16, 4096),
    "short_files": (0, 1000),
}


def _peers(args: argparse.Namespace, report: Report) -> Peers | None:
    if not args.peers:
        return None
    peers = Peers(args.peers)
    report.peers = peers.versions()
    return peers


def _latency(args: argparse.Namespace, report: Report) -> None:
    latency(report, live_models(args), music_of(args.music, RATE), args.backend, args.rounds, _peers(args, report))


def _loopback(args: argparse.Namespace, report: Report) -> None:
    loopback(report, args.model, args.backend, args.period, args.soundfont)


def _soak(args: argparse.Namespace, report: Report) -> None:
    soak(report, args.model, args.backend, args.period, 60 * args.minutes, 60 * args.busy_minutes)


def _files(args: argparse.Namespace, report: Report) -> None:
    limits = dict(zip(("Basic Pitch", "Transkun"), args.peer_limits, strict=True))
    files(report, music_of(args.music), args.minutes, args.short_files, args.backend, _peers(args, report), limits)


def _interfaces(args: argparse.Namespace, report: Report) -> None:
    interfaces(report, args.model, args.backend, args.rounds)


def add_commands(commands: Any) -> None:
    add = benchmark(commands, _latency, "time each hop of the live models, its stages, and the launch", "--peers")
    add("--model", **SEVERAL)
    add("--music", type=Path, metavar="DIR", help="recordings on which to count the half hops too (the bundled clip)")
    add("--rounds", type=int, default=1, help="of the bundled clip, in each condition (%(default)s)")
    add = benchmark(
        commands, _interfaces, "the processor time of each way in: command, array, process, JSON, OSC", "--model"
    )
    add("--rounds", type=int, default=2, help="of each, of which the least counts (%(default)s)")
    add = benchmark(commands, _loopback, "time strike to port, through a JACK server", "--model")
    add("--period", type=int, nargs="+", default=[256], metavar="FRAMES", help="(256)")
    add("--soundfont", type=Path, default=_PIANO, metavar="FILE", help="the piano to play (FluidR3_GM)")
    add = benchmark(commands, _soak, "a long live run: dropouts, memory growth and drift", "--model")
    add("--minutes", type=float, default=2, help="(%(default)s)")
    add("--busy-minutes", type=float, default=1, help="that follow, beside a busy process (%(default)s)")
    add("--period", type=int, default=256, metavar="FRAMES", help="(%(default)s)")
    add = benchmark(commands, _files, "the speed, memory and drift of rtamt transcribe on long files", "--peers")
    add("--minutes", type=float, nargs="+", default=[1, 10], help="(1 10)")
    add("--music", type=Path, metavar="DIR", help="recordings to cut the files from (the bundled clip)")
    add("--short-files", type=int, default=100, metavar="N", help="of 10 s, for one more command (%(default)s)")
    add("--peer-limits", type=float, nargs=2, default=[10, 10], metavar="MINUTES", help="Basic Pitch's and Transkun's")
