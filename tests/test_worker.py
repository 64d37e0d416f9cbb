"""A run in this process, with a source that the test fills and an engine that it can hinder."""

import time

import numpy as np
import pytest
import soundfile

from bench.jack_rig import wait_until
from rtamt import RtamtError, StreamingTranscriber
from rtamt.live import session
from rtamt.live.display import status_line
from rtamt.live.outlet import Outlet
from rtamt.live.sources import RING_S, FileSource, Source
from rtamt.live.take import Take
from rtamt.live.worker import Worker
from rtamt.metrics import file_score
from tests.helpers import CHORD, assert_every_note_ends, demo_audio, held_chord, saved_notes
from train.demo_clip import demo_notes

RATE = 16000


class Filled(Source):
    silence_hint = "check the microphone"

    def __init__(self, audio, ended=True):
        super().__init__("test", RATE, 1)
        self.ring.write(audio[:, None])
        self.ended = ended

    def start(self):
        pass

    close = start


class Port:
    description = "a list"

    def __init__(self):
        self.sent = []
        self.send = self.sent.append


def worker_for(source, tmp_path):
    return Worker(source, StreamingTranscriber(RATE), Outlet(Port(), Take(tmp_path / "take.mid")), None)


def test_a_worker_far_behind_catches_up_says_so_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("rtamt.live.worker._CATCH_UP_S", 60)  # however slow this machine is
    worker = worker_for(Filled(demo_audio()), tmp_path)
    session.run(worker)
    assert file_score(demo_notes(), saved_notes(tmp_path / "take.mid")).onset_f1 > 0.93
    assert "behind and caught up" in worker.notices[0]
    assert worker.dropouts == 0


def test_a_lapped_worker_skips_and_keeps_true_time(tmp_path):
    source = Filled(np.zeros((RING_S + 2) * RATE, np.float32), ended=False)
    worker = worker_for(source, tmp_path)
    worker.start()
    wait_until(lambda: worker.dropouts, "the dropout")
    source.ring.write(held_chord(RATE, 1)[:6400, None])
    wait_until(lambda: len(worker.outlet.sounding()) == 3, "the chord")
    assert "dropouts 1 | G3 E4 C5" in status_line(worker)
    source.ended = True
    worker.join()
    assert [message.time for message in worker.outlet.port.sent[:3]] == pytest.approx([RING_S + 2.2] * 3, abs=0.03)


def test_delay_does_not_build_up_on_a_machine_that_is_too_slow(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.full(5 * RATE, 0.1), RATE)
    source = FileSource(tmp_path / "in.wav")
    worker = worker_for(source, tmp_path)
    process, hops = worker.engine.process, []
    worker.engine.process = lambda audio: hops.append(time.sleep(0.03)) or process(audio)
    source.start()
    session.run(worker)
    assert worker.dropouts >= 1
    assert len(hops) < 400
    assert worker.engine.time_s == pytest.approx(5, abs=0.011)


def test_an_exception_in_the_worker_ends_every_note_and_saves_the_take(tmp_path):
    worker = worker_for(Filled(held_chord(RATE, 1)[:7000]), tmp_path)
    process = worker.engine.process
    worker.engine.process = lambda audio: process(audio) if worker.engine.time_s < 0.4 else 1 / 0
    with pytest.raises(RtamtError, match="ZeroDivisionError"):
        session.run(worker)
    assert sum(not message.is_cc() for message in worker.outlet.port.sent) == 6
    assert_every_note_ends(worker.outlet.port.sent)
    assert sorted(saved_notes(tmp_path / "take.mid")["pitch"]) == list(CHORD)


def test_seconds_of_zeros_get_one_hint_and_the_run_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("rtamt.live.worker._CATCH_UP_S", 60)
    worker = worker_for(Filled(np.r_[np.zeros(7 * RATE), held_chord(RATE, 1)[:8000]]), tmp_path)
    session.run(worker)
    assert list(worker.notices).count("check the microphone") == 1
    assert len(saved_notes(tmp_path / "take.mid")) == 3
