"""Holding sound in memory, and transcribing it again."""

import io
import os
import sys
import threading
from dataclasses import asdict

import numpy as np
import pytest
import soundfile

import rtamt
from rtamt import RtamtError
from rtamt.cli.refining import require_refinable
from rtamt.metrics import file_score
from rtamt.midi.reader import read_midi
from rtamt.monitor import sound, tasks
from rtamt.monitor.apart import Apart
from rtamt.monitor.sound import SoundMemory, Span, as_flac, as_samples
from rtamt.options import NoteOptions
from tests.helpers import assert_notes, assert_one_line, demo_audio, run, saved_notes
from tests.live.rig import RATE
from tests.monitor.rig import ask, finished_job, play
from tests.scripted import TUNE, render


def hear(memory, audio, from_s, rate=RATE, hop=160):
    for start in range(0, len(audio), hop):
        memory.hear(audio[start : start + hop], from_s + start / rate, rate)


@pytest.fixture
def in_this_process(controller, monkeypatch):
    """Jobs then cost no start of JAX."""

    def run(function, *args, report=None):
        function, *args = args if function is tasks.on_cpu else (function, *args)
        return function(*args, *[report] * bool(report))

    monkeypatch.setattr(controller.editor.apart, "run", run)


@pytest.mark.parametrize("level", [1e-4, 0.9])
def test_sound_comes_back_in_its_place_through_a_dropout_at_any_level(level):
    audio = level * np.random.default_rng(0).uniform(-1, 1, 4 * RATE).astype(np.float32)
    memory = SoundMemory()
    hear(memory, audio[:RATE], 0)
    hear(memory, audio[3 * RATE :], 3)
    audio[RATE : 3 * RATE] = 0
    held = memory.sound(Span(0.505, 3.905))
    for samples in (as_samples(held, RATE), soundfile.read(io.BytesIO(as_flac(held)))[0]):
        np.testing.assert_allclose(samples, audio[8080:62480], atol=level / 2**14 + 2**-23)


def test_sound_from_inputs_of_two_rates_keeps_its_time_and_pitch():
    def tone(rate, from_s, seconds):
        return 0.5 * np.sin(2 * np.pi * 440 * (from_s + np.arange(seconds * rate) / rate))

    memory = SoundMemory()
    hear(memory, tone(44100, 0, 1), 0, 44100, 441)
    hear(memory, tone(48000, 1.5, 1), 1.5, 48000, 480)
    samples, rate = soundfile.read(io.BytesIO(as_flac(memory.sound(Span(0)))))
    assert rate == 48000
    np.testing.assert_allclose(samples[100:47000], tone(rate, 0, 1)[100:47000], atol=0.002)
    np.testing.assert_allclose(samples[72000:], tone(rate, 1.5, 1), atol=0.002)


def test_memory_holds_ten_minutes_and_the_takes_and_stays_bounded_for_hours(monkeypatch):
    rate, memory = 100, SoundMemory()
    minute = 60 * rate * 2
    monkeypatch.setattr(sound, "MOST_BYTES", 40 * minute)
    memory.hold(short := Span(60, 180))
    hear(memory, np.ones(3600 * rate), 0, rate, rate)
    assert memory.held_bytes == pytest.approx(12 * minute, rel=0.01)
    assert len(as_samples(memory.sound(short), rate)) == 120 * rate
    memory.hold(long := Span(3600))
    hear(memory, np.ones(3 * 3600 * rate), 3600, rate, rate)
    held = memory.sound(long)
    assert sum(len(block.data) for block in held.blocks) == memory.held_bytes <= 40 * minute
    assert (memory.holds(short), memory.holds(long), held.lost_s) == (False, True, 140 * 60)


