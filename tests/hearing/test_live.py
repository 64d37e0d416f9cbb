"""What the shipped live models must hear, at the figures that a player would want.

No figure here is ever loosened to fit new weights. What they miss is listed in ``conftest.py``.
"""

from dataclasses import replace

import numpy as np
import pytest

import rtamt
from bench.accuracy.delays import delays_ms
from bench.accuracy.streaming import stream
from rtamt.live.latency.clip import demo_notes
from rtamt.metrics import file_score, live_score, match_live, match_onsets
from rtamt.midi.reader import from_messages
from rtamt.models.weights import load_model
from rtamt.notes import note_array
from rtamt.options import RESPONSES
from tests.helpers import assert_every_note_ends, demo_audio, notes_of, pedal_moves, pedalled, piano
from train.render import acoustics

EVERY_KEY = [(0.3 + 0.6 * n, 0.7 + 0.6 * n, 21 + 37 * n % 88, 90) for n in range(88)]
BLOCK_CHORDS = [
    (0.3 + 2 * n, 2.1 + 2 * n, root + step, 80)
    for n, root in enumerate((36, 41, 43, 38))
    for step in (0, 12, 24, 28, 31, 36)
]


@pytest.fixture(params=["lstm", "cnn"], scope="module")
def model(request):
    return load_model(request.param)


def transcribe(model, audio, rate=16000, **options):
    engine = rtamt.StreamingTranscriber(rate, model, **options)
    messages = engine.process(audio) + engine.flush()
    assert_every_note_ends(messages)
    return messages


def live_notes(model, audio, rate=16000, **options):
    return from_messages(stream(rtamt.StreamingTranscriber(rate, model, **options), audio)).notes


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 96000])
def test_hears_the_demo_clip_promptly_at_any_rate(model, rate):
    score = live_score(demo_notes(), live_notes(model, demo_audio(rate), rate))
    assert score.f1 > 0.93
    assert score.delay_median_ms < 35
    assert score.frame_f1 > 0.7


def test_note_ons_are_dated_back_to_their_strikes(model):
    truth, found = demo_notes(), notes_of(transcribe(model, demo_audio()))
    pairs = match_live(truth, found)
    assert len(pairs) >= 35
    assert np.median(np.abs(found["onset_s"][pairs[:, 1]] - truth["onset_s"][pairs[:, 0]])) < 0.01


def test_all_88_keys(model):
    found = live_notes(model, piano(EVERY_KEY))
    heard = set(found["pitch"][match_live(note_array(EVERY_KEY), found)[:, 1]])
    assert len(heard) >= 86
    assert min(heard) <= 22
    assert max(heard) >= 107


def test_lone_notes_bring_hardly_a_ghost(model):
    assert len(live_notes(model, piano(EVERY_KEY))) <= 92


@pytest.mark.parametrize("chord", [(60, 64, 67), (48, 64, 67), (55, 64, 72)], ids=["close", "low root", "open"])
def test_a_triad_gives_its_three_notes_and_no_ghost(model, chord):
    played = [(at, at + 0.8, pitch, 90) for at in np.arange(0.2, 4, 0.8) for pitch in chord]
    assert sorted(live_notes(model, piano(played))["pitch"]) == sorted(chord * 5)


def test_chords_with_doubled_roots_come_out_whole(model):
    assert len(match_onsets(note_array(BLOCK_CHORDS), notes_of(transcribe(model, piano(BLOCK_CHORDS))))) == 24


def test_held_chords_last_and_press_no_pedal(model):
    messages = transcribe(model, piano(BLOCK_CHORDS), pedal=True)
    notes = notes_of(messages)
    held = notes[match_onsets(note_array(BLOCK_CHORDS), notes)[:, 1]]
    assert (held["offset_s"] - held["onset_s"]).min() > 0.75
    assert pedal_moves(messages) == []


def test_a_metronome_beside_a_tune_plays_no_notes(model):
    tune = [(0.3 + n, 1.2 + n, pitch, 75) for n, pitch in enumerate((60, 62, 64, 65, 67, 65, 64, 62))]
    audio = piano(tune)
    time_s = (np.arange(len(audio)) / 16000 - 0.3) % 0.5
    beeps = 0.15 * np.sin(2 * np.pi * 1760 * time_s) * np.exp(-time_s / 0.02) * (time_s < 0.06)
    assert live_notes(model, audio + beeps)["pitch"].tolist() == [pitch for *_, pitch, _ in tune]


@pytest.mark.parametrize("pitch", [43, 52, 60, 72, 84])
def test_a_first_note_out_of_exact_silence_is_heard(model, pitch):
    audio = np.pad(piano([(0, 1, pitch, 90)]), (8000, 0))
    assert pitch in notes_of(transcribe(model, audio))["pitch"]


@pytest.mark.parametrize("gap_s", [0.13, 0.4])
def test_a_key_struck_again_while_it_rings_is_a_new_note(model, gap_s):
    played = [(0.3 + n * gap_s, 0.3 + (n + 1) * gap_s, 62, 85) for n in range(8)]
    assert list(notes_of(transcribe(model, piano(played)))["pitch"]) == [62] * 8


def test_notes_end_when_their_keys_come_up(model):
    found = notes_of(transcribe(model, piano([(0.3, 0.6, 60, 85), (1.2, 3.7, 52, 85), (1.2, 2.0, 71, 85)])))
    ends_s = dict(zip(found["pitch"], found["offset_s"], strict=True))
    assert ends_s == pytest.approx({60: 0.6, 52: 3.7, 71: 2}, abs=0.25)  # 71 lies on a partial of 52


