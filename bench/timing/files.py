"""Whole commands on long files and on many short ones: their speed and peak memory, and rtamt's drift."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure

from bench.report import Figures, Report, Rows, panels
from bench.rigs import meter
from bench.rigs.peers import Peers
from rtamt.assets import DEMO_CLIP
from rtamt.errors import RtamtError
from rtamt.metrics import match_onsets
from rtamt.midi.reader import read_midi
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono

_RATE = 44100
_SHORT_S = 10


def measure(name: str, command: Sequence[str | Path], length_s: float) -> Figures:
    run = subprocess.run([sys.executable, "-I", meter.__file__, *command], capture_output=True, text=True, check=False)
    if run.returncode:
        raise RtamtError(f"{name} failed: {' '.join(run.stderr.splitlines()[-1:]) or 'it was killed'}")
    spent_s, processor_s, peak_mb = json.loads(run.stdout)
    return {
        "audio s": length_s,
        "took s": spent_s,
        "processor s": processor_s,
        "times real time": length_s / spent_s,
        "peak MB": peak_mb,
    }


def _drift_ms(midi: Path, clip_s: float, repeats: int) -> float:
    """The last repeat's onsets against the first's."""
    notes = read_midi(midi).notes
    first, last = notes[notes["onset_s"] < clip_s], notes[notes["onset_s"] >= (repeats - 1) * clip_s]
    for column in ("onset_s", "offset_s"):
        last[column] -= (repeats - 1) * clip_s
    pairs = match_onsets(first, last)
    return 1000 * float(np.mean(last["onset_s"][pairs[:, 1]] - first["onset_s"][pairs[:, 0]]))


def music_of(folder: Path | None, rate: int = _RATE) -> np.ndarray:
    """A folder's recordings end to end, in a fixed random order, or else the bundled clip."""
    if not (paths := files_under(folder, AUDIO_SUFFIXES) if folder else [DEMO_CLIP]):
        raise RtamtError(f"{folder} holds no recordings")
    return np.concatenate([read_mono(paths[each], rate) for each in np.random.default_rng(0).permutation(len(paths))])


def _ours(backend: str, *paths: Path) -> list[str | Path]:
    return [sys.executable, "-m", "rtamt", "transcribe", "--backend", backend, *paths]


def _short_files(music: np.ndarray, count: int, backend: str, peers: Peers | None) -> Rows:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{number}.wav") for number in range(count)]
        for number, path in enumerate(paths):
            clip = music.take(np.arange(_SHORT_S * _RATE) + number * _SHORT_S * _RATE, mode="wrap")
            soundfile.write(path, np.c_[clip, clip], _RATE)
        commands = {"rtamt": _ours(backend, *paths)}
        commands |= {"Basic Pitch": peers.command("basic_pitch", scratch, *paths)} if peers else {}
        return [(name, measure(name, command, count * _SHORT_S)) for name, command in commands.items()]


def _one_length(
    music: np.ndarray, minutes: float, backend: str, peers: Peers | None, limits: dict[str, float]
) -> dict[str, Figures]:
    """The music's opening, repeated as stereo WAV, which is the one format that all three read unaided."""
    repeats = max(2, math.ceil(60 * minutes * _RATE / len(music)))
    clip = music[: round(60 * minutes * _RATE / repeats)]
    length_s = repeats * len(clip) / _RATE
    with tempfile.TemporaryDirectory() as scratch:
        with soundfile.SoundFile(path := Path(scratch, "long.wav"), "w", _RATE, 2) as file:
            for _ in range(repeats):
                file.write(np.c_[clip, clip])
        ours = measure("rtamt", _ours(backend, path), length_s)
        results = {"rtamt": ours | {"drift ms": _drift_ms(path.with_suffix(".mid"), length_s / repeats, repeats)}}
        arguments: dict[str, list[str | Path]] = {
            "Basic Pitch": ["basic_pitch", scratch, path],
            "Transkun": ["transkun", path, Path(scratch, "transkun.mid")],
        }
        for name in arguments:
            if peers and minutes <= limits[name]:
                results[name] = measure(name, peers.command(*arguments[name]), length_s)
    return results


def files(
    report: Report,
    music: np.ndarray,
    minutes: Sequence[float],
    short_files: int,
    backend: str,
    peers: Peers | None,
    limits: dict[str, float],
) -> None:
    """A peer is left out of the lengths past its limit in minutes."""
    _one_length(music, 2, backend, peers, limits | {"Transkun": -1})  # fills the caches of compiled code
    by_system: dict[str, list[tuple[float, Figures]]] = {}
    for length in minutes:
        for name, figures in _one_length(music, length, backend, peers, limits).items():
            by_system.setdefault(name, []).append((length, figures))
    rows = [(f"{name}, {length:g} min", row) for name, runs in by_system.items() for length, row in runs]
    report.add("from launch to the MIDI file, on all cores", rows)
    if short_files:
        report.add(
            f"{short_files} files of {_SHORT_S} s in one command", _short_files(music, short_files, backend, peers)
        )

    def draw(figure: Figure) -> None:
        for axes, column in zip(panels(figure, 2), ("took s", "peak MB"), strict=True):
            for name, runs in by_system.items():
                axes.loglog(
                    [row["audio s"] / 60 for _, row in runs], [row[column] for _, row in runs], "o-", label=name
                )
            axes.set(xlabel="minutes of audio", ylabel=column)
        axes.legend()

    report.draw = draw
