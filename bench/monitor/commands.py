"""The commands that measure the monitor's chord names, refining and library."""

import argparse
from typing import Any

from bench.accuracy.recordings import find_recordings
from bench.monitor import chords, library, refining
from bench.parsing import benchmark
from bench.report import Report

LIMITS = {"take_minutes": (0.1, 60), "takes": (1, 100_000)}


def _chords(args: argparse.Namespace, report: Report) -> None:
    report.add("chord names", chords.by_group(chords.heard(find_recordings(args.folder), args.model)))


def _refined(args: argparse.Namespace, report: Report) -> None:
    report.add("onset F1", refining.agreement(find_recordings(args.folder)))


def _refining(args: argparse.Namespace, report: Report) -> None:
    report.add("a 10 ms hop of 48 kHz audio, with a page open", refining.hops(args.model, 60 * args.take_minutes))


def _library(args: argparse.Namespace, report: Report) -> None:
    report.add(f"opening {args.takes:,} takes", library.opening(args.takes))


def add_commands(commands: Any) -> None:
    benchmark(commands, _chords, "how long the monitor's chord names stay, and how soon they come", "folder", "--model")
    benchmark(commands, _refined, "score refined takes beside `rtamt transcribe` on the same sound", "folder")
    add = benchmark(commands, _refining, "time live hops, and count dropouts, while a take is refined", "--model")
    add("--take-minutes", type=float, default=10, help="the length of the take (%(default)s)")
    add = benchmark(commands, _library, "time the Takes view in Chromium, which needs Playwright")
    add("--takes", type=int, default=1000, help="how many, each of five minutes (%(default)s)")
