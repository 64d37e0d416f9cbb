"""Whole commands on long files: their speed and peak memory, and how far rtamt's last notes drift."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure

from bench.report import Figures, Report, panels
from bench.rigs.peers import Peers
from rtamt.assets import DEMO_CLIP
from rtamt.errors import RtamtError
from rtamt.metrics import match_onsets
from rtamt.midi.reader import read_midi
from train.data.sounds import read_mono

_RATE = 44100


def measure(name: str, command: Sequence[str | Path], length_s: float) -> Figures:
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
        spent_s = time.monotonic() - started
        if status:
            errors.seek(0)
            raise RtamtError(f"{name} failed: {' '.join(errors.readlines()[-1:]).strip() or 'it was killed'}")
    return {
        "audio s": length_s,
        "took s": spent_s,
        "processor s": usage.ru_utime + usage.ru_stime,
        "times real time": length_s / spent_s,
        "peak MB": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
    }


def _drift_ms(midi: Path, clip_s: float, repeats: int) -> float:
    """The last repeat's onsets against the first's."""
    notes = read_midi(midi).notes
    first, last = notes[notes["onset_s"] < clip_s], notes[notes["onset_s"] >= (repeats - 1) * clip_s]
    for column in ("onset_s", "offset_s"):
        last[column] -= (repeats - 1) * clip_s
    pairs = match_onsets(first, last)
    return 1000 * float(np.mean(last["onset_s"][pairs[:, 1]] - first["onset_s"][pairs[:, 0]]))


def _one_length(minutes: float, backend: str, peers: Peers | None, limits: dict[str, float]) -> dict[str, Figures]:
    """The bundled clip, repeated as stereo WAV, which is the one format that all three read unaided."""
    clip = read_mono(DEMO_CLIP, _RATE)
    repeats = max(2, round(60 * minutes * _RATE / len(clip)))
    length_s = repeats * len(clip) / _RATE
    with tempfile.TemporaryDirectory() as scratch:
        with soundfile.SoundFile(path := Path(scratch, "long.wav"), "w", _RATE, 2) as file:
            for _ in range(repeats):
                file.write(np.c_[clip, clip])
        ours = measure("rtamt", [sys.executable, "-m", "rtamt", "transcribe", "--backend", backend, path], length_s)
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
    report: Report, minutes: Sequence[float], backend: str, peers: Peers | None, limits: dict[str, float]
) -> None:
    """A peer is left out of the lengths past its limit in minutes."""
    _one_length(0, backend, peers, limits | {"Transkun": -1})  # fills the caches of compiled code
    by_system: dict[str, list[tuple[float, Figures]]] = {}
    for length in minutes:
        for name, figures in _one_length(length, backend, peers, limits).items():
            by_system.setdefault(name, []).append((length, figures))
    rows = [(f"{name}, {length:g} min", row) for name, runs in by_system.items() for length, row in runs]
    report.add("from launch to the MIDI file, on all cores", rows)

    def draw(figure: Figure) -> None:
        for axes, column in zip(panels(figure, 2), ("took s", "peak MB"), strict=True):
            for name, runs in by_system.items():
                axes.loglog(
                    [row["audio s"] / 60 for _, row in runs], [row[column] for _, row in runs], "o-", label=name
                )
            axes.set(xlabel="minutes of audio", ylabel=column)
        axes.legend()

    report.draw = draw
