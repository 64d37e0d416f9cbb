"""The files that a transcription is saved as."""

import csv
from pathlib import Path

from rtamt.atomic import scratch_beside
from rtamt.errors import RtamtError
from rtamt.midi.reader import read_midi
from rtamt.notes import Performance, note_array, note_name
from rtamt.score.options import ScoreOptions

SCORE_FORMATS = ("musicxml", "pdf", "svg")
FORMATS = ("mid", "csv", "png", *SCORE_FORMATS)


def format_of(path: Path) -> str:
    return path.suffix.lower()[1:].replace("midi", "mid")


def needs_score(path: Path, options: ScoreOptions, *, quantize: bool) -> bool:
    """Whether saving ``path`` notates the music. Options that would do nothing are refused."""
    if options.paper != ScoreOptions.paper and format_of(path) not in ("pdf", "svg"):
        raise RtamtError(f"{path} has no pages: --paper is for a .pdf or an .svg")
    if not options.pedal_marks and format_of(path) not in SCORE_FORMATS:
        raise RtamtError(f"{path} is not sheet music: --no-pedal-marks is for a .musicxml, a .pdf or an .svg")
    if format_of(path) in SCORE_FORMATS or (quantize and format_of(path) == "mid"):
        return True
    if quantize or options.meter or options.key or options.grid or options.pickup is not None:
        given = "--meter, --key, --grid and --pickup"
        raise RtamtError(f"{path} has no bars: {given} are for a score, or a .mid with --quantize")
    return False


def require_writable(path: Path, *, overwrite: bool) -> None:
    """Refuse now what could not be saved after the long work."""
    if format_of(path) not in FORMATS:
        raise RtamtError(f"cannot write {path}: end its name with .{', .'.join(FORMATS)}, or with / for a folder")
    try:
        if path.is_dir():
            raise RtamtError(f"cannot write {path}: it is a folder")
        if path.exists() and not overwrite:
            raise RtamtError(f"{path} exists: choose another name, or replace it with --overwrite")
        probe = scratch_beside(path)  # on Windows, tempfile would try an unwritable folder two billion times
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise RtamtError(f"cannot write {path}: {error.strerror}") from error


def as_csv(performance: Performance) -> bytes:
    notes = zip(performance.notes.tolist(), performance.sustained()["offset_s"], strict=True)
    rows = [
        f"{onset_s:.4f},{offset_s:.4f},{pitch},{note_name(pitch)},{velocity},{damped_s:.4f}\n"
        for (onset_s, offset_s, pitch, velocity), damped_s in notes
    ]
    return "".join(["onset_s,offset_s,pitch,name,velocity,sounds_until_s\n", *rows]).encode()


def saved_notes(path: Path) -> Performance | None:
    """The notes of an output, if it is of a kind that keeps them."""
    try:
        if format_of(path) == "csv":
            rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
            return Performance(
                note_array((float(row["onset_s"]), float(row["offset_s"]), int(row["pitch"]), 0) for row in rows)
            )
        return read_midi(path) if format_of(path) == "mid" else None
    except (RtamtError, OSError, ValueError, KeyError, TypeError, csv.Error):
        return None
