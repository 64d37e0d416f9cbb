"""``python -m train``."""

import argparse
import math
import sys
import time
from dataclasses import fields, replace
from pathlib import Path

from rtamt import backend
from rtamt.cli.parsing import Parser, add_backend_option, exit_code
from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, load_model
from rtamt.notes import KEYS
from rtamt.options import require_limits
from train.loop import cpu
from train.papers.presets import PRESETS
from train.stages.common import LIMITS, Call
from train.stages.kinds import Train
from train.stages.material import Material
from train.stages.recipe import Recipe

_LIMITS = LIMITS | {
    "renderers": (0, 256),
    "fit_minutes": (0.001, math.inf),
    "core_minutes": (0.001, math.inf),
    "pieces": (5, 10**5),
    "song_seconds": (1, 600),
}
_ALWAYS = {"data", "out", "checkpoint_seconds", "backend"}
_RECIPE = _ALWAYS | {"recipe", "smoke", "minutes", "renderers"}
_ANY_RUN = _ALWAYS | {"soundfont", "recordings", "hold_out", "steps", "learning_rate", "seed"}
_PRESET_ONLY = {"preset", "five_folds", "core_minutes", "pieces", "song_seconds"}
_PRESET = _ANY_RUN | _PRESET_ONLY | {"validate_every", "validation_clips"}


def _parser() -> Parser:
    parser = Parser(prog="python -m train", description="Train rtamt's weights. See docs/training.md.")
    add = parser.add_argument_group("a whole recipe").add_argument
    add("--recipe", type=Path, metavar="FILE", help="run every stage, such as those of train/recipes/shipped.toml")
    add("--smoke", action="store_true", help="cut each stage down to a few steps, to try the recipe")
    add = parser.add_argument_group("data").add_argument
    add("--data", type=Path, metavar="DIR", help="a folder with pianos/, and perhaps midi/, rooms/ and other sounds")
    add("--soundfont", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help="SoundFonts, as pianos")
    add("--recordings", type=Path, metavar="DIR", help="recordings with their truth, laid out as MAESTRO or MAPS")
    add("--recorded-share", type=float, default=0.5, metavar="0..1", help="of the clips, with both kinds (%(default)s)")
    add("--hold-out", nargs="+", action="extend", default=[], metavar="PATTERN", help="names kept for validation")
    add = parser.add_argument_group("one stage").add_argument
    add("--model", choices=ARCHITECTURES, help="the network to train (lstm, or that of --init)")
    add("--init", metavar="MODEL", help="start from a shipped model or a weights file; a cnn starts only a cnn")
    add("--widen", type=float, metavar="FACTOR", help="make an lstm's or bilstm's layers this much wider first")
    add("--steps", type=int, help="the length of the schedule (3000; for a preset, 250 epochs)")
    add("--fit-minutes", type=float, metavar="MINUTES", help="fit the schedule to this much time instead")
    add("--learning-rate", type=float, metavar="RATE", help="(0.01; with --init, 0.002; a preset has its own)")
    add("--clips", type=int, help=f"streams in a batch ({Train.clips})")
    add("--frames", type=int, help="of each stream in a step, 10 ms each (50; for a bilstm, 200)")
    add("--stream-seconds", type=float, metavar="S", help=f"how long the state is carried ({Train.stream_seconds})")
    add("--keys", type=int, metavar="N", help="to learn from in each step; fewer are faster (32; for a bilstm, 88)")
    add("--all-keys", action="store_true", help="the same as --keys 88")
    add("--repeats", type=int, metavar="N", help="use each batch N more times, if rendering cannot keep up")
    add("--seed", type=int, default=0)
    add("--validate-every", type=int, metavar="STEPS", help="(1000; for a preset, an epoch)")
    add("--validation-clips", type=int, default=Train.validation_clips, metavar="N", help="8 s each (%(default)s)")
    add = parser.add_argument_group("this call").add_argument
    add("--out", type=Path, metavar="DIR", help="the run's folder, resumed if it holds one (runs/MODEL)")
    add("--minutes", type=float, default=math.inf, help="stop and save after this long; the same command goes on")
    add("--renderers", type=int, metavar="N", help="processes that draw batches (on a GPU, all cores but one)")
    add("--checkpoint-seconds", type=float, default=30, metavar="S", help="(%(default)s)")
    add = parser.add_argument_group("published networks (see docs/papers.md)").add_argument
    add("--preset", choices=PRESETS, metavar="NAME", help=f"one of {', '.join(PRESETS)}")
    add("--five-folds", action="store_true", help="instead of one 80:20 split")
    add("--core-minutes", type=float, default=math.inf, help="end each fold after this much processor time")
    add("--pieces", type=int, metavar="N", help="to render (1080 of 10 s; for telila, 830 songs)")
    add("--song-seconds", type=float, default=180, metavar="S", help="for telila (%(default)s)")
    add_backend_option(parser)
    return parser


def _check(args: argparse.Namespace) -> None:
    require_limits(vars(args), _LIMITS)
    usual = _parser()
    for name in (name for name, value in vars(args).items() if value != usual.get_default(name)):
        option = f"--{name.replace('_', '-')}"
        if args.recipe or args.preset:
            if name not in (_RECIPE if args.recipe else _PRESET):
                raise RtamtError(f"{option} does not go with {'--recipe' if args.recipe else '--preset'}")
        elif name == "smoke" or name in _PRESET_ONLY:
            raise RtamtError(f"{option} needs {'--recipe' if name == 'smoke' else '--preset'}")
    if not (args.data or args.soundfont or args.recordings):
        raise RtamtError(f"nothing to train on: give --data{'' if args.recipe else ', --soundfont or --recordings'}")


def _prepare(args: argparse.Namespace, *batch_sizes: int) -> Call:
    cpu.keep_memory()
    cpu.share_cores(math.gcd(*batch_sizes) or 1)
    backend.choose(args.backend)
    return Call(time.monotonic() + 60 * args.minutes, args.checkpoint_seconds, args.renderers)


def _run_stage(args: argparse.Namespace) -> None:
    given = {each.name: value for each in fields(Train) if (value := vars(args).get(each.name)) is not None}
    stage = replace(
        Train(**given), minutes=args.fit_minutes, recorded_share=None, keys=KEYS if args.all_keys else args.keys
    )
    call, inputs = _prepare(args, stage.clips), [load_model(name) for name in stage.inputs]
    out = args.out or Path("runs", args.model or (inputs[0].architecture if inputs else "lstm"))
    material = Material(
        out.parent / "cache", args.data, args.soundfont, args.hold_out, args.recordings, args.recorded_share
    )
    material.describe()
    stage.run(inputs, material, out, call)


def _train(args: argparse.Namespace) -> None:
    _check(args)
    if args.recipe:
        recipe = Recipe.read(args.recipe).smoke() if args.smoke else Recipe.read(args.recipe)
        out = args.out or Path("runs", args.recipe.stem + "-smoke" * args.smoke)
        recipe.run(args.data, out, _prepare(args, *recipe.batch_sizes))
    elif args.preset:
        from train.papers.command import run_preset  # only these need librosa

        _prepare(args, PRESETS[args.preset].batch)
        args.out = args.out or Path("runs", args.preset)
        run_preset(args)
    else:
        _run_stage(args)


if __name__ == "__main__":
    arguments = _parser().parse_args()
    sys.exit(exit_code("train", lambda: _train(arguments)))
