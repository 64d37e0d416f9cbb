"""The features of Saputra et al. 2021: librosa's centred CQT of a whole piece."""

from collections.abc import Iterator
from itertools import count

import librosa
import numpy as np

from rtamt.notes import KEYS, LOWEST_PITCH, Performance
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.papers.frames import Piece, piano_roll

HOP = 512
RENDERED_PIECE_S = 10.0


def frame_roll(notes: np.ndarray, frames: int) -> np.ndarray:
    return piano_roll(notes, np.arange(frames) * HOP / SAMPLE_RATE, LOWEST_PITCH, KEYS)


def piece(audio: np.ndarray, truth: Performance) -> Piece:
    """252 bins from A0, in dB under the piece's loudest."""
    spectrum = librosa.cqt(audio, sr=SAMPLE_RATE, hop_length=HOP, fmin=27.5, n_bins=252, bins_per_octave=36)
    features = librosa.amplitude_to_db(np.abs(spectrum.T), ref=np.max, amin=1e-9).astype(np.float16)
    return Piece(features, frame_roll(truth.sustained(), len(features)))


def rendered_clips(source: ClipSource, length_s: float) -> Iterator[Clip]:
    """Always the same ones. Like the paper's pieces, each has a piano in it."""
    clips = (source(np.random.default_rng([index, 2]), length_s) for index in count())
    return (clip for clip in clips if (clip.truth.notes["onset_s"] > 0).any())
