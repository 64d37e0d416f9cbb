"""The ``rtamt`` command, as a process, with no audio device and no MIDI system."""

import os
import pty
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

from bench.rigs.jack_server import wait_until
from rtamt.assets import DEMO_CLIP
from rtamt.metrics import file_score
from tests.helpers import NO_JACK, ROOT, assert_notes, assert_one_line, run, saved_notes
from tests.scripted import CHORD, held_chord, render
from train.demo_clip import demo_notes


@pytest.fixture
def no_portaudio(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    return {**NO_JACK, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}


def start(tmp_path, audio, **popen):
    """A run that has saved its first notes."""
    soundfile.write(tmp_path / "in.wav", audio, 16000)
    take = tmp_path / "take.mid"
    command = [sys.executable, "-m", "tests.scripted", "live", "--no-port", "--input", tmp_path / "in.wav"]
    process = subprocess.Popen([*command, "--record", take], **{"stdout": subprocess.DEVNULL, **popen})
    wait_until(lambda: take.exists() and take.stat().st_size and len(saved_notes(take)), "the first notes")
    return process, take


def test_demo_needs_no_hardware_and_keeps_an_earlier_take(tmp_path, no_portaudio):
    (tmp_path / "rtamt-demo.mid").write_text("earlier")
    result = run("rtamt", "demo", "--midi-system", "jack", cwd=tmp_path, env=no_portaudio)
    assert result.returncode == 0, result.stderr
    for words in ("without a MIDI port", "E5   velocity", "ms/hop", "Saved the take to rtamt-demo-2.mid"):
        assert words in result.stdout
    assert file_score(demo_notes(), saved_notes(tmp_path / "rtamt-demo-2.mid")).onset_f1 > 0.93
    assert (tmp_path / "rtamt-demo.mid").read_text() == "earlier"


def test_a_file_with_the_piano_on_the_right_and_the_musical_options(tmp_path):
    chord = held_chord(0.7, 44100)
    name = tmp_path / "http: Étude 月光 [b].WAV"
    soundfile.write(name, np.c_[0 * chord, chord], 44100, "PCM_24")
    options = ["--range", "Db4-65", "--transpose", "-12", "--midi-channel", "3", "--sensitivity", "0.4", "--no-port"]
    result = run("tests.scripted", "live", "--input", name.name, "--record", "take.mid", *options, cwd=tmp_path)
    assert name.name in result.stdout
    assert_notes(saved_notes(tmp_path / "take.mid"), [(0.2, 0.7, 52, 90)])
    assert bytes([0x92, 52]) in (tmp_path / "take.mid").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_the_take_survives_a_signal(tmp_path, number):
    process, take = start(tmp_path, held_chord(30))
    process.send_signal(number)
    assert process.wait(20) == (-number if number == signal.SIGKILL else 0)
    assert saved_notes(take)["pitch"].tolist() == list(CHORD)


def test_a_suspended_run_catches_up_with_true_times(tmp_path):
    played = [(0.2 + n / 4, 0.4 + n / 4, 48 + n, 80) for n in range(28)]
    process, take = start(tmp_path, render(played), stderr=subprocess.PIPE, text=True)
    process.send_signal(signal.SIGSTOP)
    time.sleep(3)
    process.send_signal(signal.SIGCONT)
    assert "behind" in process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert_notes(saved_notes(take), played)


def test_a_terminal_shows_the_status_and_closing_it_loses_nothing(tmp_path):
    ours, theirs = pty.openpty()
    process, take = start(tmp_path, held_chord(4), stdout=theirs, stderr=theirs)
    screen = os.read(ours, 100000).decode()
    os.close(ours)
    os.close(theirs)
    assert process.wait(60) == 0
    for words in (" dB | ", "ms/hop", "dropouts", "C4 E4 G4"):
        assert words in screen
    assert_notes(saved_notes(take), [(0.2, 4, pitch, 90) for pitch in CHORD])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--input", "absent\x1b[2J\n.wav"], [r"absent\x1b[2J\n.wav", "No such file"]),
        (["--input", __file__], ["test_live.py", "as audio"]),
        (["--input", DEMO_CLIP, "--channel", "2"], ["no input channel 2"]),
        (["--input", DEMO_CLIP, "--model", "big"], ["no model 'big'", "lstm"]),
        (["--input", DEMO_CLIP, "--no-port", "--record", "absent/take.mid"], ["cannot record"]),
        (["--input", DEMO_CLIP, "--no-port", "--record", DEMO_CLIP], ["never overwritten"]),
        (["--input", DEMO_CLIP, "--midi-system", "jack", "--port", "synth"], ["no MIDI system", "start JACK"]),
        (["--midi-channel", "17"], ["from 1 to 16"]),
        (["--range", "low"], ["C2-C6"]),
        (["--touch", "-20,-40"], ["the loud touch", "not -40"]),
        (["--device", "no such thing"], ["audio input"]),
    ],
)
def test_bad_input_gets_one_line(arguments, words):
    assert_one_line(run("rtamt", "live", *arguments), *words)


def test_missing_portaudio_says_what_to_install(no_portaudio):
    assert_one_line(run("rtamt", "live", env=no_portaudio), "libportaudio2")
    listing = run("rtamt", "devices", env=no_portaudio).stdout
    assert "libportaudio2" in listing
    assert "MIDI ports" in listing
