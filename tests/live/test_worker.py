"""The worker, with a source that the test fills and a scripted engine that it can hinder."""

import itertools
import time
from contextlib import nullcontext
from types import SimpleNamespace

import mido
import numpy as np
import pytest
import soundfile

from bench.rigs.jack_server import wait_until
from rtamt import RtamtError, StreamingTranscriber
from rtamt.live import session
from rtamt.live.display import status_line
from rtamt.live.sources import RING_S, FileSource
from tests.helpers import assert_every_note_ends, assert_notes, notes_of, pedal_moves, saved_notes
from tests.live.rig import RATE, Filled, worker_for
from tests.scripted import CHORD, DELAY_S, TUNE, held_chord, render

pytestmark = pytest.mark.usefixtures("scripted")


@pytest.fixture
def take(tmp_path):
    return tmp_path / "take.mid"


@pytest.fixture
def patient(monkeypatch):
    """However slow this machine is, the worker neither skips audio nor keeps notes from the port."""
    monkeypatch.setattr("rtamt.live.worker._CATCH_UP_S", 60)
    monkeypatch.setattr("rtamt.live.worker._STALE_S", 60)


def test_a_worker_far_behind_catches_up_says_so_and_loses_nothing(take, patient):
    worker = worker_for(Filled(render(TUNE)), take)
    session.run(worker)
    assert_notes(saved_notes(take), TUNE)
    assert "behind and caught up" in worker.notices[0]
    assert worker.dropouts == 0


def test_fast_sends_each_note_on_the_half_hop_and_its_cost_is_counted_by_whole_hops(patient, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("rtamt.live.worker.time.perf_counter", lambda: next(ticks) / 1e6)
    worker, out_s, costs = worker_for(Filled(audio := render(TUNE)), response="fast"), [], []
    worker.router.listeners.append(lambda message: message.velocity and out_s.append(worker.engine.time_s))
    worker.after_hop = lambda: costs.append(round(1e6 * worker.compute_s[-1]))
    session.run(worker)
    assert_notes(notes_of(worker.router.output.port.sent), TUNE)
    assert out_s == pytest.approx([onset_s + DELAY_S["fast"] for onset_s, *_ in TUNE])
    assert (len(costs), costs.count(2), costs.count(1)) == (len(audio) // 160, len(TUNE), len(costs) - len(TUNE))


def test_a_lapped_worker_skips_and_keeps_true_time():
    source = Filled(np.zeros((RING_S + 2) * RATE, np.float32), ended=False)
    worker = worker_for(source)
    worker.start()
    wait_until(lambda: worker.dropouts, "the dropout")
    source.ring.write(held_chord(0.4)[:, None])
    wait_until(lambda: len(worker.router.sounding()) == 3, "the chord")
    assert "dropouts 1 | C4 E4 G4" in status_line(worker)
    source.ended = True
    worker.join()
    assert [message.time for message in worker.router.output.port.sent] == pytest.approx([RING_S + 2.2] * 3)


def test_delay_does_not_build_up_on_a_machine_that_is_too_slow(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.full(5 * RATE, 0.1), RATE)
    source = FileSource(tmp_path / "in.wav")
    worker = worker_for(source)
    process, hops = worker.engine.process, []
    worker.engine.process = lambda audio: hops.append(time.sleep(0.03)) or process(audio)
    source.start()
    session.run(worker)
    assert worker.dropouts >= 1
    assert len(hops) < 400
    assert worker.engine.time_s == pytest.approx(5, abs=0.011)


@pytest.mark.parametrize("crash", [False, True])
def test_the_end_of_a_run_ends_every_note_and_lifts_the_pedal_on_the_port_and_in_the_take(take, patient, crash):
    worker = worker_for(Filled(held_chord(0.6 if crash else 0.4, pedal=[(0.3, 9)])), take, pedal=True)
    process, lines = worker.engine.process, []
    worker.engine.process = lambda audio: process(audio) if worker.engine.hops < 40 else 1 / 0
    worker.after_hop = lambda: lines.append(status_line(worker))
    with pytest.raises(RtamtError, match=r"internal error.*ZeroDivisionError") if crash else nullcontext():
        session.run(worker)
    assert lines[-1].endswith("C4 E4 G4 (pedal)")
    sent = worker.router.output.port.sent
    assert_every_note_ends(sent)
    for notes, messages in ((notes_of(sent), sent), (saved_notes(take), mido.MidiFile(take))):
        assert_notes(notes, [(0.2, 0.4, pitch, 90) for pitch in CHORD])
        assert pedal_moves(messages) == [(0, 127), (0, 0)]


def test_seconds_of_zeros_get_one_hint_and_the_run_goes_on(take, patient):
    worker = worker_for(Filled(np.r_[np.zeros(7 * RATE), held_chord(0.5)]), take)
    session.run(worker)
    assert list(worker.notices).count("check the microphone") == 1
    assert_notes(saved_notes(take), [(7.2, 7.5, pitch, 90) for pitch in CHORD])


def test_a_switch_to_another_rate_ends_the_notes_and_keeps_the_clock_and_the_take(take, patient, monkeypatch):
    monkeypatch.setattr("rtamt.live.ring.time", clock := SimpleNamespace(monotonic=lambda: 100.0))
    monkeypatch.setattr(
        "rtamt.live.worker.time", SimpleNamespace(monotonic=lambda: 103.0, perf_counter=clock.monotonic)
    )
    worker, hops = worker_for(Filled(first := held_chord(0.5), ended=False), take), []
    worker.audio_listeners.append(lambda *hop: hops.append(hop))
    worker.start()
    wait_until(lambda: len(hops) == 50, "the first input")
    worker.switch(second := Filled(np.zeros(0), ended=False, rate=48000), StreamingTranscriber(48000), None)
    second.ring.write((tune := render(TUNE, rate=48000))[:, None])
    second.ended = True
    worker.join()
    worker.router.finish(worker.engine.time_s)
    later = [(onset_s + 3.5, offset_s + 3.5, *rest) for onset_s, offset_s, *rest in TUNE]
    assert_notes(saved_notes(take), [(0.2, 0.5, pitch, 90) for pitch in CHORD] + later)
    assert_every_note_ends(worker.router.output.port.sent)
    np.testing.assert_array_equal(np.concatenate([audio for audio, *_ in hops]), np.r_[first, tune])
    assert [hop[1:] for hop in hops[49:51]] == [(pytest.approx(0.49), RATE), (pytest.approx(3.5), 48000)]
