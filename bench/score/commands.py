"""The command that scores sheet music."""

import argparse
from pathlib import Path
from typing import Any

from bench.parsing import benchmark
from bench.report import Report
from bench.score import sequenced
from train.score.sequenced import HELD_OUT, read_sections

LIMITS = {"jitter_ms": (0, 100)}


def _score(args: argparse.Namespace, report: Report) -> None:
    sections = [section for section in read_sections(args.midi) if section.composer in args.composers]
    excerpts = sequenced.excerpts(sections, args.jitter_ms / 1000)
    report.add(f"{len(excerpts)} excerpts", sequenced.compare(excerpts))


def add_commands(commands: Any) -> None:
    add = benchmark(commands, _score, "compare sheet music with the sequenced pieces that it was made from")
    add("midi", type=Path, help="piano-midi.de's files: a folder or tar archive, by composer")
    add("--composers", nargs="+", default=HELD_OUT, metavar="FOLDER", help="(those left out of training and tuning)")
    add("--jitter-ms", type=float, default=15, help="the standard deviation of each note's slip (%(default)s)")
