"""A fixed set of labelled frames, as both papers learn from, and how guesses at it are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtamt.errors import RtamtError

FOLDS = 5


class Piece(NamedTuple):
    features: np.ndarray  # (frames, bins)
    roll: np.ndarray  # (frames, keys): which sound


class Frames(NamedTuple):
    """Pieces laid end to end."""

    features: np.ndarray
    roll: np.ndarray
    piece: np.ndarray  # (frames,): whose each frame is

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Frames":
        owners = np.repeat(np.arange(len(pieces)), [len(piece.roll) for piece in pieces])
        return cls(np.concatenate([p.features for p in pieces]), np.concatenate([p.roll for p in pieces]), owners)


def piano_roll(notes: np.ndarray, times_s: np.ndarray, lowest: int, keys: int) -> np.ndarray:
    roll = np.zeros((len(times_s), 128), bool)
    for onset_s, offset_s, pitch, _ in notes.tolist():
        roll[slice(*np.searchsorted(times_s, [onset_s, offset_s])), pitch] = True
    return roll[:, lowest : lowest + keys]


def split_fold(pieces: Sequence[Piece], fold: int) -> tuple[Frames, Frames, Frames]:
    """Whole pieces for training, for stopping early, and for the test.

    The test is one fifth, so any fold is an 80:20 split. A tenth of the rest picks when to stop.
    """
    if len(pieces) < FOLDS:
        raise RtamtError(f"an 80:20 split needs at least {FOLDS} pieces, and there are {len(pieces)}")
    fifths = np.array_split(np.random.default_rng(0).permutation(len(pieces)), FOLDS)
    test = fifths.pop(fold)
    stopping, training = np.split(rest := np.concatenate(fifths), [max(1, len(rest) // 10)])
    first, second, third = (Frames.of([pieces[index] for index in part]) for part in (training, stopping, test))
    return first, second, third


def frame_scores(truth: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    """Micro-averaged, over frames and keys. Subset accuracy is the share of frames with every key right."""
    hits, true, guessed = int((truth & guess).sum()), int(truth.sum()), int(guess.sum())
    return {
        "precision": hits / max(guessed, 1),
        "recall": hits / max(true, 1),
        "F1": 2 * hits / max(true + guessed, 1),
        "subset accuracy": float((truth == guess).all(axis=1).mean()),
    }
