"""The data folder: finding its pianos, MIDI, rooms and other sounds, and keeping some for validation."""

import hashlib
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from rtamt.errors import RtamtError
from rtamt.midi.reader import MIDI_SUFFIXES
from train.data.midi import ARCHIVE_SUFFIXES
from train.data.pianos import SOUNDFONT_SUFFIXES
from train.data.sounds import AUDIO_SUFFIXES, files_under

_HOLD_OUT_EVERY = 8
_SOUNDS = {"noise": "noise", "singing": "interference/singing", "drums": "interference/drums"}


class Split(NamedTuple):
    training: list[Path]
    held_out: list[Path]


def _family(path: Path) -> str:
    """Names that differ only in their closing numbers are takes of one thing, such as places in a room."""
    return re.sub(r"[\d\W_]+$", "", path.stem)


def split(paths: Sequence[Path], patterns: Sequence[str], family: Callable[[Path], str] = _family) -> Split:
    """Hold out the names that match a pattern or, where none does, one family in eight."""
    held_out = [path for path in paths if any(fnmatchcase(path.name, pattern) for pattern in patterns)]
    families = sorted({family(path) for path in paths})
    if not held_out and len(families) > 1:
        held_out = [path for path in paths if family(path) in families[::-_HOLD_OUT_EVERY]]
    return Split([path for path in paths if path not in held_out], held_out)


def _entries(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir() or path.suffix.lower() in suffixes)


def _files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for all that it holds."""
    every = (file for path in paths for file in (sorted(path.rglob("[!.]*")) if path.is_dir() else [path]))
    return [file for file in every if file.is_file()]


def stamps(paths: Sequence[Path]) -> list[tuple[str, int, int]]:
    """A key for a cache, which then notices a changed file."""
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in _files(paths)]


def fingerprint(paths: Sequence[Path]) -> str:
    """Of the files' names, sizes and first bytes, so that it is quick, and the same on a copy."""
    digest = hashlib.sha256()
    for path in _files(paths):
        with path.open("rb") as file:
            digest.update(ascii((path.name, path.stat().st_size)).encode() + file.read(2**16))
    return digest.hexdigest()[:12]


class Corpus:
    """A data folder and any SoundFonts, split into what is trained on and what is not."""

    def __init__(self, folder: Path | None, soundfonts: Sequence[Path], hold_out: Sequence[str]) -> None:
        for path in [*soundfonts, *([folder] if folder else [])]:
            if not path.exists():
                raise RtamtError(f"{path} does not exist")

        def sounds(place: str) -> Split:
            return split(files_under(folder / place, AUDIO_SUFFIXES) if folder else [], hold_out)

        pianos = [*(_entries(folder / "pianos", SOUNDFONT_SUFFIXES) if folder else []), *soundfonts]
        self.pianos = split(pianos, hold_out, family=lambda path: path.name)
        self.rooms = sounds("rooms")
        self.sounds = {kind: sounds(place) for kind, place in _SOUNDS.items()}
        self.collections = _entries(folder / "midi", ARCHIVE_SUFFIXES + MIDI_SUFFIXES) if folder else []
        if not self.pianos.training:
            raise RtamtError("no piano to train on: give --soundfont, or --data with a pianos folder")

    @property
    def splits(self) -> dict[str, Split]:
        return {"pianos": self.pianos, "rooms": self.rooms, **self.sounds}

    @property
    def training(self) -> list[Path]:
        """All that is trained on."""
        return [*(path for parts in self.splits.values() for path in parts.training), *self.collections]