def test_velocity_follows_the_touch_and_not_the_input_gain(model):
    touches = np.random.default_rng(0).integers(40, 120, 20)
    played = note_array((0.3 + 0.4 * n, 0.6 + 0.4 * n, 55 + 5 * n % 17, touch) for n, touch in enumerate(touches))
    loud, quiet = (live_notes(model, gain * piano(played.tolist())) for gain in (1, 0.1))
    assert live_score(played[4:], loud).velocity_correlation > 0.8  # the first notes only teach it the gain
    assert abs(loud["velocity"].mean() - quiet["velocity"].mean()) < 10


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + 0.4,
        lambda x: x / 50,
        lambda x: x * 2.0**15,
        lambda x: x * 2.0**31,
        lambda x: np.clip(4 * x, -1, 1),
        lambda x: np.where(x[::-1] > 0.3, np.nan, x),
    ],
    ids=["dc", "quiet", "16-bit scale", "32-bit scale", "clipped", "some nan"],
)
def test_a_poor_input_is_still_heard(model, spoil):
    assert live_score(demo_notes(), live_notes(model, spoil(demo_audio()))).f1 > 0.9


@pytest.mark.parametrize("noise", [acoustics.hiss, acoustics.hum, lambda _, samples: np.zeros(samples)])
def test_silence_hiss_and_hum_give_no_notes(model, noise):
    rng = np.random.default_rng(7)
    for level in (1e-4, 1e-3, 1e-2, 1e-1):
        assert transcribe(model, level * noise(rng, 4 * 16000)) == []


def test_tuning_names_the_keys_of_a_baroque_piano(model):
    flat = piano([(0.2, 0.8, 68, 90)])
    assert [notes_of(transcribe(model, flat, tuning_hz=hz))["pitch"].tolist() for hz in (440, 415.3)] == [[68], [69]]


def test_higher_sensitivity_fires_sooner(model):
    dull, keen = (live_score(demo_notes(), live_notes(model, demo_audio(), sensitivity=value)) for value in (0, 1))
    assert keen.delay_median_ms < dull.delay_median_ms


def test_each_response_waits_longer_than_the_last_and_hears_the_clip(model):
    heard = [live_notes(model, demo_audio(), response=name) for name in RESPONSES]
    fast, balanced, accurate = (delays_ms(demo_notes(), notes)[1].mean() for notes in heard)
    assert fast < balanced < accurate < 60
    assert min(live_score(demo_notes(), notes).f1 for notes in heard) > 0.85


def test_a_ringing_arpeggio_presses_the_pedal_and_the_same_notes_played_short_do_not(model):
    engine = rtamt.StreamingTranscriber(16000, model, pedal=True)
    messages = engine.process(pedalled(16000))
    assert pedal_moves(messages)[-1] == (0, 127)
    messages += engine.flush()
    assert_every_note_ends(messages)
    assert not pedal_moves(rtamt.StreamingTranscriber(16000, model, pedal=True).process(pedalled(16000, held_s=0.1)))
    without = rtamt.StreamingTranscriber(16000, model, pedal=False)
    assert without.process(pedalled(16000)) + without.flush() == [each for each in messages if not each.is_cc()]


def test_the_pedal_comes_up_when_the_sound_stops(model):
    ringing = piano([(0.2 + 0.15 * n, 2.2, 41 + 4 * n, 80) for n in range(12)])
    messages = rtamt.StreamingTranscriber(16000, model, pedal=True).process(ringing)
    assert_every_note_ends(messages)
    assert [each.time for each in messages if each.is_cc(64)][-1] == pytest.approx(2.3, abs=0.15)


def test_half_hops_send_notes_sooner(model):
    sooner = delays_ms(demo_notes(), live_notes(model, demo_audio(), response="fast"))[1]
    model = replace(model, decoder=replace(model.decoder, half_hops=()))
    assert 0.5 < delays_ms(demo_notes(), live_notes(model, demo_audio(), response="fast"))[1].mean() - sooner.mean() < 5


def test_changing_the_model_again_and_again_loses_no_notes():
    models = [load_model("lstm"), load_model("cnn")]
    engine, messages = rtamt.StreamingTranscriber(16000), []
    for index, block in enumerate(np.array_split(demo_audio(), 23)):
        engine.configure(models[index % 2])
        messages += engine.process(block)
    assert file_score(demo_notes(), notes_of(messages + engine.flush())).onset_f1 > 0.93


@pytest.mark.parametrize("pitch", [48, 60, 76])
def test_with_a_fixed_touch_the_same_strike_gets_the_same_velocity_at_any_point_of_a_run(model, pitch):
    """It comes after soft and after loud playing, and at another place within the hop each time."""
    strike, parts = piano([(0.3, 0.6, pitch, 80)]), []
    for turn, gain in enumerate((0, 0.1, 3, 0.1, 3)):
        parts += [gain * np.pad(demo_audio()[-32000:], (0, 8000 + 33 * turn)), strike / 2]
    notes = notes_of(transcribe(model, np.concatenate(parts), touch_db=(-45, -20)))
    struck_s = np.cumsum([len(part) for part in parts])[::2] / 16000 + 0.3
    same = notes[(notes["pitch"] == pitch) & (np.abs(notes["onset_s"] - struck_s[:, None]) < 0.05).any(axis=0)]
    assert len(same) == 5
    assert np.ptp(same["velocity"]) <= 4, same["velocity"]
