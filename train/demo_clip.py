"""Renders the clip that ``rtamt demo`` plays: ``python -m train.demo_clip SOUNDFONT``."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from rtamt.assets import DEMO_CLIP
from rtamt.notes import note_array
from train.data.fluidsynth import synthesise

_SAMPLE_RATE = 22050
_SIXTEENTH_S = 0.19
# The first four bars of Bach's Prelude in C, BWV 846, with each figure played once, and a closing chord.
_FIGURES = ((60, 64, 67, 72, 76), (60, 62, 69, 74, 77), (59, 62, 67, 74, 77), (60, 64, 67, 72, 76))
_CLOSING_CHORD = (36, 48, 64, 67, 72)


def demo_notes() -> np.ndarray:
    rows = []
    for bar, figure in enumerate(_FIGURES):
        start_s = 0.4 + 8 * bar * _SIXTEENTH_S
        swell = (0, 8, 16, 4)[bar]
        for place, pitch in enumerate(figure + figure[2:]):
            end = 7.7 if place < 2 else place + 1
            velocity = swell + (76, 62, 58, 66, 80, 56, 62, 72)[place]
            rows.append((start_s + place * _SIXTEENTH_S, start_s + end * _SIXTEENTH_S, pitch, velocity))
    last_s = 0.4 + 33 * _SIXTEENTH_S
    return note_array(rows + [(last_s, last_s + 1.3, pitch, 78) for pitch in _CLOSING_CHORD])


if __name__ == "__main__":
    audio = synthesise(Path(sys.argv[1]), demo_notes(), _SAMPLE_RATE, reverb=True)
    soundfile.write(DEMO_CLIP, 0.5 * audio / np.abs(audio).max(), _SAMPLE_RATE)
