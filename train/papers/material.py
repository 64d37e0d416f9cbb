"""The pieces that the presets learn from. Their features take minutes to compute, so they are cached."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from tqdm import tqdm

from train.data.clip import SAMPLE_RATE
from train.data.corpus import Corpus, stamps
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono
from train.papers import saputra, telila
from train.papers.frames import Piece
from train.render.loading import load_renderers
from train.render.recordings import read_truth, truth_path


def _made(_key: object, make: Callable[[], Any]) -> Any:
    return make()


def _cached(cache: Path, key: object, make: Callable[[], Any]) -> Any:
    return joblib.Memory(cache, verbose=0).cache(_made, ignore=["make"])(key, make)


def _progress(items: Iterable[Any], total: int) -> Iterable[Any]:
    return tqdm(items, "features", total, leave=False, unit="piece", disable=None)


def recorded_pieces(folder: Path, cache: Path) -> list[Piece]:
    def load(path: Path, truth: Path) -> Piece:
        key = "recorded", stamps([path, truth])
        return _cached(cache, key, lambda: saputra.piece(read_mono(path, SAMPLE_RATE), read_truth(truth)))

    pairs = [(path, truth_path(path)) for path in files_under(folder, AUDIO_SUFFIXES)]
    return [load(*pair) for pair in _progress(pairs, len(pairs))]


def rendered_pieces(corpus: Corpus, count: int, cache: Path) -> list[Piece]:
    """From the pianos, rooms and noises that are not held out."""

    def render() -> list[Piece]:
        clips = saputra.rendered_clips(load_renderers(corpus, cache)[0].render, saputra.RENDERED_PIECE_S)
        return [saputra.piece(clip.audio, clip.truth) for clip in _progress(islice(clips, count), count)]

    return _cached(cache, ("rendered", count, stamps(corpus.training)), render)


def songs(soundfont: Path, numbers: Sequence[int], length_s: float, cache: Path, *, silent_frames: bool) -> list[Piece]:
    def load(number: int) -> Piece:
        key = "song", number, length_s, stamps([soundfont])
        piece, silent = _cached(cache, key, lambda: telila.song(soundfont, number, length_s))
        kept = np.s_[:] if silent_frames else ~silent
        return Piece(piece.features[kept], piece.roll[kept])

    return [load(number) for number in _progress(numbers, len(numbers))]
