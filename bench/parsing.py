"""What the benchmarks' commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtamt.cli.parsing import add_backend_option
from rtamt.models.weights import LIVE_MODELS, LiveModel, live_model
from rtamt.options import RESPONSES, LiveOptions

_SHARED: dict[str, dict[str, Any]] = {
    "folder": {"type": Path, "metavar": "DIR"},
    "--sensitivity": {"type": float, "default": LiveOptions.sensitivity},
    "--response": {"choices": RESPONSES, "default": LiveOptions.response},
    "--model": {"default": "lstm", "help": "a live model (%(default)s)"},
    "--data": {"type": Path, "metavar": "DIR", "help": "as for training; what it holds out is rendered and scored"},
    "--soundfont": {"type": Path, "nargs": "+", "default": [], "metavar": "FILE"},
    "--hold-out": {"nargs": "+", "default": [], "metavar": "PATTERN"},
    "--peers": {"type": Path, "nargs": "?", "const": Path("runs/peers"), "metavar": "DIR"}
    | {"help": "also run the peers, installing them in this folder (%(const)s)"},
}
SEVERAL: dict[str, Any] = {"nargs": "+", "default": LIVE_MODELS, "help": "live models (all)"}


def benchmark(commands: Any, action: Callable[..., None], purpose: str, *options: str) -> Callable[..., object]:
    """Add a command that is named after ``action``. Returns its ``add_argument``."""
    command = commands.add_parser(action.__name__[1:], help=purpose)
    command.set_defaults(action=action)
    for option in options:
        command.add_argument(option, **_SHARED[option])
    add_backend_option(command)
    command.add_argument(
        "--out", type=Path, default="runs/bench", metavar="DIR", help="for JSON and plot (%(default)s)"
    )
    return command.add_argument


def live_models(args: argparse.Namespace) -> dict[str, LiveModel]:
    return {name: live_model(name) for name in args.model}
