"""``python -m train.reader SCORES``: training the networks that read a performance for its score."""

import argparse
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtamt.cli.parsing import Parser, exit_code
from rtamt.options import require_range
from train.loop import cpu
from train.loop.trainer import TrainConfig, Trainer
from train.score.corpus import read_corpus
from train.score.sections import Section
from train.score.tasks import KeyTask, MetreTask, PartsTask, save_weights

STEPS = 8000
# Each network's task, and its run at the usual --steps. Batches are slow to play, so they are reused.
NETWORKS = {
    "key": (KeyTask, TrainConfig(seed=0, steps=1600, learning_rate=0.01, clips=32, frames=400, repeats=3)),
    "metre": (MetreTask, TrainConfig(seed=0, steps=STEPS, learning_rate=0.007, clips=16, frames=160, repeats=1)),
    "parts": (PartsTask, TrainConfig(seed=0, steps=4000, learning_rate=0.007, clips=16, frames=128, repeats=2)),
}


def train_network(name: str, sections: Sequence[Section], steps: int, seed: int, folder: Path) -> dict[str, np.ndarray]:
    task, usual = NETWORKS[name]
    config = replace(usual, seed=seed, steps=math.ceil(usual.steps * steps / STEPS))
    trainer = Trainer(task(sections, config), config, folder / name)
    if not trainer.finished:
        trainer.run(budget_s=math.inf, checkpoint_s=60, validate_every=500)
    with np.load(trainer.weights) as weights:
        return dict(weights)


def _main(args: argparse.Namespace) -> None:
    require_range("--steps", args.steps, 1, 10**7)
    cpu.keep_memory()
    sections = read_corpus(args.scores)
    weights: dict[str, np.ndarray] = {}
    for name in NETWORKS:
        weights |= train_network(name, sections, args.steps, args.seed, args.run)
    save_weights(weights, args.out)


if __name__ == "__main__":
    parser = Parser(prog="python -m train.reader", description="Train the networks behind sheet music.")
    add = parser.add_argument
    add("scores", type=Path, nargs="+", help="folders or tar archives of .krn, .mxl or sequenced .mid files")
    add("--out", type=Path, required=True, metavar="FILE", help="rtamt reads rtamt/score/reader.npz")
    add("--run", type=Path, default="runs/reader", metavar="DIR", help="checkpoints, to resume from (%(default)s)")
    add("--steps", type=int, default=STEPS, help="for the metre's network; the others take their share (%(default)s)")
    add("--seed", type=int, default=0)
    sys.exit(exit_code("train", lambda: _main(parser.parse_args())))
