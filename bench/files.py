"""``rtamt transcribe`` on long files: its speed, its peak memory, and how far its last notes drift."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from bench.accuracy import Figures
from rtamt.cli import DEMO_CLIP
from rtamt.errors import RtamtError
from rtamt.metrics import match_onsets
from rtamt.notes import read_midi
from train.sounds import read_mono

_RATE = 44100


def long_file(minutes: float) -> Figures:
    """The bundled clip, repeated as stereo FLAC. Drift is its last repeat's onsets against its first's."""
    clip = read_mono(DEMO_CLIP, _RATE)
    clip_s = len(clip) / _RATE
    repeats = max(2, round(60 * minutes / clip_s))
    with tempfile.TemporaryDirectory() as scratch:
        with soundfile.SoundFile(path := Path(scratch, "long.flac"), "w", _RATE, 2, compression_level=0) as file:
            for _ in range(repeats):
                file.write(np.c_[clip, clip])
        started = time.monotonic()
        with subprocess.Popen(
            [sys.executable, "-m", "rtamt", "transcribe", path], stdout=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        spent_s = time.monotonic() - started
        if status:
            raise RtamtError("rtamt transcribe failed")
        notes = read_midi(path.with_suffix(".mid")).notes
    first, last = notes[notes["onset_s"] < clip_s], notes[notes["onset_s"] >= (repeats - 1) * clip_s]
    for column in ("onset_s", "offset_s"):
        last[column] -= (repeats - 1) * clip_s
    pairs = match_onsets(first, last)
    return {
        "times real time": repeats * clip_s / spent_s,
        "peak MB": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        "drift ms": 1000 * float(np.mean(last["onset_s"][pairs[:, 1]] - first["onset_s"][pairs[:, 0]])),
    }
