"""Whole sounds in memory, at the rate that is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from rtamt.errors import RtamtError
from rtamt.midi.reader import MIDI_SUFFIXES

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In a fixed order, and without hidden files, such as the ``._`` twins that macOS leaves."""
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in suffixes and path.is_file())


@contextmanager
def open_sound(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise RtamtError(f"cannot read {path} as audio: {error.error_string}") from error


def read_mono(path: Path, sample_rate: int, start_s: float = 0.0, length_s: float | None = None) -> np.ndarray:
    with open_sound(path) as file:
        file.seek(round(start_s * file.samplerate))
        frames = -1 if length_s is None else round(length_s * file.samplerate)
        audio = file.read(frames, "float32", always_2d=True).mean(axis=1)
        return soxr.resample(audio, file.samplerate, sample_rate)


def midi_beside(path: Path) -> Path | None:
    names = (path.with_suffix(case(suffix)) for suffix in MIDI_SUFFIXES for case in (str.lower, str.upper))
    return next((name for name in names if name.is_file()), None)
