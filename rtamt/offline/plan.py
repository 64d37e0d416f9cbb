"""Which input goes to which output, settled before any work."""

import glob
import mimetypes
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rtamt.errors import RtamtError, counted
from rtamt.midi.reader import MIDI_SUFFIXES
from rtamt.offline.formats import SCORE_FORMATS

# Only a folder's files are chosen by name. A file that is named is read whatever it is called.
_RECORDING_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".wv", ".ape"),
    *(".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma", ".amr", ".mka", ".weba"),
    *(".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".3gp"),
    *(".bwf", ".au", ".m4b", ".mp2", ".ac3", ".3g2", ".3ga", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv"),
}
_MIDI_SUFFIXES = {*MIDI_SUFFIXES, ".kar", ".rmi", ".smf"}
_OTHER_MEDIA = {".ts", ".mxf", ".vob", ".dsf", ".dff", ".tta", ".mpc", ".dts", ".lrv"}  # unknown to some systems


class Job(NamedTuple):
    source: Path
    target: Path


class Plan(NamedTuple):
    jobs: list[Job]
    is_batch: bool  # a batch skips what is finished, and makes the folders that it needs
    notices: Sequence[str] = ()  # what its folders hold that it passes over


def _expanded(given: Path) -> list[Path]:
    """Windows' shells leave ``*.wav`` to the program."""
    if os.path.lexists(given):
        return [given]
    return [Path(name) for name in sorted(glob.glob(str(given).replace("[", "[[]")))] or [given]


def _is_media(name: Path) -> bool:
    kind = mimetypes.types_map.get(name.suffix.lower(), "")
    known = name.suffix.lower() in _RECORDING_SUFFIXES | _MIDI_SUFFIXES | _OTHER_MEDIA
    return (known or kind.startswith(("audio/", "video/"))) and not name.name.startswith("._")  # macOS's metadata


def _folder_jobs(folder: Path, output: Path, suffix: str, *, takes_midi: bool) -> tuple[list[Job], list[str]]:
    """A job for each recording, and a line for each kind of thing that is passed over."""
    found: list[Path] = []
    unread: list[object] = []
    outputs = os.path.realpath(output)
    for parent, folders, files in os.walk(folder, onerror=unread.append):
        folders[:] = [name for name in folders if os.path.realpath(Path(parent, name)) != outputs]
        unread += [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name).relative_to(folder) for name in files if _is_media(Path(name))]
    visible = sorted(name for name in found if not any(part[0] == "." for part in name.parts))
    names = [name for name in visible if name.suffix.lower() in _RECORDING_SUFFIXES]
    in_place = outputs == os.path.realpath(folder)
    written = {name.with_suffix(suffix) for name in names if in_place}
    if takes_midi:  # a MIDI file beside its recording is only a copy of it
        recorded = {name.with_suffix("") for name in names}
        midi = [
            name for name in visible if name.suffix.lower() in _MIDI_SUFFIXES and name.with_suffix("") not in recorded
        ]
        if in_place and suffix == ".mid" and not names and midi:
            raise RtamtError(f"the MIDI files in {folder} cannot be their own outputs: give another folder with -o")
        names += [name for name in midi if not (in_place and suffix == ".mid")]
    notices = []
    if passed := sorted(set(found) - set(names) - written):
        notices.append(f"{folder}: passed over {counted(len(passed), 'media file')}, such as {passed[0]}")
    if unread:
        notices.append(f"{folder}: passed over {counted(len(unread), 'folder')}, unreadable or linked")
    if not names:
        raise RtamtError("; ".join([f"{folder} holds no recordings", *notices]))
    return [Job(folder / name, output / name.with_suffix(suffix)) for name in names], notices


def _identity(path: Path) -> str:
    """Names that differ only in case or in how an accent is stored are one file on most people's disks."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def plan(
    inputs: Sequence[Path],
    output: str | None,
    format_name: str | None,
    also_read: Sequence[Path] = (),
    *,
    quantize: bool = False,
) -> Plan:
    inputs = [path for given in inputs for path in _expanded(given)]
    many = len(inputs) > 1 or inputs[0].is_dir()
    if output and not (output.endswith(("/", os.sep)) or Path(output).is_dir()):
        if many:
            raise RtamtError(f"several recordings need a folder for their outputs: end -o {output} with /")
        if format_name and not Path(output).suffix.lower().startswith(f".{format_name}"):
            raise RtamtError(f"--format {format_name} contradicts -o {output}")
        result = Plan([Job(inputs[0], Path(output))], is_batch=False)
    else:
        jobs, notices, suffix = [], [], f".{format_name or 'mid'}"
        for given in inputs:
            if given.is_dir():
                takes_midi = quantize or format_name in SCORE_FORMATS
                found, passed = _folder_jobs(given, Path(output or given), suffix, takes_midi=takes_midi)
                jobs += found
                notices += passed
            else:
                jobs.append(Job(given, (Path(output, given.name) if output else given).with_suffix(suffix)))
        once = {(os.path.realpath(job.source), os.path.realpath(job.target)): job for job in jobs}
        result = Plan(list(once.values()), is_batch=many or bool(output), notices=notices)

    read = {_identity(path) for path in (*also_read, *(job.source for job in result.jobs))}
    claimed: dict[str, Job] = {}
    for job in result.jobs:
        if (identity := _identity(job.target)) in read:
            raise RtamtError(f"{job.target} is an input, so it cannot be an output: choose another with -o")
        if (first := claimed.setdefault(identity, job)) is not job:
            raise RtamtError(f"{first.source} and {job.source} would both be saved as {job.target}: rename one")
    return result
