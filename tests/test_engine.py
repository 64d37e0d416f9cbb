"""The streaming engine, with the shipped weights of both live models."""

import numpy as np
import pytest

import rtamt
from bench.delays import delays_ms
from bench.streaming import stream
from rtamt import network
from rtamt.cqt import design_bank
from rtamt.decoder import NoteDecoder
from rtamt.engine import SETTLING_HOPS
from rtamt.metrics import live_score, match_live
from rtamt.notes import from_messages, note_array
from rtamt.options import RESPONSES
from rtamt.weights import load_model
from tests.helpers import CHORD, assert_every_note_ends, demo_audio, held_chord, notes_of, piano
from train import acoustics
from train.demo_clip import demo_notes
from train.objective import predict


def transcribe(audio, rate=16000, **options):
    engine = rtamt.StreamingTranscriber(sample_rate=rate, **{"pedal": False} | options)
    messages = engine.process(audio) + engine.flush()
    assert_every_note_ends(messages)
    return messages


def live_notes(audio, rate=16000, **options):
    return from_messages(stream(rtamt.StreamingTranscriber(rate, **options), audio)).notes


@pytest.fixture(params=["lstm", "cnn"], autouse=True)
def model(request, monkeypatch):
    """Every test here runs on each live model."""
    weights = load_model(request.param)
    monkeypatch.setattr("rtamt.engine.load_model", lambda name: weights if name == "lstm" else load_model(name))
    return weights


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 96000])
def test_hears_the_demo_clip_promptly_at_any_rate(rate):
    score = live_score(demo_notes(), live_notes(demo_audio(rate), rate))
    assert score.f1 > (0.93 if rate > 8000 else 0.75)
    assert score.delay_median_ms < 35
    assert score.frame_f1 > 0.7


def test_note_ons_are_dated_back_to_their_strikes():
    truth, found = demo_notes(), notes_of(transcribe(demo_audio()))
    pairs = match_live(truth, found)
    assert len(pairs) >= 35
    assert np.median(np.abs(found["onset_s"][pairs[:, 1]] - truth["onset_s"][pairs[:, 0]])) < 0.01


@pytest.mark.parametrize(("seed", "response"), list(enumerate(["balanced", "fast"] * 2)))
def test_any_split_into_blocks_gives_the_same_messages(seed, response):
    audio = demo_audio(44100)[: 3 * 44100]
    rng = np.random.default_rng(seed)
    cuts = np.sort(np.r_[rng.integers(0, len(audio), rng.integers(5, 900)), 0, 1, 1, 2])
    engine = rtamt.StreamingTranscriber(44100, response=response)
    messages = [message for block in np.split(audio, cuts) for message in engine.process(block)] + engine.flush()
    assert len(messages) > 20
    assert messages == transcribe(audio, 44100, pedal=True, response=response)


@pytest.mark.parametrize("cut_s", [0.42, 1.0, 2.345])
def test_what_has_come_out_never_depends_on_later_audio(cut_s):
    audio = demo_audio()[: 3 * 16000]
    other = audio.copy()
    other[round(cut_s * 16000) :] = held_chord(16000, 4)[round(cut_s * 16000) : len(audio)]
    first, second = (stream(rtamt.StreamingTranscriber(16000), each) for each in (audio, other))
    assert first != second
    assert [out for out in first if out[0] <= cut_s] == [out for out in second if out[0] <= cut_s]
    assert all(message.time <= out_s for out_s, message in first)


def test_training_and_streaming_compute_the_same_function(model, monkeypatch):
    streamed = []
    monkeypatch.setattr(NoteDecoder, "step", lambda _, beliefs, *_rest: streamed.append(beliefs) or [])
    monkeypatch.setattr("train.objective.WARM_UP_FRAMES", 0)
    clips = demo_audio()[: 2 * 32000].reshape(2, -1)
    rtamt.StreamingTranscriber(16000).process(clips[1])
    hops = np.pad(clips, ((0, 0), (160 * SETTLING_HOPS, 0))).reshape(2, -1, 160).transpose(1, 0, 2)
    trained = predict(model.network, model.params, design_bank(model.front_end, 16000), hops, network.all_keys(2))
    assert len(streamed) == 200
    np.testing.assert_allclose(np.stack(trained, axis=1)[SETTLING_HOPS:, :, 1], streamed, atol=0.02)


def test_all_88_keys():
    played = [(0.3 + 0.6 * n, 0.7 + 0.6 * n, 21 + 37 * n % 88, 90) for n in range(88)]
    found = live_notes(piano(played))
    heard = set(found["pitch"][match_live(note_array(played), found)[:, 1]])
    assert len(heard) >= 86
    assert min(heard) <= 22
    assert max(heard) >= 107
    assert len(found) <= 120  # lone notes at the two ends of the keyboard bring a ghost now and then


@pytest.mark.parametrize("pitch", [43, 52, 60, 72, 84])
def test_a_first_note_out_of_exact_silence_is_heard(pitch):
    audio = np.pad(piano([(0, 1, pitch, 90)]), (8000, 0))
    assert pitch in notes_of(transcribe(audio))["pitch"]


@pytest.mark.parametrize("gap_s", [0.13, 0.4])
def test_a_key_struck_again_while_it_rings_is_a_new_note(gap_s):
    played = [(0.3 + n * gap_s, 0.3 + (n + 1) * gap_s, 62, 85) for n in range(8)]
    assert list(notes_of(transcribe(piano(played)))["pitch"]) == [62] * 8


