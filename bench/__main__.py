"""``python -m bench``."""

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.accuracy import score, scorers
from bench.accuracy.ablation import VARIANTS, ablation
from bench.accuracy.errors import errors
from bench.accuracy.false_notes import false_notes
from bench.accuracy.papers import papers
from bench.accuracy.recordings import Conditions, find_recordings
from bench.accuracy.tradeoff import tradeoff
from bench.report import Report, bars
from bench.rigs.jack_server import jack_rig
from bench.rigs.peers import Peers
from bench.timing.files import files
from bench.timing.latency import latency
from bench.timing.loopback import loopback
from bench.timing.soak import soak
from rtamt import backend
from rtamt.cli.parsing import Parser, add_backend_option, exit_code
from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, LIVE_MODELS, FileModel, LiveModel, live_model, load_model
from rtamt.options import RESPONSES, LiveOptions, require_limits
from train.data.corpus import Corpus
from train.score.sequenced import HELD_OUT, read_sections

_PIANO = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")  # where Debian puts it
_LIMITS = {
    "piano_hz": (380, 500),
    "rate": (8000, 192000),
    "sensitivity": (0, 1),
    "rounds": (1, 1000),
    "minutes": (0.01, 400),
    "busy_minutes": (0, 400),
    "period": (16, 4096),
    "jitter_ms": (0, 100),
    "pieces": (1, 10**4),
    "steps": (1, 10**9),
}


def _accuracy(args: argparse.Namespace, report: Report) -> None:
    recordings = find_recordings(args.folder)
    conditions = Conditions(args.rate, args.peak_db, args.clip_db, args.piano_hz)
    if args.midi and not args.model and (conditions != Conditions() or args.jack):
        raise RtamtError("--midi scores finished files, so the options that change the audio cannot apply")
    with ExitStack() as stack:
        rig = stack.enter_context(jack_rig(args.rate or 48000, args.jack)) if args.jack else None
        chosen = {}
        for name in args.model or ([] if args.midi else ["lstm"] if rig else ARCHITECTURES):
            model = load_model(name)
            if rig:
                options = ["--model", name, "--sensitivity", str(args.sensitivity), "--response", args.response]
                options += ["--backend", args.backend]
                chosen[name] = scorers.jack_scorer(rig, options, replace(conditions, sample_rate=rig.sample_rate))
            elif isinstance(model, FileModel):
                chosen[name] = scorers.file_scorer(model, args.sensitivity, conditions)
            else:
                chosen[name] = scorers.engine_scorer(model, args.sensitivity, args.response, conditions)
        peers = args.midi or []
        if not (args.model or args.midi or rig) and conditions == Conditions():
            peers = sorted(path for path in (args.folder.resolve().parent / "peers").glob("*") if path.is_dir())
        chosen |= {str(folder if args.midi else folder.name): scorers.midi_scorer(folder) for folder in peers}
        means = []
        for name, scorer in chosen.items():
            rows = scorers.score_groups(recordings, scorer)
            report.add(name, rows)
            means.append((name, rows[-1][1]))
    if len(means) > 1:
        report.add("means, side by side", together := scorers.side_by_side(means))
        report.draw = lambda figure: bars(figure, together)


def _live_models(args: argparse.Namespace) -> dict[str, LiveModel]:
    return {name: live_model(name) for name in args.model}


def _peers(args: argparse.Namespace, report: Report) -> Peers | None:
    if not args.peers:
        return None
    peers = Peers(args.peers)
    report.peers = peers.versions()
    return peers


def _noise(args: argparse.Namespace, report: Report) -> None:
    model = load_model(args.model)
    report.add(args.model, false_notes(args.folder, args.only, model, args.sensitivity, args.response))


def _errors(args: argparse.Namespace, report: Report) -> None:
    errors(report, _live_models(args), find_recordings(args.folder), args.sensitivity, args.response)


def _tradeoff(args: argparse.Namespace, report: Report) -> None:
    tradeoff(report, _live_models(args), find_recordings(args.folder), args.sensitivity)


def _latency(args: argparse.Namespace, report: Report) -> None:
    latency(report, _live_models(args), args.backend, args.rounds, _peers(args, report))


def _loopback(args: argparse.Namespace, report: Report) -> None:
    loopback(report, args.model, args.backend, args.period, args.soundfont)


def _soak(args: argparse.Namespace, report: Report) -> None:
    soak(report, args.model, args.backend, args.period, 60 * args.minutes, 60 * args.busy_minutes)


def _files(args: argparse.Namespace, report: Report) -> None:
    limits = dict(zip(("Basic Pitch", "Transkun"), args.peer_limits, strict=True))
    files(report, args.minutes, args.backend, _peers(args, report), limits)


def _papers(args: argparse.Namespace, report: Report) -> None:
    corpus = Corpus(args.data, args.soundfont, args.hold_out) if args.data or args.soundfont else None
    papers(report, args.runs, corpus, args.pieces, args.recordings)


def _ablation(args: argparse.Namespace, report: Report) -> None:
    corpus = Corpus(args.data, args.soundfont, args.hold_out)
    ablation(report, corpus, find_recordings(args.folder), args.without, args.steps, args.out)


