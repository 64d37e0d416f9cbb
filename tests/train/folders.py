"""What the trainer's tests lay out."""

import numpy as np
import soundfile

from rtamt.live.latency.clip import demo_notes
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance
from tests.helpers import demo_audio

DEMO_MIDI = as_midi(Performance(demo_notes(), np.array([[1.0, 2.0]])), 1, 120)
TINY = {"input_width": 16, "width": 16, "semitone_width": 8, "scene_units": 4}


def recordings(folder, names, truth_suffix):
    table = "\ufeffOnsetTime\tOffsetTime\tMidiPitch\r\n" + "".join(
        f"{a}\t{b}\t{p}\r\n\r\n" for a, b, p, _ in demo_notes()
    )
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.tile(demo_audio(44100)[:, None], 2), 44100)
        (folder / name).with_suffix(truth_suffix).write_bytes(table.encode() if truth_suffix == ".txt" else DEMO_MIDI)
    return folder
