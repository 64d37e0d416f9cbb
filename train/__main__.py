"""``python -m train``."""

import argparse
import math
import sys
from pathlib import Path

import numpy as np

from rtamt import backend
from rtamt.cli.parsing import Parser, add_backend_option, exit_code
from rtamt.errors import RtamtError, printable
from rtamt.models.weights import ARCHITECTURES
from rtamt.options import require_limits
from train.data.clip import Clip, ClipSource, with_edges
from train.data.corpus import Corpus, Split
from train.data.recordings import Recordings, split_recordings
from train.loop import cpu
from train.loop.trainer import WEIGHTS, TrainConfig, Trainer
from train.notes.start import as_begun, first_model
from train.notes.task import NoteTask
from train.notes.validation import draw_clips
from train.notes.widen import widened
from train.papers.command import run_preset
from train.papers.presets import PRESETS

_LIMITS = {
    "steps": (1, 10**9),
    "widen": (1, 8),
    "repeats": (0, 100),
    "renderers": (0, 256),
    "learning_rate": (0, 1),
    "recorded_share": (0, 1),
    "clips": (1, 1024),
    "frames": (20, 3000),
    "seed": (0, 2**31 - 1),
    "minutes": (0, math.inf),
    "validate_every": (1, 10**9),
    "validation_clips": (1, 10**4),
    "core_minutes": (0.001, math.inf),
    "pieces": (5, 10**5),
    "song_seconds": (1, 600),
}
_ONLY_FOR_PRESETS = ("five_folds", "core_minutes", "pieces", "song_seconds")
_NOT_FOR_PRESETS = (
    "model",
    "init",
    "widen",
    "all_keys",
    "repeats",
    "renderers",
    "clips",
    "frames",
    "minutes",
    "recorded_share",
)


def _parser() -> Parser:
    parser = Parser(prog="python -m train", description="Train rtamt's weights. See docs/training.md.")
    add = parser.add_argument_group("data").add_argument
    add("--data", type=Path, metavar="DIR", help="a folder with pianos/, and perhaps midi/, rooms/ and noise/")
    add("--soundfont", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help="SoundFonts, as pianos")
    add("--recordings", type=Path, metavar="DIR", help="recordings with their truth, laid out as MAESTRO or MAPS")
    add("--recorded-share", type=float, default=0.5, metavar="0..1", help="of the clips, with both kinds (%(default)s)")
    add("--hold-out", nargs="+", action="extend", default=[], metavar="PATTERN", help="names kept for validation")
    add = parser.add_argument_group("config").add_argument
    add("--model", choices=ARCHITECTURES, help="the network to train (lstm, or that of --init)")
    add("--init", metavar="MODEL", help="start from a shipped model or a weights file; a cnn starts only a cnn")
    add("--widen", type=float, metavar="FACTOR", help="make an lstm's or bilstm's layers this much wider first")
    add("--steps", type=int, help="the length of the schedule (3000; for a preset, 250 epochs)")
    add("--learning-rate", type=float, metavar="RATE", help="(0.01; with --init, 0.002; a preset has its own)")
    add("--clips", type=int, default=4, help="in a batch (%(default)s)")
    add("--frames", type=int, default=200, help="in a clip, 10 ms each (%(default)s)")
    add("--all-keys", action="store_true", help="learn from all 88 keys in each clip, which a GPU has room for")
    add("--repeats", type=int, metavar="N", help="use each batch N more times, if rendering cannot keep up")
    add("--seed", type=int, default=0)
    add = parser.add_argument_group("run").add_argument
    add("--out", type=Path, metavar="DIR", help="the run's folder, resumed if it holds one (runs/MODEL)")
    add("--minutes", type=float, default=math.inf, help="stop and save after training this long")
    add("--renderers", type=int, metavar="N", help="processes that draw batches (on a GPU, all cores but one)")
    add("--checkpoint-seconds", type=float, default=30, metavar="S", help="(%(default)s)")
    add("--validate-every", type=int, metavar="STEPS", help="(1000; for a preset, an epoch)")
    add("--validation-clips", type=int, default=80, metavar="N", help="6 s each (%(default)s)")
    add = parser.add_argument_group("published networks (see docs/papers.md)").add_argument
    add("--preset", choices=PRESETS, metavar="NAME", help=f"one of {', '.join(PRESETS)}")
    add("--five-folds", action="store_true", help="instead of one 80:20 split")
    add("--core-minutes", type=float, default=math.inf, help="end each fold after this much processor time")
    add("--pieces", type=int, metavar="N", help="to render (1080 of 10 s; for telila, 830 songs)")
    add("--song-seconds", type=float, default=180, metavar="S", help="for telila (%(default)s)")
    add_backend_option(parser)
    return parser