def test_notes_end_when_their_keys_come_up(model):
    found = notes_of(transcribe(piano([(0.3, 0.6, 60, 85), (1.2, 3.7, 52, 85), (1.2, 2.0, 71, 85)])))
    ends_s = dict(zip(found["pitch"], found["offset_s"], strict=True))
    # 71 lies on a partial of 52, and with no memory the cnn is slow to tell that only that partial is left.
    assert ends_s.pop(71) == pytest.approx(2, abs=0.6 if model.architecture == "cnn" else 0.25)
    assert ends_s == pytest.approx({60: 0.6, 52: 3.7}, abs=0.25)


def test_velocity_follows_the_touch_and_not_the_input_gain():
    touches = np.random.default_rng(0).integers(40, 120, 20)
    played = note_array((0.3 + 0.4 * n, 0.6 + 0.4 * n, 55 + 5 * n % 17, touch) for n, touch in enumerate(touches))
    loud, quiet = (live_notes(gain * piano(played.tolist())) for gain in (1, 0.1))
    assert live_score(played[4:], loud).velocity_correlation > 0.7  # the first notes only teach it the gain
    assert abs(loud["velocity"].mean() - quiet["velocity"].mean()) < 10


@pytest.mark.parametrize(
    "damage",
    [
        np.full(8000, np.nan),
        np.tile([np.inf, -np.inf, 1e30, 0.5], 2000),
        np.ones(16000),
        np.sign(np.random.default_rng(0).normal(size=16000)),
        np.zeros(40 * 16000),
    ],
    ids=["nan", "infinite", "dc", "clipped", "silence"],
)
def test_bad_audio_leaves_the_state_healthy(damage):
    engine = rtamt.StreamingTranscriber(16000)
    before = engine.process(damage) + engine.process(np.zeros(8000))
    start_s = engine.time_s
    after = stream(engine, demo_audio())
    assert_every_note_ends(before + [message for _, message in after])
    assert start_s == (len(damage) + 8000) / 16000
    assert live_score(demo_notes(), from_messages(after).notes).f1 > 0.93


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + 0.4,
        lambda x: x / 50,
        lambda x: np.clip(4 * x, -1, 1),
        lambda x: np.where(x[::-1] > 0.3, np.nan, x),
    ],
    ids=["dc", "quiet", "clipped", "some nan"],
)
def test_a_poor_input_is_still_heard(spoil):
    assert live_score(demo_notes(), live_notes(spoil(demo_audio()))).f1 > 0.9


@pytest.mark.parametrize("noise", [acoustics.hiss, acoustics.hum, lambda _, samples: np.zeros(samples)])
def test_silence_hiss_and_hum_give_no_notes(noise):
    rng = np.random.default_rng(7)
    for level in (1e-4, 1e-3, 1e-2, 1e-1):
        assert transcribe(level * noise(rng, 4 * 16000)) == []


def test_range_transposition_and_channel():
    audio = demo_audio()
    plain = transcribe(audio)
    expected = [each.copy(note=each.note - 3, channel=15) for each in plain if 60 <= each.note <= 72]
    assert 0 < len(expected) < len(plain)
    assert transcribe(audio, note_range=(60, 72), transpose=-3, midi_channel=16) == expected
    assert {each.note for each in transcribe(piano([(0.2, 0.6, 79, 90), (0.8, 1.2, 84, 90)]), transpose=48)} == {127}


def test_tuning_names_the_keys_of_a_baroque_piano():
    flat = piano([(0.2, 0.8, 68, 90)])
    assert [notes_of(transcribe(flat, tuning_hz=hz))["pitch"].tolist() for hz in (440, 415.3)] == [[68], [69]]


def test_higher_sensitivity_fires_sooner():
    dull, keen = (live_score(demo_notes(), live_notes(demo_audio(), sensitivity=value)) for value in (0, 1))
    assert keen.delay_median_ms < dull.delay_median_ms


def test_each_response_waits_longer_than_the_last_and_hears_the_clip():
    heard = [live_notes(demo_audio(), response=name) for name in RESPONSES]
    fast, balanced, accurate = (delays_ms(demo_notes(), notes)[1].mean() for notes in heard)
    assert fast < balanced < accurate < 60
    assert min(live_score(demo_notes(), notes).f1 for notes in heard) > 0.85


def test_a_glance_sends_notes_half_a_hop_sooner_and_only_follows_a_strike(monkeypatch):
    audio = np.r_[demo_audio(), np.zeros(16000)]
    engine, wanted = rtamt.StreamingTranscriber(16000, response="fast"), []
    for hop in audio[: len(audio) // 160 * 160].reshape(-1, 160):
        engine.process(hop)
        wanted.append(engine.samples_wanted)
    assert set(wanted[-50:]) == {160}
    assert 0 < wanted.count(80) < 0.6 * len(wanted)

    glancing = delays_ms(demo_notes(), live_notes(audio, response="fast"))[1]
    monkeypatch.setitem(RESPONSES, "fast", RESPONSES["fast"]._replace(glances=False))
    assert 0.5 < delays_ms(demo_notes(), live_notes(audio, response="fast"))[1].mean() - glancing.mean() < 5


def test_flush_ends_what_sounds_and_skip_moves_the_clock():
    engine = rtamt.StreamingTranscriber(16000, pedal=False)
    engine.skip(160000)
    started = engine.process(held_chord(16000, 2)[:8000])
    assert [message.time for message in started] == pytest.approx([10.2] * 3, abs=0.03)
    assert sorted((each.type, each.note, each.time) for each in engine.flush()) == [
        ("note_off", n, 10.5) for n in CHORD
    ]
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
