"""Playing notes on a SoundFont's first preset, with the FluidSynth program."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np

from rtamt.errors import RtamtError
from train.data.sounds import read_mono

_TAIL_S = 0.6


def synthesise(soundfont: Path, notes: np.ndarray, sample_rate: int, *, reverb: bool = False) -> np.ndarray:
    """Mono audio of a ``NOTE`` array, to a little past its last note's end."""
    if not shutil.which("fluidsynth"):
        raise RtamtError(f"reading {soundfont} needs FluidSynth: install the package fluidsynth")
    length_s = notes["offset_s"].max() + _TAIL_S
    events = [(onset_s, velocity, pitch) for onset_s, _, pitch, velocity in notes.tolist()]
    events += [(offset_s, 0, pitch) for _, offset_s, pitch, _ in notes.tolist()]
    score = mido.MidiFile(ticks_per_beat=500)  # a tick is 1 ms
    track = score.add_track()
    tick = 0
    for time_s, velocity, pitch in sorted([*events, (length_s, 0, 0)]):
        track.append(mido.Message("note_on", note=pitch, velocity=velocity, time=round(1000 * time_s) - tick))
        tick += track[-1].time
    with tempfile.TemporaryDirectory() as scratch:
        midi, wave = Path(scratch, "notes.mid"), Path(scratch, "notes.wav")
        score.save(midi)
        options = [
            "-ni",
            f"-R{reverb:d}",
            "-C0",
            "-r44100",
            "-Ofloat",
            "-o",
            "synth.default-soundfont=",
            "-F",
            str(wave),
        ]
        subprocess.run(["fluidsynth", *options, soundfont.absolute(), midi], capture_output=True, check=False)
        audio = read_mono(wave, sample_rate, length_s=length_s) if wave.exists() else np.zeros(0)
    if np.abs(audio).max(initial=0) < 1e-6:
        raise RtamtError(f"{soundfont} made no sound: is it a SoundFont, with a piano as its first preset?")
    return audio
