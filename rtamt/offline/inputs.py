"""What can be transcribed: a file by name, an open file, or an array. A file is known by its content."""

import io
import math
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy.typing as npt

from rtamt.audio.array import AudioArray
from rtamt.audio.file import AudioFile
from rtamt.errors import RtamtError
from rtamt.midi.reader import MIDI_SUFFIXES
from rtamt.midi.smf import MidiFile, holds_midi, parse
from rtamt.options import require_range

Source = str | os.PathLike[str] | IO[bytes] | npt.ArrayLike
_LATEST_S = 10**9


class Input(NamedTuple):
    content: AudioFile | AudioArray | MidiFile
    name: str  # for messages
    path: Path | None


def span(start_s: float | None, end_s: float | None) -> tuple[float, float]:
    for name, time_s in (("start", start_s), ("end", end_s)):
        if time_s is not None:
            require_range(f"the {name} in seconds", time_s, 0, _LATEST_S)
    start_s, end_s = float(start_s or 0), float(math.inf if end_s is None else end_s)
    if end_s <= start_s:
        raise RtamtError(f"the end, at {end_s:g} s, must come after the start, at {start_s:g} s")
    return start_s, end_s


def as_path(name: Any) -> Path:
    if not isinstance(name, str | bytes | os.PathLike) or len(text := os.fsdecode(name)) > 2**15 or "\0" in text:
        raise RtamtError(f"{name!r:.40} is not a file's name")
    return Path(text)


def is_midi(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return holds_midi(file.read(512))
    return False


def open_input(source: Any, sample_rate: float | None = None) -> Input:
    is_file = isinstance(source, str | bytes | os.PathLike) or hasattr(source, "read")
    if sample_rate is not None:
        if is_file:
            raise RtamtError("sample_rate is for an array of samples: a file says its own")
        return Input(AudioArray(source, sample_rate), AudioArray.name, None)
    if hasattr(source, "read"):
        return _open_copy(source)
    if not is_file:
        raise RtamtError(
            f"give a file's name, an open file, or samples with their sample_rate, not {type(source).__name__} alone"
        )
    path = as_path(source)
    return Input(_content(path, str(path)), str(path), path)


def _content(path: Path, name: str) -> AudioFile | MidiFile:
    if is_midi(path):
        return parse(path.read_bytes(), name)
    try:
        return AudioFile(path, name)
    except RtamtError:
        if path.suffix.lower() in MIDI_SUFFIXES and os.access(path, os.R_OK):
            raise RtamtError(f"cannot read {name} as MIDI: it has no MIDI header") from None
        raise


def _open_copy(file: Any) -> Input:
    """A recording is read more than once, and for a picture perhaps after its owner has closed it."""
    path = Path(file.name) if isinstance(getattr(file, "name", None), str) else None
    name = str(path or "the open file")
    if isinstance(file, io.TextIOBase):
        raise RtamtError(f"{name} is open as text: open it with 'rb'")
    descriptor, copy = tempfile.mkstemp(prefix="rtamt-")
    try:
        try:
            with open(descriptor, "wb") as target:
                if hasattr(file, "seekable") and file.seekable():
                    file.seek(0)
                shutil.copyfileobj(file, target)
        except (OSError, ValueError, TypeError) as error:
            raise RtamtError(f"cannot read {name}: {error}") from error
        content = _content(Path(copy), name)
    except BaseException:
        os.unlink(copy)
        raise
    weakref.finalize(content, Path(copy).unlink, missing_ok=True)
    return Input(content, name, path)
