"""``python -m train --preset``: train a paper's network, and test it on the paper's terms."""

import argparse
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError, printable
from train.data.corpus import Corpus
from train.loop.config import TrainConfig
from train.loop.trainer import Trainer
from train.papers import material
from train.papers.classifier import Classifier
from train.papers.frames import FOLDS, Frames, frame_scores, split_fold
from train.papers.presets import PRESETS, TELILA
from train.papers.task import FrameTask

_MOST_EPOCHS = 250
_FRAMES_PER_VALIDATION_CLIP = 188  # 6 s of 32 ms frames

Run = tuple[Path, Frames, Frames, dict[str, Frames]]  # its folder, and its frames: to learn, to stop by, and to test


def _saputra_runs(args: argparse.Namespace, cache: Path) -> Iterator[Run]:
    if args.recordings and (args.data or args.soundfont):
        raise RtamtError("a preset learns from --recordings or from rendered audio, not from both")
    if args.recordings:
        pieces = material.recorded_pieces(args.recordings, cache)
    else:
        pieces = material.rendered_pieces(Corpus(args.data, args.soundfont, args.hold_out), args.pieces or 1080, cache)
    for fold in range(FOLDS if args.five_folds else 1):
        training, stopping, test = split_fold(pieces, fold)
        yield args.out / f"fold-{fold + 1}" if args.five_folds else args.out, training, stopping, {"test": test}


def _telila_runs(args: argparse.Namespace, cache: Path) -> Iterator[Run]:
    if args.data or args.recordings or args.five_folds:
        raise RtamtError(f"{args.preset} plays its own songs, in one split: give it only --soundfont")
    count = args.pieces or 830
    fifth = count // 5

    def frames(soundfont: Path, numbers: range) -> Frames:
        silent_frames = PRESETS[args.preset].silent_frames
        return Frames.of(material.songs(soundfont, numbers, args.song_seconds, cache, silent_frames=silent_frames))

    piano, *others = args.soundfont
    tested = range(count, count + fifth)
    tests = {f"test on {other.stem}, left out": frames(other, tested) for other in others}
    tests = {"test": frames(piano, tested), **tests}
    yield args.out, frames(piano, range(fifth, count)), frames(piano, range(fifth)), tests


def _train(args: argparse.Namespace, folder: Path, training: Frames, stopping: Frames) -> Trainer:
    preset = PRESETS[args.preset]
    epoch = math.ceil(len(training.piece) / (preset.batch * preset.run))
    rate = preset.learning_rate if args.learning_rate is None else args.learning_rate
    steps = args.steps or _MOST_EPOCHS * epoch
    config = TrainConfig(args.seed, steps, rate, preset.batch, preset.run, preset.patience_epochs * epoch)
    classifier = Classifier.untrained(args.preset, training, args.seed)
    task = FrameTask(classifier, training, stopping, args.validation_clips * _FRAMES_PER_VALIDATION_CLIP)
    trainer = Trainer(task, config, folder)
    print(f"{len(training.piece):,} frames to learn from: an epoch is {epoch} steps.")
    if not trainer.finished and (budget_s := 60 * args.core_minutes - trainer.spent_s) > 0:
        trainer.run(
            budget_s=budget_s,
            checkpoint_s=args.checkpoint_seconds,
            validate_every=args.validate_every or epoch,
            clock=time.process_time,
        )
    print(f"Stopped after {trainer.step / epoch:.1f} epochs and {trainer.spent_s / 60:.1f} core-minutes.")
    return trainer


def _show(label: str, scores: dict[str, float]) -> None:
    print(f"{printable(label)}:", ", ".join(f"{name} {100 * value:.2f}%" for name, value in scores.items()))


def run_preset(args: argparse.Namespace) -> None:
    runs = (_telila_runs if args.preset in TELILA else _saputra_runs)(args, args.out.parent / "cache")
    results = []
    for folder, training, stopping, tests in runs:
        classifier = Classifier.load(_train(args, folder, training, stopping).weights)
        scores = {label: frame_scores(test.roll, classifier.predict(test)) for label, test in tests.items()}
        write_atomically(folder / "test.json", json.dumps(scores, indent=2).encode())
        for label, figures in scores.items():
            _show(label, figures)
        results.append(scores["test"])
    if args.five_folds:
        _show("mean of the folds", {name: float(np.mean([each[name] for each in results])) for name in results[0]})
