"""The command that scores sheet music."""

import argparse
from pathlib import Path
from typing import Any

from bench.parsing import benchmark
from bench.report import Report
from bench.score import performed, simulated
from train.score.corpus import read_corpus

LIMITS: dict[str, tuple[float, float]] = {}


def _score(args: argparse.Namespace, report: Report) -> None:
    takes = {path: performed.annotated(path) for path in args.data}
    if every := [take for each in takes.values() for take in each]:
        report.add("Human performances", performed.compare(every, args.musescore))
    if scores := [path for path, each in takes.items() if not each]:
        report.add(
            "Held-out scores, by the simulated player", simulated.compare(read_corpus(scores, held_out_only=True))
        )


def add_commands(commands: Any) -> None:
    add = benchmark(commands, _score, "compare sheet music with the beats and scores of what was played")
    add("data", type=Path, nargs="+", help="folders of NAME.mid with NAME.json, or scores as for train.reader")
    add("--musescore", nargs="?", const="musescore3", metavar="PROGRAM", help="also score its MIDI import (%(const)s)")
