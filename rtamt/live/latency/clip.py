"""The bundled clip, and the notes that it was rendered from."""

import numpy as np

from rtamt.assets import DEMO_CLIP
from rtamt.audio.file import AudioFile
from rtamt.notes import note_array

_SIXTEENTH_S = 0.19
# The first four bars of Bach's Prelude in C, BWV 846, with each figure played once, and a closing chord.
_FIGURES = ((60, 64, 67, 72, 76), (60, 62, 69, 74, 77), (59, 62, 67, 74, 77), (60, 64, 67, 72, 76))
_CLOSING_CHORD = (36, 48, 64, 67, 72)
# Its strikes are on a grid of 10 ms. Played three cents sharp, they fall all over the hop, as a pianist's do.
_SPEED = 1.0016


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


def played(sample_rate: int, rounds: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Mono audio of the clip, ``rounds`` times over, and its notes."""
    decoded_rate = round(sample_rate / _SPEED)
    audio = np.concatenate(list(AudioFile(DEMO_CLIP).blocks(decoded_rate)))[:, 0]
    notes = np.tile(demo_notes(), rounds)
    starts = np.repeat(len(audio) * np.arange(rounds), len(notes) // rounds)
    for column in ("onset_s", "offset_s"):
        notes[column] = (starts + notes[column] * decoded_rate) / sample_rate
    return np.tile(audio, rounds), notes