def _describe(kind: str, parts: Split) -> None:
    names = ", ".join(path.name for path in parts.held_out[:3]) + ", ..." * (len(parts.held_out) > 3)
    print(
        printable(f"{kind}: {len(parts.training)} to train on, {len(parts.held_out)} held out {names and f'({names})'}")
    )


def _mixed(sources: list[ClipSource], first_share: float) -> ClipSource:
    def draw(rng: np.random.Generator, length_s: float) -> Clip:
        return sources[0 if len(sources) == 1 or rng.random() < first_share else 1](rng, length_s)

    return draw


def _sources(args: argparse.Namespace) -> tuple[ClipSource, ClipSource]:
    """For training, and for validation."""
    training: list[ClipSource] = []
    held_out: list[ClipSource] = []
    if args.recordings:
        parts = split_recordings(args.recordings, args.hold_out)
        _describe("recordings", parts)
        training.append(Recordings(parts.training).draw)
        held_out.append(Recordings(parts.held_out).draw)
    if args.data or args.soundfont:
        corpus = Corpus(args.data, args.soundfont, args.hold_out)
        for kind, parts in (("pianos", corpus.pianos), ("rooms", corpus.rooms), ("noises", corpus.noises)):
            _describe(kind, parts)
        if not corpus.pianos.held_out:
            print("With one piano, validation has to use it too, and will flatter the model. Add a second.")
        renderers = corpus.renderers(args.out.parent / "cache")
        training.append(renderers[0].render)
        held_out.append(renderers[1].render)
    return _mixed(training, args.recorded_share), _mixed(held_out, args.recorded_share)


def _check(args: argparse.Namespace) -> None:
    if not (args.data or args.soundfont or args.recordings):
        raise RtamtError("nothing to train on: give --data, --soundfont or --recordings")
    require_limits(vars(args), _LIMITS)
    usual = _parser()
    for name in _NOT_FOR_PRESETS if args.preset else _ONLY_FOR_PRESETS:
        if vars(args)[name] != usual.get_default(name):
            raise RtamtError(f"--{name.replace('_', '-')} {'does not go with' if args.preset else 'needs'} --preset")


def _train_model(args: argparse.Namespace) -> None:
    model = first_model(args.model, args.init, args.seed)
    args.out = args.out or Path("runs", model.architecture)
    model = as_begun(widened(model, args.widen, args.seed) if args.widen else model, args.out / WEIGHTS)
    rate = (0.002 if args.init else 0.01) if args.learning_rate is None else args.learning_rate
    config = TrainConfig(args.seed, args.steps or 3000, rate, args.clips, args.frames, repeats=args.repeats or None)
    source, held_out = _sources(args)
    task = NoteTask(model, with_edges(source), draw_clips(held_out, args.validation_clips), all_keys=args.all_keys)
    task.identity["--widen"] = args.widen
    trainer = Trainer(task, config, args.out)
    if not trainer.finished:
        print(f"{'Resuming' if trainer.step else 'Starting'} at step {trainer.step}, on {trainer.mesh.size} device(s).")
        trainer.run(
            budget_s=60 * args.minutes,
            checkpoint_s=args.checkpoint_seconds,
            validate_every=args.validate_every or 1000,
            renderers=cpu.spare_cores() if args.renderers is None else args.renderers,
        )
    state = "Finished" if trainer.finished else "Out of time (the same command goes on)"
    print(f"{state} at step {trainer.step} of {config.steps}. The weights, for rtamt's --model, are {trainer.weights}")


def _train(args: argparse.Namespace) -> None:
    _check(args)
    cpu.keep_memory()
    cpu.share_cores(PRESETS[args.preset].batch if args.preset else args.clips)
    backend.choose(args.backend)
    if args.preset:
        args.out = args.out or Path("runs", args.preset)
        run_preset(args)
    else:
        _train_model(args)


if __name__ == "__main__":
    arguments = _parser().parse_args()
    sys.exit(exit_code("train", lambda: _train(arguments)))
