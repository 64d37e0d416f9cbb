"""``rtamt live`` between a real JACK server's audio and MIDI ports."""

import os
import re
import signal
import subprocess
import sys
import time
from difflib import SequenceMatcher

import pytest

from bench.rigs.jack_server import DEVICE, jack_rig, wait_until
from rtamt.midi.reader import from_messages
from tests.helpers import ROOT, assert_every_note_ends, assert_one_line, demo_audio, run, saved_notes
from tests.scripted import CHORD, TUNE, held_chord, render
from train.demo_clip import demo_notes


@pytest.fixture
def rig():
    with jack_rig(period=512, name="rtamt-test") as rig:
        yield rig


def sent(rig):
    return [message.bytes() for _, message in rig.messages()]


def play_into_a_chord(rig, pedal=True):
    rig.play(held_chord(30, rig.sample_rate, pedal=[(0.3, 60)]))
    wait_until(lambda: len(sent(rig)) >= 3 + pedal, "the chord")
    assert sent(rig) == [[0x90, pitch, 90] for pitch in CHORD] + [[0xB0, 64, 127]] * pedal


def assert_take_holds_the_chord(path):
    assert saved_notes(path)[["pitch", "velocity"]].tolist() == [(pitch, 90) for pitch in CHORD]


def test_a_piano_on_input_2_comes_out_of_the_virtual_port(rig):
    audio = demo_audio(rig.sample_rate)
    with rig.live():
        rig.play(audio, channel=2)
        rig.wait_played(len(audio) / rig.sample_rate)
    timed = rig.messages()
    assert_every_note_ends([message for _, message in timed])
    # Delay is the bench's to judge, so only the notes and their order count here.
    played, heard = (notes["pitch"].tolist() for notes in (demo_notes(), from_messages(timed).notes))
    assert SequenceMatcher(None, played[:-5] + sorted(played[-5:]), heard[:-5] + sorted(heard[-5:])).ratio() > 0.9


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_chord_ends_each_note_and_lifts_the_pedal_on_the_port(rig, tmp_path, number):
    with rig.live(["--pedal", "--record", tmp_path / "take.mid"], "tests.scripted") as process:
        play_into_a_chord(rig)
        process.send_signal(number)
        process.send_signal(number)
        assert process.wait(20) == 0
    assert sent(rig)[4:] == [*([0x80, pitch, 0] for pitch in CHORD), [0xB0, 64, 0]]
    assert_take_holds_the_chord(tmp_path / "take.mid")


