"""Sampled pianos, from a folder of notes or from a SoundFont."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from rtamt.errors import RtamtError
from rtamt.notes import HIGHEST_PITCH, LOWEST_PITCH, note_array
from train.data.clip import SAMPLE_RATE, rms
from train.data.fluidsynth import synthesise
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono

SOUNDFONT_SUFFIXES = (".sf2", ".sf3")
OVERSAMPLING = 2  # samples are kept oversampled, so that linear interpolation can retune them cleanly
_LONGEST_S = 7
_FADE_S = 0.3
_ATTACK_S = 0.25


@dataclass(frozen=True)
class Piano:
    """Recorded notes, laid end to end. The other arrays have one entry for each."""

    audio: np.ndarray  # int16
    start: np.ndarray
    length: np.ndarray
    gain: np.ndarray  # brings the attack to an RMS of 1
    pitch: np.ndarray  # the key
    cents: np.ndarray  # how far the recording is from equal temperament
    force: np.ndarray  # from 0 to 1: where its layer lies among the piano's layers


def load_piano(path: Path) -> Piano:
    return _assemble(path, piano_notes(path))


def piano_notes(path: Path) -> Iterator[tuple[int, int, float, np.ndarray]]:
    """Each recorded note's pitch, layer, cents and samples."""
    return _folder_notes(path) if path.is_dir() else _soundfont_notes(path)


def _folder_notes(folder: Path) -> Iterator[tuple[int, int, float, np.ndarray]]:
    cents = {}
    if (index := folder / "index.tsv").exists():
        rows = csv.DictReader(index.read_text("utf-8-sig", errors="replace").splitlines(), delimiter="\t")
        try:
            cents = {row["file"]: float(row["cents"]) for row in rows if row["file"]}
        except (KeyError, TypeError, ValueError) as error:
            raise RtamtError(f"{index} needs the tab-separated columns 'file' and 'cents': {error}") from error
    for path in files_under(folder, AUDIO_SUFFIXES):
        if name := re.fullmatch(r"(\d+)_(\d+)", path.stem):
            audio = read_mono(path, SAMPLE_RATE, length_s=_LONGEST_S)
            yield int(name[1]), int(name[2]), cents.get(path.name, 0.0), audio


def _soundfont_notes(path: Path) -> Iterator[tuple[int, int, float, np.ndarray]]:
    """Every third key at three velocities, each with time to die away before the next."""
    slot_s = _LONGEST_S + 2
    strikes = [(pitch, velocity) for pitch in range(LOWEST_PITCH, HIGHEST_PITCH + 1, 3) for velocity in (35, 75, 115)]
    notes = note_array((slot * slot_s, slot * slot_s + _LONGEST_S, *strike) for slot, strike in enumerate(strikes))
    played = synthesise(path, notes, SAMPLE_RATE)
    for slot, (pitch, velocity) in enumerate(strikes):
        audio = played[slot * slot_s * SAMPLE_RATE :][: _LONGEST_S * SAMPLE_RATE]
        attack = int(np.argmax(np.abs(audio) > 0.05 * np.abs(audio).max()))
        yield pitch, velocity, 0.0, audio[max(0, attack - SAMPLE_RATE // 500) :]


def _assemble(path: Path, notes: Iterable[tuple[int, int, float, np.ndarray]]) -> Piano:
    rate = OVERSAMPLING * SAMPLE_RATE
    sounds, rows = [], []
    for pitch, layer, cents, audio in notes:
        if np.abs(audio).max(initial=0) < 1e-6:
            continue
        sound = soxr.resample(audio, SAMPLE_RATE, rate)
        fade = min(len(sound) // 2, round(_FADE_S * rate))
        sound[len(sound) - fade :] *= np.linspace(1, 0, fade)
        sound *= 32767 / np.abs(sound).max()
        sounds.append(sound.round().astype(np.int16))
        rows.append((len(sound), 1 / rms(sound[: round(_ATTACK_S * rate)]), pitch, cents, layer))
    if not rows:
        raise RtamtError(f"{path} gave no notes: a piano is a SoundFont, or a folder of PITCH_LAYER audio files")
    length, gain, pitch_of, cents_of, layer_of = map(np.array, zip(*rows, strict=True))
    layers, rank = np.unique(layer_of, return_inverse=True)
    start = np.cumsum(length) - length
    return Piano(np.concatenate(sounds), start, length, gain, pitch_of, cents_of, (rank + 0.5) / len(layers))