def _score(args: argparse.Namespace, report: Report) -> None:
    sections = [section for section in read_sections(args.midi) if section.composer in args.composers]
    excerpts = score.excerpts(sections, args.jitter_ms / 1000)
    report.add(f"{len(excerpts)} excerpts", score.compare(excerpts))


def _parser() -> Parser:
    parser = Parser(prog="python -m bench", description="Measure rtamt. The pages in docs/ define each figure.")
    commands = parser.add_subparsers(required=True, metavar="BENCHMARK", dest="benchmark")
    shared: dict[str, dict[str, Any]] = {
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
    several: dict[str, Any] = {"nargs": "+", "default": LIVE_MODELS, "help": "live models (all)"}

    def benchmark(action: Callable[..., None], purpose: str, *options: str) -> Callable[..., object]:
        command = commands.add_parser(action.__name__[1:], help=purpose)
        command.set_defaults(action=action)
        for option in options:
            command.add_argument(option, **shared[option])
        add_backend_option(command)
        command.add_argument(
            "--out", type=Path, default="runs/bench", metavar="DIR", help="for JSON and plot (%(default)s)"
        )
        return command.add_argument

    listening = "folder", "--sensitivity", "--response"
    add = benchmark(_accuracy, "score a model, or a folder of MIDI files, on recordings with truth", *listening)
    add("--model", nargs="+", action="extend", help="shipped models or weights files (all, and any DIR/../peers/*)")
    add("--midi", type=Path, nargs="+", action="extend", metavar="DIR", help="transcriptions, laid out like DIR")
    add("--rate", type=int, metavar="HZ", help="resample each recording first")
    add("--peak-db", type=float, metavar="DBFS", help="scale each recording to this peak")
    add("--clip-db", type=float, default=0.0, metavar="DB", help="drive each recording this far into clipping")
    add("--piano-hz", type=float, default=440.0, metavar="HZ", help="retune the piano's A4, without telling the model")
    add("--jack", type=int, metavar="PERIOD", help="play at real speed through jackd, rtamt live and its port")
    benchmark(_errors, "sort the live misses and false notes by kind", *listening)("--model", **several)
    add = benchmark(_noise, "count false notes on sounds that are not a piano", *listening, "--model")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="file names to use, such as 'speech_*'")
    add = benchmark(_tradeoff, "live F1 against delay, for each response and sensitivity", "folder")
    add("--model", **several)
    add("--sensitivity", type=float, nargs="+", default=[0.1, 0.3, 0.5, 0.7, 0.9])

    add = benchmark(_latency, "time each hop of the live models, its stages, and the launch", "--peers")
    add("--model", **several)
    add("--rounds", type=int, default=5, help="of the bundled clip, in each condition (%(default)s)")
    add = benchmark(_loopback, "time strike to port, through a JACK server", "--model")
    add("--period", type=int, nargs="+", default=[64, 128, 256, 512], metavar="FRAMES")
    add("--soundfont", type=Path, default=_PIANO, metavar="FILE", help="the piano to play (FluidR3_GM)")
    add = benchmark(_soak, "a long live run: dropouts, memory growth and drift", "--model")
    add("--minutes", type=float, default=30, help="(%(default)s)")
    add("--busy-minutes", type=float, default=10, help="that follow, beside a busy process (%(default)s)")
    add("--period", type=int, default=256, metavar="FRAMES", help="(%(default)s)")
    add = benchmark(_files, "the speed, memory and drift of rtamt transcribe on long files", "--peers")
    add("--minutes", type=float, nargs="+", default=[1, 10, 100])
    add("--peer-limits", type=float, nargs=2, default=[10, 10], metavar="MINUTES", help="Basic Pitch's and Transkun's")

    corpus = "--data", "--soundfont", "--hold-out"
    add = benchmark(_ablation, "train the lstm briefly with each part taken away, and score it", "folder", *corpus)
    add("--without", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="PART", help=", ".join(VARIANTS))
    add("--steps", type=int, default=700, help="(%(default)s)")
    add = benchmark(_papers, "score trained presets beside the shipped models, and plot their losses", *corpus)
    add("runs", type=Path, nargs="+", metavar="RUN", help="folders that python -m train --preset wrote")
    add("--recordings", type=Path, nargs="+", default=[], metavar="DIR", help="with truth; scored together")
    add("--pieces", type=int, default=60, metavar="N", help="to render, 10 s each (%(default)s)")
    add = benchmark(_score, "compare sheet music with the sequenced pieces that it was made from")
    add("midi", type=Path, help="piano-midi.de's files: a folder or tar archive, by composer")
    add("--composers", nargs="+", default=HELD_OUT, metavar="FOLDER", help="(those left out of training and tuning)")
    add("--jitter-ms", type=float, default=15, help="the standard deviation of each note's slip (%(default)s)")
    return parser


def _run(args: argparse.Namespace) -> None:
    require_limits(vars(args), _LIMITS)
    backend.prepare(args.backend, live=True)
    args.out.mkdir(parents=True, exist_ok=True)  # now, and not after a long run
    args.action(args, report := Report())
    report.save(args.out / args.benchmark)


if __name__ == "__main__":
    arguments = _parser().parse_args()
    sys.exit(exit_code("bench", lambda: _run(arguments)))
