"""The data folder: finding its pianos, MIDI, rooms and noise, and keeping some for validation."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from rtamt.errors import RtamtError
from rtamt.midi.reader import MIDI_SUFFIXES
from train.data.clip import SAMPLE_RATE, rms
from train.data.midi import ARCHIVE_SUFFIXES, load_collection
from train.data.pianos import SOUNDFONT_SUFFIXES, load_piano
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono
from train.render.acoustics import ROOM_S
from train.render.renderer import Renderer

_HOLD_OUT_EVERY = 8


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


def stamps(paths: Sequence[Path]) -> list[tuple[str, int, int]]:
    """A key for a cache, which then notices a changed file. A folder stands for all that it holds."""
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _load(loader: Callable[[Path], Any], path: Path, _stamps: object) -> Any:
    return loader(path)


class Corpus:
    """A data folder and any SoundFonts, split into what is trained on and what is not."""

    def __init__(self, folder: Path | None, soundfonts: Sequence[Path], hold_out: Sequence[str]) -> None:
        for path in [*soundfonts, *([folder] if folder else [])]:
            if not path.exists():
                raise RtamtError(f"{path} does not exist")

        def sounds(kind: str) -> list[Path]:
            return files_under(folder / kind, AUDIO_SUFFIXES) if folder else []

        pianos = [*(_entries(folder / "pianos", SOUNDFONT_SUFFIXES) if folder else []), *soundfonts]
        self.pianos = split(pianos, hold_out, family=lambda path: path.name)
        self.rooms = split(sounds("rooms"), hold_out)
        self.noises = split(sounds("noise"), hold_out)
        self.collections = _entries(folder / "midi", ARCHIVE_SUFFIXES + MIDI_SUFFIXES) if folder else []
        if not self.pianos.training:
            raise RtamtError("no piano to train on: give --soundfont, or --data with a pianos folder")

    def renderers(self, cache: Path) -> tuple[Renderer, Renderer]:
        """One for training and one for validation. A lone piano has to serve in both."""
        cached = joblib.Memory(cache, verbose=0).cache(_load)

        def load(loader: Callable[[Path], Any], path: Path) -> Any:
            return cached(loader, path.resolve(), stamps([path]))

        collections = [pieces for path in self.collections if (pieces := load(load_collection, path))]

        def renderer(pianos: list[Path], rooms: list[Path], noises: list[Path]) -> Renderer:
            knocks = [file for piano in pianos for file in files_under(piano / "noises", AUDIO_SUFFIXES)]
            return Renderer(
                [load(load_piano, path) for path in pianos],
                collections,
                _levelled(rooms, 1.2 * ROOM_S),
                _levelled(noises, 60),
                _levelled([file for file in knocks if not file.name.startswith("string")], 0.25),
            )

        return (
            renderer(self.pianos.training, self.rooms.training, self.noises.training),
            renderer(self.pianos.held_out or self.pianos.training, self.rooms.held_out, self.noises.held_out),
        )


def _levelled(paths: Sequence[Path], length_s: float) -> list[np.ndarray]:
    sounds = (read_mono(path, SAMPLE_RATE, length_s=length_s) for path in paths)
    return [sound / rms(sound) for sound in sounds if sound.any()]
