"""The controls and readings of a run, and making takes."""

import shutil

import numpy as np
import pytest

from rtamt import RtamtError
from rtamt.midi.reader import read_midi
from rtamt.monitor import sound
from tests.helpers import assert_every_note_ends, assert_notes, notes_of, saved_notes
from tests.live.rig import RATE
from tests.monitor.rig import ask, play
from tests.scripted import CHORD, TUNE, held_chord, render


def hum(seconds, level=0.003):
    """At -50 dBFS, unless told."""
    return level * np.sin(np.arange(round(seconds * RATE)) * 2 * np.pi * 50 / RATE)


def test_mute_and_panic_end_each_note_and_a_take_goes_on_through_them(controller):
    played = [(at, at + 0.7, pitch, 90) for at in (0.2, 1, 1.8) for pitch in CHORD]
    sent, chords = controller.worker.router.output.port.sent, render(played)
    controller.handle({"do": "record"})
    play(controller, chords[:9600])
    frame = controller.view.frame()
    assert (sorted(frame["sounding"]), frame["chord"], frame["advice"]) == (list(CHORD), "C", "good")
    controller.handle({"do": "mute", "muted": True})
    play(controller, chords[9600:21600])
    assert len(sent) == 6
    controller.handle({"do": "mute", "muted": False})
    play(controller, chords[21600:33600])
    controller.handle({"do": "panic"})
    assert not controller.view.frame()["sounding"]
    play(controller, np.zeros(RATE))
    assert_every_note_ends(sent)
    assert [message.channel for message in sent if message.is_cc(123)] == list(range(16))
    controller.worker.router.finish(4)  # as the end of a run does, with the page's take still recording
    assert_notes(
        saved_notes(controller.takes.recorder.take.path), [(on, min(off, 2.1), *rest) for on, off, *rest in played]
    )


def test_what_was_just_played_is_saved_once_and_older_notes_are_forgotten(controller):
    with pytest.raises(RtamtError, match="nothing has been played"):
        ask(controller, "keep")
    play(controller, render(TUNE))
    controller.worker.engine.skip(sound.RECENT_S * RATE)
    play(controller, held_chord(0.6))
    first = controller.takes.keep()
    assert_notes(saved_notes(first), [(0.5, 0.9, pitch, 90) for pitch in CHORD])
    play(controller, render([], 1.5))
    assert controller.takes.keep() == first
    play(controller, render(TUNE))
    assert controller.takes.keep() != first
    assert len(controller.finish()) == 2


def test_a_recording_that_is_stopped_at_once_leaves_no_take(controller):
    ask(controller, "record")
    play(controller, np.zeros(2400))
    assert "take" not in ask(controller, "stop")
    assert not list(controller.library.folder.iterdir())


def test_a_folder_that_goes_is_made_again_with_a_warning_and_the_take_goes_on(controller):
    folder = controller.library.folder
    ask(controller, "record")
    play(controller, render(TUNE))
    controller.worker.router.save(3)
    shutil.rmtree(folder)
    controller.takes.watch_folder()
    assert "was moved or deleted" in controller.state()["folder_warning"]
    controller.worker.router.save(3)
    assert_notes(saved_notes(controller.takes.recorder.take.path), TUNE)
    assert folder.stat().st_mode & 0o777 == 0o700
    ask(controller, "stop")
    shutil.rmtree(folder)
    folder.write_text("not a folder")
    with pytest.raises(RtamtError, match="a file or a broken link is in its way"):
        ask(controller, "record")


def test_the_advice_on_level_is_right_at_each_moment(controller):
    def advice_after(audio):
        play(controller, audio)
        return controller.view.frame()["advice"]

    assert advice_after(hum(6)) == "waiting"
    assert advice_after(hum(0.3, 0.5)) == "waiting"  # a knock is no note
    assert advice_after(0.1 * render(TUNE)) == "quiet"
    assert advice_after(render(TUNE)) == "good"
    assert advice_after(hum(6)) == "good"
    assert advice_after(0.1 * render(TUNE[:2])) == "good"
    assert advice_after(0.1 * render(TUNE)) == "quiet"
    ask(controller, "set", settings={"gain_db": 24})
    assert advice_after(0.1 * render(TUNE)) == "quiet"
    assert advice_after(np.ones(2400)) == "clipping"
    assert advice_after(np.zeros(3 * RATE)) == "silent"
    assert advice_after(hum(0.3)) == "waiting"


def test_learning_the_room_sets_the_gate_unless_the_piano_plays(controller):
    play(controller, hum(4))
    ask(controller, "learn")
    assert controller.state()["settings"]["gate_db"] == -44
    play(controller, hum(4, 0.1))
    with pytest.raises(RtamtError, match="too loud"):
        ask(controller, "learn")
    assert not controller.view.frame()["gated"]
    # Soft playing: held down, then kept back by the gate, then outside the range.
    for settings, audio, gated in (
        ({}, 0.2 * held_chord(4), False),
        ({}, np.r_[render([], 4) / 10, render(TUNE) / 10], True),
        ({"note_range": [21, 30]}, np.r_[render([], 4) / 4, render(TUNE) / 4], False),
    ):
        ask(controller, "set", settings=settings)
        play(controller, audio)
        assert controller.view.frame()["gated"] == gated
        with pytest.raises(RtamtError, match="notes were heard"):
            ask(controller, "learn")
    assert controller.worker.engine.options.gate_db == -44


def test_learning_the_touch_puts_soft_playing_at_40_and_loud_at_100(controller):
    soft, loud = (render([(*row[:3], velocity) for row in TUNE]) for velocity in (50, 80))
    for audio in (soft, soft):
        loud_from_s = controller.worker.engine.time_s
        with pytest.raises(RtamtError, match="too few"):
            ask(controller, "learn_touch", soft_from_s=0, loud_from_s=loud_from_s)
        play(controller, np.pad(audio, (0, 2400)))
    with pytest.raises(RtamtError, match="not much louder"):
        ask(controller, "learn_touch", soft_from_s=0, loud_from_s=loud_from_s)
    loud_from_s = controller.worker.engine.time_s
    play(controller, np.pad(loud, (0, 2400)))
    ask(controller, "learn_touch", soft_from_s=0, loud_from_s=loud_from_s)
    play(controller, np.r_[loud, soft, np.zeros(2400)])
    assert notes_of(controller.worker.router.output.port.sent)["velocity"][-16:].tolist() == [100] * 8 + [40] * 8


def test_the_pedal_is_shown_and_kept(controller):
    controller.handle({"do": "set", "settings": {"pedal": True}})
    play(controller, held_chord(0.6, pedal=[(0.3, 9)]))
    assert controller.view.frame()["pedal"]
    np.testing.assert_allclose(read_midi(controller.takes.keep()).pedal_s, [[0.6, 0.9]], atol=0.001)
    controller.handle({"do": "set", "settings": {"pedal": False}})
    play(controller, np.zeros(2400))
    assert not controller.view.frame()["pedal"]
