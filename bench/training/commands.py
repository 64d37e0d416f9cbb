"""The command that times training: seconds of audio a second, and whether rendering or the step is the limit."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.parsing import benchmark
from bench.report import Figures, Report
from rtamt.errors import RtamtError
from rtamt.models.weights import load_model
from rtamt.notes import KEYS
from train.loop import cpu
from train.stages.kinds import Train
from train.stages.material import Material

LIMITS = {"seconds": (0, 3600), "renderers": (0, 256)}
_STARVED_SHARE = 0.1


def throughput(stage: Train, material: Material, seconds: float, renderers: int) -> Figures:
    """Of the real loop, after its first round of streams, which waits for the compiler and the renderers to start."""
    inputs = [load_model(name) for name in stage.inputs]
    with tempfile.TemporaryDirectory() as scratch:
        trainer = replace(stage, steps=10**9, validation_clips=1).trainer(inputs, material, Path(scratch))
        config, stamps = trainer.config, list[tuple[float, float]]()
        for loss in (steps := trainer.steps(renderers)):
            loss.block_until_ready()
            if trainer.step % (config.round_steps * (1 + config.repeats)) == 0:
                stamps.append((time.perf_counter(), trainer.waited_s))
                if len(stamps) > 1 and stamps[-1][0] - stamps[0][0] >= seconds:
                    break
        steps.close()
    spent_s, waited_s = np.subtract(stamps[-1], stamps[0])
    stream_s = config.windows * config.frames / 100
    audio_s = (len(stamps) - 1) * (1 + config.repeats) * config.interleave * config.clips * stream_s
    started = time.process_time()
    for seed in range(16):
        material.training(np.random.default_rng(seed), stream_s)
    return {
        "audio trained, x real time": audio_s / spent_s,
        "the step alone, x real time": audio_s / (spent_s - waited_s),
        "one core renders, x real time": 16 * stream_s / (time.process_time() - started),
        "waiting for batches %": 100 * waited_s / spent_s,
    }


def _training(args: argparse.Namespace, report: Report) -> None:
    if not (args.data or args.soundfont):
        raise RtamtError("nothing to train on: give --data or --soundfont")
    cpu.keep_memory()
    material = Material(args.out.parent / "cache", args.data, args.soundfont, args.hold_out)
    network = {} if load_model(args.init).architecture == "cnn" else {"feedback": args.feedback}
    given = {name: vars(args)[name] for name in ("clips", "frames", "keys", "repeats", "stream_seconds")}
    renderers = cpu.spare_cores() if args.renderers is None else args.renderers
    figures = throughput(Train(args.init, network=network, interleave=2, **given), material, args.seconds, renderers)
    report.add(f"training, with {renderers} renderer processes", [(args.init, figures)])
    starved = figures["waiting for batches %"] > 100 * _STARVED_SHARE
    print("Rendering is the limit: raise --repeats or --renderers." if starved else "The step is the limit.")


def add_commands(commands: Any) -> None:
    add = benchmark(commands, _training, "seconds of audio trained a second", "--data", "--soundfont", "--hold-out")
    add("--init", default="lstm", metavar="MODEL", help="a network of this one's size (%(default)s)")
    add("--feedback", action="store_true", help="keep the whole network inside the scan over time")
    add("--clips", type=int, default=Train.clips, help="(%(default)s; try 128 on a GPU)")
    add("--frames", type=int, help="in a window (50; for a bilstm, 200)")
    add("--keys", type=int, default=KEYS, help="(%(default)s)")
    add("--repeats", type=int, default=0, help="(%(default)s)")
    add("--stream-seconds", type=float, default=Train.stream_seconds, help="(%(default)s)")
    add("--renderers", type=int, metavar="N", help="processes (on a GPU, all cores but one)")
    add("--seconds", type=float, default=20, help="to time (%(default)s)")
