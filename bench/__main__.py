"""``python -m bench``."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bench import accuracy, score
from bench.false_notes import false_notes
from bench.files import long_file
from bench.jack_rig import jack_rig
from bench.latency import latency
from bench.recordings import Conditions, find_recordings
from rtamt.cli import Parser, exit_code
from rtamt.errors import RtamtError, printable
from rtamt.options import NoteOptions, require_range
from rtamt.weights import ARCHITECTURES, LIVE_MODELS, FileModel, load_model
from train.sequenced import HELD_OUT, read_sections


def _accuracy(args: argparse.Namespace) -> None:
    require_range("--piano-hz", args.piano_hz, 380, 500)
    require_range("--rate", 48000 if args.rate is None else args.rate, 8000, 192000)
    recordings = find_recordings(args.folder)
    conditions = Conditions(args.rate, args.peak_db, args.clip_db, args.piano_hz)
    if args.midi and not args.model and (conditions != Conditions() or args.jack):
        raise RtamtError("--midi scores finished files, so the options that change the audio cannot apply")
    with ExitStack() as stack:
        rig = stack.enter_context(jack_rig(args.rate or 48000, args.jack)) if args.jack else None
        scorers = {}
        for name in args.model or ([] if args.midi else ["lstm"] if rig else ARCHITECTURES):
            model = load_model(name)
            if rig:
                options = ["--model", name, "--sensitivity", str(args.sensitivity)]
                scorers[name] = accuracy.jack_scorer(rig, options, replace(conditions, sample_rate=rig.sample_rate))
            elif isinstance(model, FileModel):
                scorers[name] = accuracy.file_scorer(model, args.sensitivity, conditions)
            else:
                scorers[name] = accuracy.engine_scorer(model, args.sensitivity, conditions)
        peers = args.midi or []
        if not (args.model or args.midi or rig) and conditions == Conditions():
            peers = sorted(path for path in (args.folder.resolve().parent / "peers").glob("*") if path.is_dir())
        scorers |= {str(folder if args.midi else folder.name): accuracy.midi_scorer(folder) for folder in peers}
        means = []
        for name, scorer in scorers.items():
            rows = accuracy.score_groups(recordings, scorer)
            print(printable(name), accuracy.table(rows), "", sep="\n", flush=True)
            means.append((name, rows[-1][1]))
    if len(means) > 1:
        print("means, side by side", accuracy.side_by_side(means), sep="\n")


def _noise(args: argparse.Namespace) -> None:
    print(accuracy.table(false_notes(args.folder, args.only, load_model(args.model), args.sensitivity)))


def _latency(args: argparse.Namespace) -> None:
    require_range("--rounds", args.rounds, 1, 1000)
    print(accuracy.table(latency(args.model, args.rounds)))


def _files(args: argparse.Namespace) -> None:
    for minutes in args.minutes:
        require_range("--minutes", minutes, 0, 600)
    print(accuracy.table([(f"{minutes:g} minutes", long_file(minutes)) for minutes in args.minutes]))


def _score(args: argparse.Namespace) -> None:
    require_range("--jitter-ms", args.jitter_ms, 0, 100)
    sections = [section for section in read_sections(args.midi) if section.composer in args.composers]
    excerpts = score.excerpts(sections, args.jitter_ms / 1000)
    print(f"{len(excerpts)} excerpts", accuracy.table(score.compare(excerpts)), sep="\n")


def _parser() -> Parser:
    parser = Parser(prog="python -m bench", description="Measure rtamt. The pages in docs/ define each figure.")
    commands = parser.add_subparsers(required=True, metavar="BENCHMARK")
    scoring = commands.add_parser("accuracy", help="score a model, or a folder of MIDI files, on recordings with truth")
    noise = commands.add_parser("noise", help="count false notes on sounds that are not a piano")
    for command, action in ((scoring, _accuracy), (noise, _noise)):
        command.set_defaults(action=action)
        command.add_argument("folder", type=Path, metavar="DIR")
        command.add_argument("--sensitivity", type=float, default=NoteOptions.sensitivity)
    add = scoring.add_argument
    add("--model", nargs="+", action="extend", help="shipped models or weights files (all, and any DIR/../peers/*)")
    add("--midi", type=Path, nargs="+", action="extend", metavar="DIR", help="transcriptions, laid out like DIR")
    add("--rate", type=int, metavar="HZ", help="resample each recording first")
    add("--peak-db", type=float, metavar="DBFS", help="scale each recording to this peak")
    add("--clip-db", type=float, default=0.0, metavar="DB", help="drive each recording this far into clipping")
    add("--piano-hz", type=float, default=440.0, metavar="HZ", help="retune the piano's A4, without telling the model")
    add("--jack", type=int, metavar="PERIOD", help="play at real speed through jackd, rtamt live and its port")
    noise.add_argument("--model", default="lstm", help="a live model (%(default)s)")
    noise.add_argument(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="file names to use, such as 'speech_*'"
    )
    hops = commands.add_parser("latency", help="time each hop of the live models, with and without the monitor")
    hops.set_defaults(action=_latency)
    hops.add_argument("--model", nargs="+", default=LIVE_MODELS, help="live models (all)")
    hops.add_argument("--rounds", type=int, default=5, help="of the bundled clip, in each condition (%(default)s)")
    files = commands.add_parser("files", help="the speed, memory and drift of rtamt transcribe on long files")
    files.set_defaults(action=_files)
    files.add_argument("--minutes", type=float, nargs="+", default=[6, 60])
    notation = commands.add_parser("score", help="compare sheet music with the sequenced pieces that it was made from")
    notation.set_defaults(action=_score)
    add = notation.add_argument
    add("midi", type=Path, help="piano-midi.de's files: a folder or tar archive, by composer")
    add("--composers", nargs="+", default=HELD_OUT, metavar="FOLDER", help="(those left out of training and tuning)")
    add("--jitter-ms", type=float, default=15, help="the standard deviation of each note's slip (%(default)s)")
    return parser


if __name__ == "__main__":
    arguments = _parser().parse_args()
    sys.exit(exit_code("bench", lambda: arguments.action(arguments)))
