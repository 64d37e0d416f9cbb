"""Which input goes to which output, settled before any work."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rtamt.errors import RtamtError
from rtamt.midi.reader import is_midi
from rtamt.offline.formats import SCORE_FORMATS

# Only a folder's files are chosen by name. A file that is named is read whatever it is called.
_RECORDING_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".wv", ".ape"),
    *(".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma", ".amr", ".mka", ".weba"),
    *(".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".3gp"),
}


class Job(NamedTuple):
    source: Path
    target: Path


class Plan(NamedTuple):
    jobs: list[Job]
    is_batch: bool  # a batch skips what is finished, and makes the folders that it needs


def _sources(given: Path, format_name: str | None) -> Iterator[tuple[Path, Path]]:
    """Each recording, and its name below the output folder."""
    if not given.is_dir():
        yield given, Path(given.name)
        return
    found = sorted(path.relative_to(given) for path in given.rglob("*") if not path.is_dir())
    found = [name for name in found if not any(part[0] == "." for part in name.parts)]
    names = [name for name in found if name.suffix.lower() in _RECORDING_SUFFIXES]
    if format_name in SCORE_FORMATS:  # a MIDI file beside its recording is only a copy of it
        recorded = {name.with_suffix("") for name in names}
        names += [name for name in found if is_midi(name) and name.with_suffix("") not in recorded]
    if not names:
        raise RtamtError(f"{given} holds no recordings")
    yield from ((given / name, name) for name in names)


def _identity(path: Path) -> str:
    """Names that differ only in case or in how an accent is stored are one file on most people's disks."""
    return unicodedata.normalize("NFC", str(path.resolve())).casefold()


def plan(inputs: Sequence[Path], output: str | None, format_name: str | None, also_read: Sequence[Path] = ()) -> Plan:
    many = len(inputs) > 1 or inputs[0].is_dir()
    if output and not (output.endswith(("/", os.sep)) or Path(output).is_dir()):
        if many:
            raise RtamtError(f"several recordings need a folder for their outputs: end -o {output} with /")
        if format_name and not Path(output).suffix.lower().startswith(f".{format_name}"):
            raise RtamtError(f"--format {format_name} contradicts -o {output}")
        result = Plan([Job(inputs[0], Path(output))], is_batch=False)
    else:
        named = [
            (source, Path(output, name) if output else source)
            for given in inputs
            for source, name in _sources(given, format_name)
        ]
        jobs = [Job(source, target.with_suffix(f".{format_name or 'mid'}")) for source, target in named]
        once = {(job.source.resolve(), job.target.resolve()): job for job in jobs}
        result = Plan(list(once.values()), is_batch=many or bool(output))

    read = {_identity(path) for path in (*also_read, *(job.source for job in result.jobs))}
    claimed: dict[str, Job] = {}
    for job in result.jobs:
        if (identity := _identity(job.target)) in read:
            raise RtamtError(f"{job.target} is an input, so it cannot be an output: choose another with -o")
        if (first := claimed.setdefault(identity, job)) is not job:
            raise RtamtError(f"{first.source} and {job.source} would both be saved as {job.target}: rename one")
    return result
