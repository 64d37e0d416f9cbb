"""The task of Telila et al. 2023: generated notes and chords, judged one separate frame at a time."""

import warnings
from pathlib import Path

import librosa
import numpy as np

from rtamt.notes import note_array
from train.data.clip import pick
from train.data.fluidsynth import synthesise
from train.papers.frames import Piece, piano_roll

SAMPLE_RATE = 44100
FRAME = 2756
LOWEST_PITCH, PITCHES = 36, 72
COLUMNS = 6  # of the CQT, in one frame
CHORDS = {
    "single note": (0,),
    "major": (0, 4, 7),
    "minor": (0, 3, 7),
    "diminished": (0, 3, 6),
    "augmented": (0, 4, 8),
    "dominant seventh": (0, 4, 7, 10),
    "minor seventh": (0, 3, 7, 10),
    "major seventh": (0, 4, 7, 11),
    "augmented seventh": (0, 4, 8, 10),
    "fifth": (0, 7),
    "major sixth": (0, 4, 7, 9),
    "minor sixth": (0, 3, 7, 9),
    "sus2": (0, 2, 7),
    "sus4": (0, 5, 7),
}
_FRAME_S = FRAME / SAMPLE_RATE
_SILENT_DEVIATION = 1e-5
_REST_SHARE = 0.1


def compose(rng: np.random.Generator, length_s: float) -> np.ndarray:
    """Chords of every type on every root that fits, and rests: sixteenths to whole notes, at 120 to the minute."""
    rows: list[tuple[float, float, int, int]] = []
    frame, frames = 0, round(length_s / _FRAME_S)
    while frame < frames:
        end = min(frames, frame + pick(rng, [2, 4, 4, 8, 8, 16, 32]))
        if not rows or rng.random() > _REST_SHARE:
            chord = pick(rng, list(CHORDS.values()))
            root, velocity = LOWEST_PITCH + rng.integers(PITCHES - chord[-1]), int(rng.integers(60, 111))
            rows += [(frame * _FRAME_S, end * _FRAME_S, int(root + step), velocity) for step in chord]
        frame = end
    return note_array(rows)


def cut_frames(audio: np.ndarray) -> np.ndarray:
    return audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME)


def features(frames: np.ndarray) -> np.ndarray:
    """Each frame's own CQT in dB: 24 bins an octave for 8 octaves from C2, each with its ``COLUMNS``."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "n_fft=.* is too large")  # the bass's filters are longer than a frame
        spectrum = librosa.cqt(frames, sr=SAMPLE_RATE, fmin=librosa.midi_to_hz(36), n_bins=192, bins_per_octave=24)
    return librosa.amplitude_to_db(np.abs(spectrum), amin=1e-7, top_db=None).reshape(len(frames), -1).astype(np.float16)


def song(soundfont: Path, number: int, length_s: float) -> tuple[Piece, np.ndarray]:
    """One song on one piano, and which of its frames are silent."""
    notes = compose(np.random.default_rng([number, 3]), length_s)
    frames = cut_frames(synthesise(soundfont, notes, SAMPLE_RATE))
    roll = piano_roll(notes, (np.arange(len(frames)) + 0.5) * _FRAME_S, LOWEST_PITCH, PITCHES)
    return Piece(features(frames), roll), frames.std(axis=1) < _SILENT_DEVIATION
