"""The commands that score notes."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.accuracy import scorers
from bench.accuracy.ablation import VARIANTS, ablation
from bench.accuracy.errors import errors
from bench.accuracy.false_notes import false_notes
from bench.accuracy.home import at_home
from bench.accuracy.papers import papers
from bench.accuracy.recordings import Conditions, find_recordings
from bench.accuracy.tradeoff import tradeoff
from bench.parsing import SEVERAL, benchmark, live_models
from bench.report import Report, bars
from bench.rigs.jack_server import jack_rig
from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, FileModel, load_model
from train.data.corpus import Corpus
from train.stages.kinds import Train
from train.stages.material import Material

LIMITS = {
    "piano_hz": (380, 500),
    "rate": (8000, 192000),
    "sensitivity": (0, 1),
    "pieces": (1, 10**4),
    "steps": (1, 10**9),
    "core_minutes": (0.01, 10**4),
}


def _accuracy(args: argparse.Namespace, report: Report) -> None:
    recordings = find_recordings(args.folder)
    conditions = Conditions(args.rate, args.peak_db, args.clip_db, args.piano_hz)
    if args.midi and not args.model and (conditions != Conditions() or args.jack):
        raise RtamtError("--midi scores finished files, so the options that change the audio cannot apply")
    listening, beside = (
        {"sensitivity": args.sensitivity, "response": args.response, "pedal": True},
        args.folder.resolve().parent,
    )
    with ExitStack() as stack:
        rig = stack.enter_context(jack_rig(args.rate or 48000, args.jack)) if args.jack else None
        chosen, live = {}, {}
        for name in args.model or ([] if args.midi else ["lstm"] if rig else ARCHITECTURES):
            model = load_model(name)
            if rig:
                options = ["--model", name, "--sensitivity", str(args.sensitivity), "--response", args.response]
                options += ["--backend", args.backend, "--pedal"]
                chosen[name] = scorers.jack_scorer(rig, options, replace(conditions, sample_rate=rig.sample_rate))
            elif isinstance(model, FileModel):
                chosen[name] = scorers.file_scorer(model, args.sensitivity, conditions)
            else:
                chosen[name] = scorers.engine_scorer(model, listening, conditions)
                live[name] = model
        peers = args.midi or []
        if not (args.model or args.midi or rig) and conditions == Conditions():
            peers = sorted(path for path in (beside / "peers").glob("*") if path.is_dir())
        chosen |= {str(folder if args.midi else folder.name): scorers.midi_scorer(folder) for folder in peers}
        means = []
        for name, scorer in chosen.items():
            rows = scorers.score_groups(recordings, scorer)
            report.add(name, rows)
            means.append((name, rows[-1][1]))
    if conditions == Conditions():
        home = [
            (name, figures)
            for name, model in live.items()
            if (figures := at_home(model, listening, recordings, beside))
        ]
        if home:
            report.add("at home", home)
    if len(means) > 1:
        report.add("means, side by side", together := scorers.side_by_side(means))
        report.draw = lambda figure: bars(figure, together)


def _noise(args: argparse.Namespace, report: Report) -> None:
    model = load_model(args.model)
    report.add(args.model, false_notes(args.folder, args.only, model, args.sensitivity, args.response))


def _errors(args: argparse.Namespace, report: Report) -> None:
    errors(report, live_models(args), find_recordings(args.folder), args.sensitivity, args.response)


def _tradeoff(args: argparse.Namespace, report: Report) -> None:
    tradeoff(report, live_models(args), find_recordings(args.folder), args.sensitivity)


def _papers(args: argparse.Namespace, report: Report) -> None:
    corpus = Corpus(args.data, args.soundfont, args.hold_out) if args.data or args.soundfont else None
    papers(report, args.runs, corpus, args.pieces, args.recordings)


def _ablation(args: argparse.Namespace, report: Report) -> None:
    if not (args.data or args.soundfont):
        raise RtamtError("nothing to train on: give --data or --soundfont")
    material = Material(args.out.parent / "cache", args.data, args.soundfont, args.hold_out)
    stage = Train(steps=args.steps, minutes=None if args.steps else args.core_minutes, keys=32)
    ablation(report, material, find_recordings(args.folder), args.without, stage, args.out)


def add_commands(commands: Any) -> None:
    listening = "folder", "--sensitivity", "--response"
    add = benchmark(
        commands, _accuracy, "score a model, or a folder of MIDI files, on recordings with truth", *listening
    )
    add("--model", nargs="+", action="extend", help="shipped models or weights files (all, and any DIR/../peers/*)")
    add("--midi", type=Path, nargs="+", action="extend", metavar="DIR", help="transcriptions, laid out like DIR")
    add("--rate", type=int, metavar="HZ", help="resample each recording first")
    add("--peak-db", type=float, metavar="DBFS", help="scale each recording to this peak")
    add("--clip-db", type=float, default=0.0, metavar="DB", help="drive each recording this far into clipping")
    add("--piano-hz", type=float, default=440.0, metavar="HZ", help="retune the piano's A4, without telling the model")
    add("--jack", type=int, metavar="PERIOD", help="play at real speed through jackd, rtamt live and its port")
    benchmark(commands, _errors, "sort the live misses and false notes by kind", *listening)("--model", **SEVERAL)
    add = benchmark(commands, _noise, "count false notes on sounds that are not a piano", *listening, "--model")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="file names to use, such as 'speech_*'")
    add = benchmark(commands, _tradeoff, "live F1 against delay, for each response and sensitivity", "folder")
    add("--model", **SEVERAL)
    add("--sensitivity", type=float, nargs="+", default=[0.1, 0.3, 0.5, 0.7, 0.9])

    corpus = "--data", "--soundfont", "--hold-out"
    add = benchmark(
        commands, _ablation, "train the lstm briefly with each part taken away, and score it", "folder", *corpus
    )
    add("--without", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="PART", help=", ".join(VARIANTS))
    add("--core-minutes", type=float, default=5, help="for each run (%(default)s)")
    add("--steps", type=int, help="for each run, instead")
    add = benchmark(
        commands, _papers, "score trained presets beside the shipped models, and plot their losses", *corpus
    )
    add("runs", type=Path, nargs="+", metavar="RUN", help="folders that python -m train --preset wrote")
    add("--recordings", type=Path, nargs="+", default=[], metavar="DIR", help="with truth; scored together")
    add("--pieces", type=int, default=60, metavar="N", help="to render, 10 s each (%(default)s)")
