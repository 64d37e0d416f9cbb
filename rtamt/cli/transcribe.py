"""``rtamt transcribe``: its options."""

import argparse
import re
from pathlib import Path
from typing import Any

from rtamt.cli.parsing import add_note_options, given_options
from rtamt.offline.formats import FORMATS
from rtamt.offline.plan import plan
from rtamt.options import NoteOptions
from rtamt.score.options import PAPERS_MM, ScoreOptions


def add_commands(commands: Any) -> None:
    files = commands.add_parser("transcribe", help="turn recordings into MIDI, sheet music, tables or pictures")
    files.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="audio, video or MIDI files, or folders of them"
    )
    files.add_argument("--channel", type=int, metavar="N", help="the one audio channel to hear, from 1 (a mix)")
    files.add_argument("--start", type=_seconds, metavar="TIME", help="begin here, in seconds or as 1:30 or 1:02:30")
    files.add_argument("--end", type=_seconds, metavar="TIME", help="stop here; times stay on the input's own clock")
    add_note_options(files, "bilstm (the default), lstm, cnn", "estimated")
    add = files.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE|DIR/", help="a file in one of the formats, or a folder (beside each input)")
    add("--format", choices=FORMATS, help="for outputs that are not named (mid)")
    add("--truth", type=Path, metavar="FILE.mid", help="print scores against this, and colour a picture by them")
    add("--overwrite", action="store_true", help="replace outputs that exist")
    add = files.add_argument_group("bars (guessed unless given)").add_argument
    add("--tempo", type=float, metavar="BPM", help="roughly the player's; for plain MIDI, just the file's tempo (120)")
    add("--meter", metavar="3/4")
    add("--key", metavar="KEY", help="such as Eb or F#m")
    add("--grid", metavar="VALUES", help="the shortest notes, such as 16, or 16,8t for triplet eighths too")
    add("--pickup", metavar="BEATS", help="from the first note to the first barline, such as 0, 1 or 1/2")
    add("--quantize", action="store_true", help="give a MIDI file the score's rhythm, and a tempo map")
    add = files.add_argument_group("sheet music").add_argument
    add("--title", metavar="TEXT", help="its heading (the input's name)")
    add("--paper", type=str.lower, choices=PAPERS_MM, default=ScoreOptions.paper, help="the page's size (%(default)s)")
    add("--no-pedal-marks", dest="pedal_marks", action="store_false", help="leave the pedal off the page")
    files.set_defaults(command=_transcribe)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:([0-5]?\d:)?[0-5]?\d|\d*)(\.\d*)?", text) or not text.strip("."):
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 90, 1:30 or 1:02:30.5")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _transcribe(args: argparse.Namespace) -> None:
    musical = given_options(args, NoteOptions())
    NoteOptions(**musical)  # refuses a bad value before any work
    notation = ScoreOptions(args.tempo, args.meter, args.key, args.grid, args.pickup, args.paper, args.pedal_marks)
    jobs = plan(args.inputs, args.output, args.format, [args.truth] if args.truth else [], quantize=args.quantize)
    from rtamt.cli.batch import Batch, Request  # FFmpeg's libraries are slow to import

    request = Request(
        musical,
        model=args.model or "bilstm",
        backend=args.backend,
        channel=args.channel,
        start_s=args.start,
        end_s=args.end,
        notation=notation,
        quantize=args.quantize,
        title=args.title,
        truth=args.truth,
        overwrite=args.overwrite,
    )
    Batch(jobs, request).run()
