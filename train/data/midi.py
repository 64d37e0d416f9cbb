"""Collections of MIDI files, and passages cut from them."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import mido
import numpy as np

from rtamt.errors import RtamtError
from rtamt.midi.reader import MIDI_SUFFIXES, from_midi, open_midi
from rtamt.notes import Performance
from train.data.sounds import files_under

ARCHIVE_SUFFIXES = (".tar", ".xz", ".gz", ".bz2", ".tgz")


def midi_files(path: Path) -> Iterator[tuple[Path, mido.MidiFile]]:
    """Every MIDI file in a folder or a tar archive, or the one file given."""
    if path.suffix.lower() in ARCHIVE_SUFFIXES and path.is_file():
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    name = path / member.name
                    if member.isfile() and name.suffix.lower() in MIDI_SUFFIXES and name.name[0] != ".":
                        yield name, open_midi(name, archive.extractfile(member))
        except (tarfile.TarError, EOFError) as error:
            raise RtamtError(f"cannot read {path} as a tar archive") from error
    else:
        yield from ((file, open_midi(file)) for file in (files_under(path, MIDI_SUFFIXES) if path.is_dir() else [path]))


def load_collection(path: Path) -> list[Performance]:
    return [piece for _, midi in midi_files(path) if len((piece := from_midi(midi)).notes)]


def cut(piece: Performance, start_s: float, length_s: float, stretch: float = 1.0) -> Performance:
    """The part of a piece that a clip from ``start_s`` hears, on the clip's clock."""
    bounds = np.searchsorted(piece.notes["onset_s"], [start_s - 20, start_s + length_s / stretch])
    notes = piece.notes[slice(*bounds)].copy()
    for time in ("onset_s", "offset_s"):
        notes[time] = (notes[time] - start_s) * stretch
    return Performance(notes, (piece.pedal_s - start_s) * stretch)
