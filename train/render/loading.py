"""From a corpus's files to the renderers that play them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from train.data.clip import SAMPLE_RATE, rms
from train.data.corpus import Corpus, stamps
from train.data.midi import load_collection
from train.data.pianos import load_piano
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono
from train.loop import cpu
from train.render.acoustics import ROOM_S
from train.render.renderer import Renderer

_CACHE_VERSION = 2  # raise it when a loader reads the same file differently
LONGEST_SOUND_S = 120
LONGEST_ROOM_S = 1.2 * ROOM_S
KNOCK_S = 0.25
_TALK_PREFIX = "speech"  # of the names in noise/


def _load(loader: Callable[[Path], Any], path: Path, _stamps: object, _version: int) -> Any:
    return loader(path)


def _levelled(paths: Sequence[Path], length_s: float) -> list[np.ndarray]:
    sounds = (read_mono(path, SAMPLE_RATE, length_s=length_s) for path in paths)
    return [sound / rms(sound) for sound in sounds if sound.any()]


def knock_files(piano: Path) -> list[Path]:
    """The sounds of its keys and pedals."""
    return [path for path in files_under(piano / "noises", AUDIO_SUFFIXES) if not path.name.startswith("string")]


def load_renderers(corpus: Corpus, cache: Path) -> tuple[Renderer, Renderer]:
    """One for training and one for validation. A lone piano has to serve in both."""
    cached = joblib.Memory(cache, verbose=0).cache(_load)

    jobs: dict[Path, Callable[[Path], Any]] = dict.fromkeys(corpus.collections, load_collection)
    jobs |= dict.fromkeys([*corpus.pianos.training, *corpus.pianos.held_out], load_piano)
    calls = (
        joblib.delayed(cached)(load, path.resolve(), stamps([path]), _CACHE_VERSION) for path, load in jobs.items()
    )
    loaded = dict(zip(jobs, joblib.Parallel(n_jobs=max(1, cpu.spare_cores()))(calls), strict=True))
    collections = [loaded[path] for path in corpus.collections if loaded[path]]

    def renderer(part: int) -> Renderer:
        pianos = corpus.pianos[part] or corpus.pianos.training
        paths = {kind: parts[part] for kind, parts in corpus.sounds.items()}
        paths["talk"] = [path for path in paths["noise"] if path.name.startswith(_TALK_PREFIX)]
        paths["noise"] = [path for path in paths["noise"] if path not in paths["talk"]]
        return Renderer(
            [loaded[path] for path in pianos],
            collections,
            _levelled(corpus.rooms[part], LONGEST_ROOM_S),
            {kind: _levelled(some, LONGEST_SOUND_S) for kind, some in paths.items()},
            _levelled([path for piano in pianos for path in knock_files(piano)], KNOCK_S),
        )

    return renderer(0), renderer(1)
