"""``rtamt live`` between a real JACK server's audio and MIDI ports."""

import signal
import subprocess
import time
from difflib import SequenceMatcher

import pytest

from bench.jack_rig import DEVICE, jack_rig, wait_until
from rtamt.notes import from_messages
from tests.helpers import (
    CHORD,
    assert_every_note_ends,
    assert_one_line,
    demo_audio,
    held_chord,
    pedalled,
    run,
    saved_notes,
)
from train.demo_clip import demo_notes


@pytest.fixture
def rig():
    with jack_rig(period=512, name="rtamt-test") as rig:
        yield rig


def sounding(rig):
    return {
        note for note, kind in {m.note: m.type for _, m in rig.messages() if not m.is_cc()}.items() if kind == "note_on"
    }


def play_into_a_chord(rig):
    rig.play(held_chord(rig.sample_rate, 30))
    wait_until(lambda: sounding(rig) >= set(CHORD), "the chord")  # a dropout can add a ghost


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
def test_a_signal_in_mid_chord_ends_each_note_on_the_port(rig, tmp_path, number):
    with rig.live(["--record", tmp_path / "take.mid"]) as process:
        play_into_a_chord(rig)
        process.send_signal(number)
        process.send_signal(number)
        assert process.wait(20) == 0
    assert_every_note_ends([message for _, message in rig.messages()])
    assert set(saved_notes(tmp_path / "take.mid")["pitch"]) >= set(CHORD)


def test_a_signal_under_the_pedal_lifts_it_on_the_port(rig):
    def pedal():
        return [message.value for _, message in rig.messages() if message.is_cc(64)]

    with rig.live():
        rig.play(pedalled(rig.sample_rate, 30))
        wait_until(lambda: pedal()[-1:] == [127], "the pedal")
    assert pedal()[-1] == 0
    assert_every_note_ends([message for _, message in rig.messages()])


@pytest.mark.parametrize("impatient", [False, True])
def test_killing_the_server_in_mid_chord_saves_the_take(rig, tmp_path, impatient):
    with rig.live(["--record", tmp_path / "take.mid"], stderr=subprocess.PIPE) as process:
        play_into_a_chord(rig)
        rig.server.kill()
        if impatient:
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=30)[1]
    assert impatient or (process.returncode == 1 and f"audio from {DEVICE} stopped" in errors)
    assert set(saved_notes(tmp_path / "take.mid")["pitch"]) >= set(CHORD)


def test_an_existing_port_and_a_fixed_channel(rig):
    with rig.live(["--port", "NOTES", "--channel", "2", "--midi-channel", "5"]):
        rig.play(held_chord(rig.sample_rate, 1), channel=1)
        rig.wait_played(1.5)
        assert rig.messages() == []
        rig.play(demo_audio(rig.sample_rate), channel=2)
        wait_until(lambda: len(rig.messages()) > 6, "notes")
    assert {message.channel for _, message in rig.messages()} == {4}


def test_devices_lists_what_live_can_use(rig):
    listing = run("rtamt", "devices", env=rig.environment).stdout
    assert f"{DEVICE} (JACK Audio Connection Kit, 2 in, 48000 Hz)" in listing
    assert f"{DEVICE}:notes (JACK)" in listing
    assert_one_line(run("rtamt", "live", "--device", DEVICE, "--port", "absent", env=rig.environment), "'absent'")


def test_demo_finds_a_midi_system_by_itself(rig, tmp_path):
    result = run("rtamt", "demo", cwd=tmp_path, env=rig.environment)
    assert "sending to the virtual port rtamt" in result.stdout
    assert result.returncode == 0
