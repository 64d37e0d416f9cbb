"""``python -m bench``."""

import argparse
import os
import sys

from bench.accuracy import commands as accuracy
from bench.monitor import commands as monitor
from bench.report import Report
from bench.score import commands as score
from bench.timing import commands as timing
from bench.training import commands as training
from rtamt import backend
from rtamt.cli.parsing import Parser, exit_code
from rtamt.options import require_limits

_AREAS = (accuracy, timing, training, monitor, score)


def _parser() -> Parser:
    parser = Parser(prog="python -m bench", description="Measure rtamt. The pages in docs/ define each figure.")
    commands = parser.add_subparsers(required=True, metavar="BENCHMARK", dest="benchmark")
    for area in _AREAS:
        area.add_commands(commands)
    return parser


def _run(args: argparse.Namespace) -> None:
    for area in _AREAS:
        require_limits(vars(args), area.LIMITS)
    backend.prepare(args.backend, live=args.benchmark in ("latency", "loopback", "refining"))  # as rtamt live
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # a user's launch has bytecode, and so do the peers'
    args.out.mkdir(parents=True, exist_ok=True)  # now, and not after a long run
    args.action(args, report := Report())
    report.save(args.out / args.benchmark)


if __name__ == "__main__":
    arguments = _parser().parse_args()
    sys.exit(exit_code("bench", lambda: _run(arguments)))