def test_a_take_is_refined_with_its_own_settings_now_or_from_its_kept_sound(controller, in_this_process, home):
    musical = NoteOptions(0.6, 441, (50, 100), 3, 5, 0.4)
    audio = demo_audio()[: 50 * 2400]
    ask(controller, "set", settings=asdict(musical))
    play(controller, render(TUNE))
    ask(controller, "record")
    play(controller, audio)
    ask(controller, "rename", name=ask(controller, "stop")["take"], to="etude")
    ask(controller, "set", settings=asdict(NoteOptions()))
    take = controller.library.folder / "etude.mid"
    live = take.read_bytes()

    ask(controller, "refine", name="etude")
    assert finished_job(controller).notice == "Refined etude."
    expected = rtamt.transcribe(audio, sample_rate=RATE, **asdict(musical))
    assert len(expected.notes) > 10
    assert file_score(expected.notes, saved_notes(take)).velocity_f1 == 1
    assert b"\x94" in take.read_bytes()
    assert sorted(path.name for path in home.rglob("[!.]*.*")) == ["etude.live.mid", "etude.mid"]

    ask(controller, "keep_sound", name="etude")
    assert finished_job(controller).notice
    np.testing.assert_allclose(soundfile.read(take.with_suffix(".flac"))[0], audio, atol=2**-15)
    controller.takes.made.clear()  # as after a restart
    take.write_bytes(live)
    ask(controller, "refine", name="etude")
    assert finished_job(controller).notice
    assert file_score(expected.notes, saved_notes(take)).velocity_f1 == 1
    assert take.with_name("etude.live.mid").read_bytes() == live
    take.with_suffix(".flac").unlink()
    with pytest.raises(RtamtError, match="no longer in memory"):
        ask(controller, "refine", name="etude")


def test_a_take_that_outgrew_the_memory_keeps_its_live_start(controller, in_this_process, monkeypatch, demo):
    audio = np.pad(demo_audio(), (RATE, 2400))
    monkeypatch.setattr(sound, "MOST_BYTES", 2 * len(audio))
    monkeypatch.setattr("rtamt.decoding.offline._presses", lambda *_: np.array([[2.0, 3.0]]))  # the clip has none
    ask(controller, "record")
    play(controller, np.r_[render(TUNE, 3), np.zeros(RATE), audio])
    ask(controller, "refine", name=(name := ask(controller, "stop")["take"]))
    assert "stay as they were heard live" in finished_job(controller).notice
    refined = read_midi(controller.library.file(name))
    assert_notes(refined.notes[:8], TUNE)
    assert file_score(demo.later(5).notes, refined.notes[8:]).onset_f1 > 0.95
    assert len(refined.pedal_s) and not controller.worker.engine.options.pedal  # the file model's is always kept


def test_a_job_can_be_cancelled_and_its_take_is_left_alone_meanwhile(controller):
    play(controller, render(TUNE))
    name = ask(controller, "keep")["take"]
    held_up = threading.Event()
    controller.editor.jobs.start("Waiting for", "the test", lambda _job: str(held_up.wait(60)))
    ask(controller, "refine", name=name)
    for action in ("refine", "delete"):
        with pytest.raises(RtamtError, match="still refining"):
            ask(controller, action, name=name)
    ask(controller, "cancel", job=controller.state()["jobs"][-1]["number"])
    held_up.set()
    assert finished_job(controller).notice.startswith("Cancelled")
    assert not controller.library.entries()[0].refined


def test_work_apart_has_the_lowest_priority_and_its_failures_are_put_in_words(monkeypatch):
    assert Apart().run(eval, "__import__('os').nice(0), __import__('os').sched_getscheduler(0)") == (19, os.SCHED_IDLE)
    monkeypatch.setattr("rtamt.monitor.apart.LOW_PRIORITY", False)
    with pytest.raises(RtamtError, match=r"^cannot use /absent: no such file or directory$"):
        Apart().run(os.listdir, "/absent")
    with pytest.raises(RtamtError, match="stopped before it was done"):
        Apart().run(sys.exit, bytes(10**6))


def test_refine_in_the_terminal_keeps_both_versions(tmp_path):
    audio = demo_audio()[: 3 * RATE]
    soundfile.write(tmp_path / "in.flac", audio, RATE)
    options = "live", "--input", "in.flac", "--no-port", "--refine", "--transpose", 2
    assert_one_line(run("rtamt", *options, cwd=tmp_path), "--record")
    result = run("tests.scripted", *options, "--record", "take.mid", cwd=tmp_path)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (
        0,
        "Refined take.mid. The live version is take.live.mid",
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.flac", "take.live.mid", "take.mid"]
    expected = rtamt.transcribe(tmp_path / "in.flac", transpose=2).notes
    assert file_score(expected, saved_notes(tmp_path / "take.mid")).onset_f1 == 1
    assert not len(saved_notes(tmp_path / "take.live.mid"))  # the scripted engine is deaf to a piano
    with pytest.raises(RtamtError, match=r"take\.live\.mid exists"):
        require_refinable(tmp_path / "take.mid")
