"""From the engine to the port and the take."""

import errno
import shutil

import mido
import numpy as np
import pytest

from rtamt import RtamtError
from rtamt.live.ports import NoMidiError, describe_port, loopback_port
from rtamt.live.take import Take, unused_name
from rtamt.midi.messages import message_for
from rtamt.notes import PEDAL
from tests.helpers import assert_every_note_ends, pedal_moves, saved_notes
from tests.live.rig import router_for


def on(note, time):
    return mido.Message("note_on", note=note, velocity=70, time=time)


def off(note, time):
    return mido.Message("note_off", note=note, velocity=0, time=time)


@pytest.mark.parametrize("seed", range(3))
def test_the_take_is_whole_at_every_save_and_its_times_never_drift(tmp_path, seed):
    rng = np.random.default_rng(seed)
    router = router_for(tmp_path / "take.mid")
    assert len(saved_notes(tmp_path / "take.mid")) == 0
    played = []
    now_s = 1.0
    for index in range(400):
        now_s += rng.choice([0.01, 0.3, 100])
        note = 21 + index % 88
        strike_s = now_s - rng.uniform(0, 0.08)  # dated back, so out of order
        router.emit([off(note, strike_s)] * (note in router.sounding()) + [on(note, strike_s)])
        played.append((note, strike_s))
        if rng.random() < 0.1:
            router.save(now_s)
            assert len(saved_notes(tmp_path / "take.mid")) == len(played)
    router.finish(now_s)
    saved = np.sort(saved_notes(tmp_path / "take.mid"), order=["pitch", "onset_s"])
    np.testing.assert_allclose(np.c_[saved["pitch"], saved["onset_s"]], sorted(played), atol=0.001, rtol=0)
    assert [path.name for path in tmp_path.iterdir()] == ["take.mid"]


def test_an_existing_take_is_kept(tmp_path):
    for name in ("take.mid", "take-2.mid"):
        (tmp_path / name).write_text("precious")
    with pytest.raises(RtamtError, match=r"take-3\.mid"):
        Take(tmp_path / "take.mid")
    assert (tmp_path / "take.mid").read_text() == "precious"
    assert unused_name(tmp_path / "new.mid") == tmp_path / "new.mid"


def test_a_take_whose_folder_vanishes_is_saved_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "stick").mkdir()
    router = router_for(tmp_path / "stick/take.mid")
    router.emit([on(60, 1)])
    shutil.rmtree(tmp_path / "stick")
    with pytest.raises(FileNotFoundError):
        router.save(1.5)
    router.finish(2)
    assert saved_notes(router.recorders[0].take.path).tolist() == [pytest.approx((1, 2, 60, 70))]


@pytest.mark.parametrize("gone", [False, True])
def test_a_take_that_can_be_written_nowhere_says_what_was_lost_and_what_was_kept(tmp_path, monkeypatch, gone):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    router = router_for(path := tmp_path / "take.mid")
    router.emit([on(60, 1), on(62, 1)])
    router.save(1.5)
    router.emit([on(64, 2)])
    monkeypatch.setattr("rtamt.live.take.write_atomically", full)
    if gone:
        path.unlink()
    with pytest.raises(RtamtError, match="No space left") as failure:
        router.finish(3)
    kept = f"lost its last 1 notes, and {path} holds the first 2"
    assert str(failure.value).endswith(f"lost its 3 notes, as {path} is gone; it held the first 2" if gone else kept)
    assert list(tmp_path.iterdir()) == [path] * (not gone)
    assert gone or len(saved_notes(path)) == 2
    assert_every_note_ends(router.output.port.sent)


def test_stale_notes_reach_the_take_but_not_the_port(tmp_path):
    router = router_for(tmp_path / "take.mid")
    router.emit([on(60, 1)])
    router.emit([off(60, 2), on(62, 2), off(62, 3), on(64, 3)], stale=True)
    router.emit([on(65, 4)])
    router.finish(5)
    router.emit([on(67, 5)])
    assert router.output.port.sent == [on(60, 1), off(60, 2), on(65, 4), off(65, 5)]
    assert saved_notes(tmp_path / "take.mid")["pitch"].tolist() == [60, 62, 64, 65]


@pytest.mark.parametrize("action", [lambda router: router.output.mute(True), lambda router: router.panic(2)])
def test_mute_and_panic_lift_the_pedal_and_a_take_on_disk_never_holds_it(tmp_path, action):
    router = router_for(tmp_path / "take.mid")
    router.emit([message_for((2, 60), 70, 1), message_for((2, PEDAL), 127, 1.1)])
    router.save(1.5)
    assert pedal_moves(mido.MidiFile(tmp_path / "take.mid")) == [(2, 127), (2, 0)]
    action(router)
    assert pedal_moves(router.output.port.sent)[:2] == [(2, 127), (2, 0)]
    assert router.notes == 1


def test_windows_uses_a_loopback_port_and_never_its_synth():
    synth = "Microsoft GS Wavetable Synth 0"
    assert loopback_port([synth, "loopMIDI Port 1", "rtamt 2"]) == "rtamt 2"
    assert loopback_port([synth, "loopMIDI Port 1"]) == "loopMIDI Port 1"
    built_in = loopback_port([synth, "Default App Loopback (B) 1", "Default App Loopback (A) 2"])
    assert describe_port(built_in, "Windows").endswith("(A) 2 (Windows; listen on Default App Loopback (B))")
    with pytest.raises(NoMidiError, match="install loopMIDI"):
        loopback_port([synth])