def test_ctrl_z_ends_the_notes_before_it_suspends(rig, tmp_path):
    with rig.live(["--pedal", "--record", tmp_path / "take.mid"], "tests.scripted", process_group=0) as process:
        play_into_a_chord(rig)
        process.send_signal(signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        when_suspended = sent(rig)[4:]
        assert_take_holds_the_chord(tmp_path / "take.mid")
        process.send_signal(signal.SIGCONT)
        assert when_suspended == [*([0x80, pitch, 0] for pitch in CHORD), [0xB0, 64, 0]]
        rig.play(render([(0.5, 30, 50, 70)], rate=rig.sample_rate))
        wait_until(lambda: [0x90, 50, 70] in sent(rig), "a note, after resuming")


def test_a_port_whose_server_has_died_takes_any_number_of_messages(rig):
    program = "import mido, rtamt, time; port = rtamt.open_port(system='jack'); print(flush=True)\n"
    program += "while not port.died: time.sleep(0.01)\nfor _ in range(5000): port.send(mido.Message('note_on'))"
    with subprocess.Popen([sys.executable, "-c", program], env=rig.environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        rig.server.kill()
        try:
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("impatient", [False, True])
def test_killing_the_server_in_mid_chord_saves_the_take(rig, tmp_path, impatient):
    with rig.live(["--pedal", "--record", tmp_path / "take.mid"], "tests.scripted", stderr=subprocess.PIPE) as process:
        play_into_a_chord(rig)
        rig.server.kill()
        if impatient:
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=30)[1]
    assert impatient or (process.returncode == 1 and f"audio from {DEVICE} stopped" in errors)
    assert_take_holds_the_chord(tmp_path / "take.mid")


def test_an_existing_port_and_a_fixed_channel(rig):
    with rig.live(["--port", "NOTES", "--channel", "2", "--midi-channel", "5"], "tests.scripted"):
        rig.play(held_chord(1, rig.sample_rate), channel=1)
        rig.wait_played(1.5)
        assert rig.messages() == []
        rig.play(render(TUNE, rate=rig.sample_rate), channel=2)
        wait_until(lambda: len(sent(rig)) >= 2 * len(TUNE), "the tune")
    assert sent(rig) == [each for *_, pitch, touch in TUNE for each in ([0x94, pitch, touch], [0x84, pitch, 0])]


def test_the_manuals_ten_lines_take_a_microphone_to_a_port(rig):
    program = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[0]
    assert len(program.splitlines()) == 10
    this_machine = "import functools, rtamt, sounddevice, tests.scripted; tests.scripted.install(setattr)\n"
    this_machine += f"sounddevice.default.device = {DEVICE!r}\n"
    this_machine += "rtamt.open_port = functools.partial(rtamt.open_port, system='jack')\n"
    with rig.running([sys.executable, "-c", this_machine + program], stderr=subprocess.DEVNULL) as process:
        play_into_a_chord(rig, pedal=False)
        process.send_signal(signal.SIGINT)
        process.wait(20)
    assert sent(rig)[3:] == [[0x80, pitch, 0] for pitch in CHORD]


def test_devices_lists_what_live_can_use(rig):
    listing = run("rtamt", "devices", env=rig.environment).stdout
    assert f"{DEVICE} (JACK Audio Connection Kit, 2 in, 48000 Hz)" in listing
    assert f"{DEVICE}:notes (JACK)" in listing
    assert_one_line(run("rtamt", "live", "--device", DEVICE, "--port", "absent", env=rig.environment), "'absent'")


def test_demo_finds_a_midi_system_by_itself(rig, tmp_path):
    result = run("tests.scripted", "demo", cwd=tmp_path, env=rig.environment)
    assert "sending to the virtual port rtamt" in result.stdout
    assert result.returncode == 0


def test_a_run_switches_its_devices_with_no_stuck_note_and_outlives_its_server(rig, tmp_path):
    import jack

    command = [sys.executable, "-m", "tests.live.switched", tmp_path / "take.mid"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=rig.environment, **pipes) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert ask(f"switcher.switch_input({DEVICE!r}, 1), switcher.switch_port('notes')") == "(None, None)"
        play_into_a_chord(rig)
        ask("switcher.switch_port(None)")
        wait_until(lambda: len(sent(rig)) >= 8, "the chord's end")
        assert sent(rig)[4:] == [*([0x80, pitch, 0] for pitch in CHORD), [0xB0, 64, 0]]
        assert rig.client.get_ports("^rtamt:rtamt$")
        wait_until(lambda: ask("worker.router.sounding()") == str(list(CHORD)), "the chord, after the switch")
        ask("switcher.switch_channel(2)")
        wait_until(lambda: ask("worker.router.sounding()") == "[]", "the empty channel")
        assert "no audio input is named" in ask("switcher.switch_input('late')")
        assert ask("worker.source.name, worker.channel, switcher.input_error") == str((DEVICE, 2, None))

        late = jack.Client("late", servername="rtamt-test")
        late.outports.register("out")
        late.set_process_callback(lambda _frames: None)
        with late:
            assert "'late'" in ask("switcher.listing().inputs")
            assert ask("switcher.switch_input('late'), worker.source.name") == "(None, 'late')"
            assert "no MIDI port is named" in ask("switcher.switch_port('absent')")
            assert "virtual port" in ask("worker.router.output.port.description")
            ask(f"switcher.switch_input({DEVICE!r}, 2)")
        rig.server.kill()
        wait_until(lambda: f"audio from {DEVICE} stopped" in ask("switcher.input_error"), "the watchdog")
        failed_s = float(ask("worker.engine.time_s"))
        wait_until(lambda: float(ask("worker.engine.time_s")) > failed_s, "the clock")
        assert "JACK server died" in ask(f"switcher.switch_input({DEVICE!r})")
    assert process.returncode == 0
    assert saved_notes(tmp_path / "take.mid")["pitch"].tolist() == 2 * list(CHORD)
