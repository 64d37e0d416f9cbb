import os
import subprocess
import sys
from pathlib import Path

import mido
import numpy as np

from rtamt.assets import DEMO_CLIP
from rtamt.midi.reader import from_messages
from rtamt.notes import note_array
from train.data.fluidsynth import synthesise
from train.data.sounds import read_mono

ROOT = Path(__file__).parent.parent
# The shipped weights have learned from the first of these pianos, so they hear it better than most.
SOUNDFONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
SMALL_SOUNDFONT = Path("/usr/share/sounds/sf2/TimGM6mb.sf2")
# With --midi-system jack, this is a machine with no MIDI system.
NO_JACK = {**os.environ, "JACK_DEFAULT_SERVER": "rtamt-absent", "JACK_NO_START_SERVER": "1"}


def piano(notes, rate=16000):
    audio = synthesise(SOUNDFONT, note_array(notes), rate, reverb=True)
    return 0.3 * audio / np.abs(audio).max()


def pedalled(rate, seconds=2, held_s=60):
    """An arpeggio in which every note rings on, cut off while it does."""
    notes = [
        (at, min(at + held_s, seconds), 41 + 4 * (n % 12), 80) for n, at in enumerate(np.arange(0.2, seconds, 0.15))
    ]
    return piano(notes, rate)[: seconds * rate]


def demo_audio(rate=16000):
    return read_mono(DEMO_CLIP, rate)


def notes_of(messages):
    """By the times that the messages claim."""
    return from_messages((message.time, message) for message in messages).notes


def pedal_moves(messages):
    return [(message.channel, message.value) for message in messages if message.is_cc(64)]


def assert_every_note_ends(messages):
    """And every press of the pedal."""
    sounding = set()
    for message in messages:
        if message.type in ("note_on", "note_off"):
            key = message.channel, message.note
            assert (key in sounding) == (message.type == "note_off"), message
            sounding ^= {key}
        elif message.is_cc(64):  # a panic lifts every channel's pedal, down or not
            key = message.channel, "pedal"
            assert not (message.value and key in sounding), message
            (sounding.add if message.value else sounding.discard)(key)
    assert not sounding


def saved_notes(path):
    messages = list(mido.MidiFile(path))
    assert_every_note_ends(messages)
    return from_messages(zip(np.cumsum([message.time for message in messages]), messages, strict=True)).notes


def assert_notes(notes, rows, atol=0.001):
    """Exactly these notes, but for the rounding of their times."""
    assert notes[["pitch", "velocity"]].tolist() == note_array(rows)[["pitch", "velocity"]].tolist()
    np.testing.assert_allclose(notes.tolist(), note_array(rows).tolist(), atol=atol, rtol=0)


def run(module, *arguments, cwd=ROOT, env=NO_JACK):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=240)


def assert_one_line(result, *words):
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr
