"""The live sustain pedal, from the network to the port and the take."""

from contextlib import nullcontext

import mido
import numpy as np
import pytest

from rtamt import RtamtError, StreamingTranscriber
from rtamt.decoder import DecoderSettings, NoteDecoder
from rtamt.live import session
from rtamt.live.display import status_line
from rtamt.live.outlet import Outlet
from rtamt.live.take import Take
from rtamt.notes import read_midi
from rtamt.voices import PEDAL, message_for
from tests.helpers import assert_every_note_ends, pedalled, piano
from tests.test_decoder import frame
from tests.test_monitor import desk, play  # noqa: F401
from tests.test_worker import RATE, Filled, Port, worker_for


def moves(messages):
    return [(message.channel, message.value) for message in messages if message.is_cc(64)]


@pytest.mark.parametrize("model", ["lstm", "cnn"])
def test_a_ringing_arpeggio_presses_it_and_the_same_notes_played_short_do_not(model):
    engine = StreamingTranscriber(RATE, model)
    messages = engine.process(pedalled(RATE))
    assert moves(messages)[-1] == (0, 127)
    messages += engine.flush()
    assert_every_note_ends(messages)
    assert not moves(StreamingTranscriber(RATE, model).process(pedalled(RATE, held_s=0.1)))
    without = StreamingTranscriber(RATE, model, pedal=False)
    assert without.process(pedalled(RATE)) + without.flush() == [each for each in messages if not each.is_cc()]


def test_it_comes_up_when_the_sound_stops():
    ringing = piano([(0.2 + 0.15 * n, 2.2, 41 + 4 * n, 80) for n in range(12)])
    messages = StreamingTranscriber(RATE).process(ringing)
    assert_every_note_ends(messages)
    assert [each.time for each in messages if each.is_cc(64)][-1] == pytest.approx(2.3, abs=0.15)


@pytest.mark.parametrize("change", [{"pedal": False}, {"midi_channel": 3}])
def test_a_change_of_setting_lifts_it_on_the_old_channel(change):
    engine = StreamingTranscriber(RATE)
    engine.process(pedalled(RATE))
    engine.configure(**change)
    assert moves(engine.process([]) + engine.flush()) == [(0, 0)]


def test_a_new_model_is_not_judged_against_the_last_ones_beliefs():
    decoder, quiet = NoteDecoder(DecoderSettings()), np.full(88, -9.0)
    one = np.where(np.arange(88) == 30, 9.0, quiet)
    for n in range(100):
        decoder.step(frame(quiet if n else one, one, pedal=-20), n / 10)
    decoder.change_model(DecoderSettings())
    assert decoder.step(frame(quiet, one, pedal=-2), 10) == []
    assert decoder.step(frame(quiet, one, pedal=2), 10.1) == [(10.1, PEDAL, 127)]


def test_a_damped_note_lifts_it_whatever_the_network_believes():
    decoder, quiet = NoteDecoder(DecoderSettings()), np.full(88, -9.0)
    chord, one = (np.where(np.isin(np.arange(88), keys), 9.0, quiet) for keys in ((30, 40), (30,)))
    frames = [frame(chord, chord, pedal=9), frame(quiet, chord, pedal=9), frame(quiet, one, pedal=9)]
    events = [event for n, each in enumerate(frames) for event in decoder.step(each, 1 + n / 20)]
    assert [(key, velocity) for _, key, velocity in events][2:] == [(PEDAL, 127), (40, 0), (PEDAL, 0)]


@pytest.mark.parametrize("crash", [False, True])
def test_the_end_of_a_run_lifts_it_on_the_port_and_in_the_take(tmp_path, monkeypatch, crash):
    monkeypatch.setattr("rtamt.live.worker._STALE_S", 60)
    monkeypatch.setattr("rtamt.live.worker._CATCH_UP_S", 60)
    worker, lines = worker_for(Filled(pedalled(RATE)), tmp_path), []

    def watch():
        if worker.outlet.pedal_down():
            lines.append(status_line(worker))
            assert not crash

    worker.after_hop = watch
    with pytest.raises(RtamtError, match="internal error") if crash else nullcontext():
        session.run(worker)
    assert lines[0].endswith("(pedal)")
    assert moves(worker.outlet.port.sent)[-2:] == [(0, 127), (0, 0)]
    assert_every_note_ends(worker.outlet.port.sent)
    assert moves(mido.MidiFile(tmp_path / "take.mid"))[-2:] == [(0, 127), (0, 0)]


@pytest.mark.parametrize("action", [lambda outlet: outlet.mute(True), lambda outlet: outlet.panic(2)])
def test_mute_and_panic_lift_it_and_a_take_on_disk_never_holds_it(tmp_path, action):
    outlet = Outlet(Port(), Take(tmp_path / "take.mid"))
    outlet.emit([message_for((2, 60), 70, 1), message_for((2, PEDAL), 127, 1.1)])
    outlet.save(1.5)
    assert moves(mido.MidiFile(tmp_path / "take.mid")) == [(2, 127), (2, 0)]
    action(outlet)
    assert moves(outlet.port.sent)[:2] == [(2, 127), (2, 0)]
    assert (outlet.notes, len(outlet.unshown)) == (1, 1)


def test_the_monitor_shows_it_and_keeps_it(desk):  # noqa: F811
    play(desk, pedalled(RATE))
    assert desk.view.frame()["pedal"]
    assert len(read_midi(desk.keeper.keep()).pedal_s)
    desk.obey({"do": "set", "settings": {"pedal": False}})
    play(desk, np.zeros(2400))
    assert not desk.view.frame()["pedal"]
