"""The engine's clock and options, on a scripted network."""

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


def test_the_pedal_is_sent_unless_it_is_turned_off():
    audio = render([(0.2, 1, 60, 90)], pedal=[(0.3, 0.7)])
    messages = transcribe(audio, pedal=True)
    np.testing.assert_allclose(from_messages((each.time, each) for each in messages).pedal_s, [[0.3, 0.7]])
    assert transcribe(audio, pedal=False) == [each for each in messages if not each.is_cc()]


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
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(rtamt.RtamtError):
        rtamt.StreamingTranscriber(**{"sample_rate": 16000, **options})


@pytest.mark.parametrize("samples", [np.zeros((10, 2)), np.zeros(10, np.int16)])
def test_stereo_and_integer_samples_are_refused(samples):
    with pytest.raises(rtamt.RtamtError, match="mono floats"):
        rtamt.StreamingTranscriber(16000).process(samples)
