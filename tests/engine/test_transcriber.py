"""The engine's clock and options, on a scripted network."""

import json

import numpy as np
import pytest

import rtamt
from rtamt.midi.reader import from_messages
from rtamt.options import RESPONSES
from tests.helpers import assert_every_note_ends, assert_notes, notes_of
from tests.scripted import CHORD, DELAY_S, TUNE, held_chord, render

pytestmark = pytest.mark.usefixtures("scripted")


def transcribe(audio, **options):
    engine = rtamt.StreamingTranscriber(16000, **options)
    messages = engine.process(audio) + engine.flush()
    assert_every_note_ends(messages)
    return messages


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000, 192000])
@pytest.mark.parametrize("block", [1, 32, 64, 256, 441, 1024, 4096])
def test_a_note_leaves_with_the_block_that_completes_its_delay_and_is_dated_back(response, rate, block):
    engine = rtamt.StreamingTranscriber(rate, response=response)
    hop = engine.hop_samples
    audio = render([(3 * hop / rate, 1, 40, 77)], 0.1 + block / rate, rate=rate)
    due = {"fast": 4 * hop + round(rate / 200), "balanced": 5 * hop, "accurate": 3 * hop + -(-0.05 * rate // hop) * hop}
    ((fed, message),) = [
        (at + block, out) for at in range(0, len(audio), block) for out in engine.process(audio[at:][:block])
    ]
    assert fed == -(-due[response] // block) * block
    assert (due[response] - 3 * hop) / rate == pytest.approx(DELAY_S[response], abs=0.01 * (rate % 100 > 0) + 1e-4)
    assert (message.note, message.velocity, message.time) == (40, 77, pytest.approx(3 * hop / rate, abs=1 / rate))


def test_half_hops_are_asked_for_only_while_an_onset_is_pending():
    engine, wanted = rtamt.StreamingTranscriber(16000, response="fast"), {}
    for hop in render(TUNE).reshape(-1, 160):
        engine.process(hop)
        wanted[engine.time_s] = engine.samples_wanted
    assert [at for at in wanted if wanted[at] != 160] == pytest.approx([onset_s + 0.01 for onset_s, *_ in TUNE])


def test_range_transposition_and_channel():
    messages = transcribe(render(TUNE), note_range=(60, 72), transpose=-3, midi_channel=16)
    assert_notes(
        notes_of(messages), [(on, off, pitch - 3, touch) for on, off, pitch, touch in TUNE if 60 <= pitch <= 72]
    )
    assert {message.channel for message in messages} == {15}
    assert {each.note for each in transcribe(render([(0.2, 0.6, 79, 90), (0.8, 1.2, 84, 90)]), transpose=48)} == {127}


def test_the_pedal_is_sent_only_if_it_is_turned_on():
    audio = render([(0.2, 1, 60, 90)], pedal=[(0.3, 0.7)])
    messages = transcribe(audio, pedal=True)
    np.testing.assert_allclose(from_messages((each.time, each) for each in messages).pedal_s, [[0.3, 0.7]])
    assert transcribe(audio) == [each for each in messages if not each.is_cc()]


def test_flush_ends_what_sounds_and_skip_moves_the_clock():
    engine = rtamt.StreamingTranscriber(16000)
    engine.skip(160000)
    assert_notes(notes_of(engine.process(held_chord(0.5)) + engine.flush()), [(10.2, 10.5, n, 90) for n in CHORD])
    assert engine.flush() == []


@pytest.mark.parametrize(
    "options",
    [
        {"sample_rate": 100},
        {"model": "absent"},
        {"sensitivity": float("nan")},
        {"tuning_hz": 44},
        {"note_range": (70, 60)},
        {"transpose": 0.5},
        {"midi_channel": 0},
        {"velocity_curve": 2},
        {"gain_db": 99},
        {"gate_db": 1},
        {"response": "slow"},
        {"pedal": "no"},
        {"note_range": "C2-C6"},
        {"note_range": 60},
        {"gate_db": None},
        {"sample_rate": "48000"},
        {"model": None},
        {"response": ["fast"]},
        {"touch_db": (-30, -29)},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(rtamt.RtamtError):
        rtamt.StreamingTranscriber(**{"sample_rate": 16000, **options})


@pytest.mark.parametrize(
    "call",
    [
        *(
            lambda engine, bad=bad: engine.process(bad)
            for bad in (np.zeros((2, 2, 2)), [1, 2], "ab", [[0.1], []], None)
        ),
        *(lambda engine, bad=bad: engine.skip(bad) for bad in (float("nan"), -1, None)),
        lambda engine: engine.configure(tuning=442),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(rtamt.RtamtError):
        call(rtamt.StreamingTranscriber(16000))


def test_whole_numbers_may_be_floats():
    options = rtamt.StreamingTranscriber(16000, transpose=2.0, midi_channel=3.0, note_range=[30.0, 90]).options
    assert json.dumps([options.transpose, options.midi_channel, options.note_range]) == "[2, 3, [30, 90]]"


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x[:, None],
        lambda x: np.c_[0 * x, x],
        lambda x: np.c_[x, -x],
        lambda x: np.round(2**15 * np.c_[0 * x, x]).astype(np.int16),
        lambda x: (2**31 * x).astype(np.int32),
        lambda x: 32768 * x,
        list,
    ],
)
def test_samples_are_taken_as_sounddevice_delivers_them(form):
    engine, samples = rtamt.StreamingTranscriber(16000), form(render(TUNE))
    messages = [message for at in range(0, len(samples), 256) for message in engine.process(samples[at : at + 256])]
    assert_notes(notes_of(messages), TUNE)


def test_the_newest_frames_probabilities_are_by_key():
    engine = rtamt.StreamingTranscriber(16000, transpose=5)
    assert not np.any(engine.probabilities)
    engine.process(render([(0.1, 1, 60, 90), (0.45, 1, 64, 90)], 0.5))
    onset, sounding = (21 + np.flatnonzero(each > 0.5) for each in engine.probabilities)
    assert (onset.tolist(), sounding.tolist()) == ([64], [60, 64])


def test_a_fixed_touch_puts_the_soft_and_the_loud_strike_at_40_and_100():
    audio = render([(0.2, 0.4, 60, 30), (0.6, 0.8, 60, 55), (1, 1.2, 60, 80)])
    (engine := rtamt.StreamingTranscriber(16000)).process(audio)
    (_, soft_db), _, (time_s, loud_db) = engine.strike_levels_db
    assert time_s == pytest.approx(1)
    assert notes_of(transcribe(audio, touch_db=(soft_db, loud_db)))["velocity"].tolist() == [40, 70, 100]


def test_it_tells_when_the_gate_held_a_note_back():
    engine = rtamt.StreamingTranscriber(16000, gate_db=-10)
    assert engine.gated_s == -np.inf
    assert engine.process(held_chord(0.6)) == []
    assert 0.2 < engine.gated_s < 0.5
