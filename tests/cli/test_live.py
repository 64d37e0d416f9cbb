"""The ``rtamt`` command, as a process, with no audio device and no MIDI system."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from pythonosc.osc_message import OscMessage

from bench.rigs.jack_server import wait_until
from rtamt.assets import DEMO_CLIP
from rtamt.live.take import Take
from rtamt.metrics import file_score
from rtamt.midi.messages import message_for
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


def test_json_lines_and_osc_carry_every_event_and_end_what_sounds(tmp_path):
    soundfile.write(tmp_path / "in.wav", held_chord(0.5, pedal=[(0.3, 9)]), 16000)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        options = ["--jsonl", "--osc", f"localhost:{receiver.getsockname()[1]}", "--midi-channel", "2", "--pedal"]
        result = run("tests.scripted", "live", "--input", tmp_path / "in.wav", "--midi-system", "jack", *options)
        packets = [OscMessage(receiver.recv(100)) for _ in range(8)]
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        *({"type": "note_on", "time": 0.2, "channel": 2, "note": pitch, "velocity": 90} for pitch in CHORD),
        {"type": "pedal", "time": 0.3, "channel": 2, "value": 127},
        *({"type": "note_off", "time": 0.5, "channel": 2, "note": pitch, "velocity": 0} for pitch in CHORD),
        {"type": "pedal", "time": 0.5, "channel": 2, "value": 0},
    ]
    assert [(packet.address, *packet.params) for packet in packets] == [
        *(("/rtamt/note", pitch, 90, 2, pytest.approx(0.2)) for pitch in CHORD),
        ("/rtamt/pedal", 127, 2, pytest.approx(0.3)),
        *(("/rtamt/note", pitch, 0, 2, 0.5) for pitch in CHORD),
        ("/rtamt/pedal", 0, 2, 0.5),
    ]
    assert result.stderr.startswith("Listening to in.wav at 16000 Hz, on the CPU, sending to OSC port")


@pytest.mark.parametrize(("redirection", "code"), [("| true", 0), ("> /dev/full", 1)])
def test_json_lines_stop_when_their_reader_leaves_and_fail_on_a_full_disk(tmp_path, redirection, code):
    soundfile.write(tmp_path / "in.wav", held_chord(200), 16000)
    command = f'set -o pipefail; "$0" -m tests.scripted live --no-port --input in.wav --jsonl {redirection}'
    result = subprocess.run(["bash", "-c", command, sys.executable], cwd=tmp_path, capture_output=True, timeout=60)
    assert (result.returncode, b"No space left" in result.stderr) == (code, bool(code))


@pytest.mark.parametrize("redirection", [">&- 2>&-", "> /dev/full 2> /dev/full", "2>&1 | true"])
def test_a_closed_or_broken_stdout_and_stderr_lose_nothing_and_are_no_failure(tmp_path, redirection):
    (tmp_path / "in").mkdir()
    for name in "ab":
        Take(tmp_path / f"in/{name}.mid").save([message_for((0, 60), 70, 1)], [message_for((0, 60), 0, 2)])
    command = f'set -o pipefail; "$0" -m rtamt transcribe in/*.mid --format csv -o out/ {redirection}'
    assert subprocess.run(["bash", "-c", command, sys.executable], cwd=tmp_path).returncode == 0
    assert sorted(path.name for path in (tmp_path / "out").glob("*.csv")) == ["a.csv", "b.csv"]


@pytest.mark.parametrize("library", ["mido", "jax"])
def test_ctrl_c_during_start_up_is_quiet_even_in_an_import_that_would_hide_it(tmp_path, library):
    hiding = "import signal\ntry: signal.raise_signal(2)\nexcept BaseException as error: raise ImportError from error"
    (tmp_path / f"{library}.py").write_text(hiding)
    result = run("rtamt", "demo", cwd=tmp_path)
    assert (result.returncode, result.stderr, list(tmp_path.glob("*.mid"))) == (130, "", [])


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
        (["--buffer", "0"], ["from 16 to 8192"]),
        (["--osc", "9000"], ["127.0.0.1:9000"]),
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
