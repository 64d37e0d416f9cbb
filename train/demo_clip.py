"""Renders the clip that ``rtamt demo`` plays: ``python -m train.demo_clip SOUNDFONT``."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from rtamt.assets import DEMO_CLIP
from rtamt.live.latency.clip import demo_notes
from train.data.fluidsynth import synthesise

_SAMPLE_RATE = 22050


if __name__ == "__main__":
    audio = synthesise(Path(sys.argv[1]), demo_notes(), _SAMPLE_RATE, reverb=True)
    soundfile.write(DEMO_CLIP, 0.5 * audio / np.abs(audio).max(), _SAMPLE_RATE)
