"""Changing the engine's options and model in mid-stream."""

from dataclasses import replace

import numpy as np
import pytest

from rtamt import RtamtError, StreamingTranscriber
from rtamt.frontend.cqt import CqtSettings
from rtamt.models.weights import load_model
from rtamt.options import RESPONSES
from tests.helpers import assert_every_note_ends, demo_audio, pedal_moves
from tests.scripted import CHORD, TUNE, held_chord, render


@pytest.fixture(scope="module")
def models():
    return [load_model("lstm"), load_model("cnn")]


@pytest.mark.parametrize("seed", range(4))
def test_no_change_at_any_moment_leaves_a_note_stuck_or_out_of_order(models, seed):
    rng = np.random.default_rng(seed)
    engine, messages = StreamingTranscriber(16000), []
    for block in np.array_split(demo_audio(), 90):
        choices = {
            "model": models[rng.integers(2)],
            "sensitivity": rng.random(),
            "tuning_hz": rng.uniform(415, 460),
            "note_range": (int(rng.integers(21, 66)), int(rng.integers(66, 109))),
            "transpose": int(rng.integers(-4, 5)),
            "midi_channel": int(rng.integers(1, 3)),
            "velocity_curve": rng.uniform(-1, 1),
            "gain_db": rng.uniform(-6, 6),
            "gate_db": rng.uniform(-90, -20),
            "pedal": bool(rng.integers(4)),
            "response": rng.choice(list(RESPONSES)),
        }
        engine.configure(**{name: value for name, value in choices.items() if rng.random() < 0.3})
        messages += engine.process(block)
    messages += engine.flush()
    assert len(messages) > 30
    assert_every_note_ends(messages)
    assert_every_note_ends(sorted(messages, key=lambda message: message.time))


def test_only_the_notes_that_a_change_moves_are_ended(scripted):
    engine, audio = (
        StreamingTranscriber(16000),
        render([(at, at + 0.7, pitch, 90) for at in (0.2, 1) for pitch in CHORD]),
    )
    engine.process(audio[:8000])
    engine.configure(note_range=(61, 108), sensitivity=0.6)
    assert [(out.type, out.note) for out in engine.process(audio[8000:8160])] == [("note_off", CHORD[0])]
    engine.configure(transpose=2)
    later = engine.process(audio[8160:20000])
    assert [(out.type, out.note) for out in later[:2]] == [("note_off", 64), ("note_off", 67)]
    assert {out.note for out in later[2:]} == {66, 69}


def test_the_gate_keeps_out_what_is_under_it_after_the_gain(scripted):
    audio = np.r_[render([(0.2, 0.5, 60, 90)]) / 5, 6 * render([(0.2, 0.5, 64, 90)])] + 0.2  # -41 and -11 dBFS

    def heard(**options):
        engine = StreamingTranscriber(16000, pedal=False, **options)
        engine.process(np.full(16000, 0.2))
        return [out.note for out in engine.process(audio) if out.velocity]

    assert [heard(), heard(gate_db=-30), heard(gate_db=-30, gain_db=20)] == [[60, 64], [64], [60, 64]]


def test_the_velocity_curve_lifts_or_lowers_every_note(scripted):
    engines = (StreamingTranscriber(16000, velocity_curve=curve, pedal=False) for curve in (-1, 0, 1))
    hard, plain, soft = (np.array([out.velocity for out in engine.process(render(TUNE))]) for engine in engines)
    np.testing.assert_array_equal([hard < plain, plain < soft, hard > 0], [plain > 0] * 3)


@pytest.mark.parametrize("change", [{"pedal": False}, {"midi_channel": 3}])
def test_a_change_of_setting_lifts_the_pedal_on_the_old_channel(scripted, change):
    engine = StreamingTranscriber(16000, pedal=True)
    assert pedal_moves(engine.process(held_chord(0.5, pedal=[(0.3, 9)]))) == [(0, 127)]
    engine.configure(**change)
    assert pedal_moves(engine.process([]) + engine.flush()) == [(0, 0)]


def test_a_refused_change_changes_nothing(models):
    engine = StreamingTranscriber(16000)
    before = engine.options, engine.model
    with pytest.raises(RtamtError, match="front end"):
        engine.configure(replace(models[1], front_end=CqtSettings(hop_s=0.02)), transpose=3)
    with pytest.raises(RtamtError, match="transposition"):
        engine.configure(models[1], transpose=99)
    engine.process([])
    assert engine.options == before[0]
    assert engine.model is before[1]
