"""The engine on real networks: what must hold whatever their weights are."""

import jax
import numpy as np
import pytest

import rtamt
from bench.accuracy.streaming import stream
from rtamt.engine.frames import NetworkFrames
from rtamt.live.latency.clip import demo_notes
from rtamt.metrics import live_score
from rtamt.midi.reader import from_messages
from rtamt.models.weights import load_model
from tests.helpers import assert_every_note_ends, demo_audio


@pytest.fixture(params=["lstm", "cnn"], scope="module")
def model(request):
    return load_model(request.param)


@pytest.mark.parametrize(("seed", "response"), list(enumerate(["balanced", "fast"] * 2)))
def test_any_split_into_blocks_gives_the_same_messages(model, seed, response):
    audio = demo_audio(44100)[: 3 * 44100]
    rng = np.random.default_rng(seed)
    cuts = np.sort(np.r_[rng.integers(0, len(audio), rng.integers(5, 900)), 0, 1, 1, 2])
    engine = rtamt.StreamingTranscriber(44100, model, response=response, pedal=True)
    messages = [message for block in np.split(audio, cuts) for message in engine.process(block)] + engine.flush()
    assert len(messages) > 20
    whole = rtamt.StreamingTranscriber(44100, model, response=response, pedal=True)
    assert messages == whole.process(audio) + whole.flush()


@pytest.mark.parametrize("cut_s", [0.42, 1.0, 2.345])
def test_what_has_come_out_never_depends_on_later_audio(model, cut_s):
    audio = demo_audio()[: 3 * 16000]
    other = audio.copy()
    other[round(cut_s * 16000) :] = demo_audio()[16000:][round(cut_s * 16000) : len(audio)]
    first, second = (stream(rtamt.StreamingTranscriber(16000, model), each) for each in (audio, other))
    assert first != second
    assert [out for out in first if out[0] <= cut_s] == [out for out in second if out[0] <= cut_s]
    assert all(message.time <= out_s for out_s, message in first)


@pytest.mark.parametrize(
    "damage",
    [
        np.full(8000, np.nan),
        np.tile([np.inf, -np.inf, 1e30, 0.5], 2000),
        np.ones(16000),
        np.sign(np.random.default_rng(0).normal(size=16000)),
        np.zeros(15 * 16000),
    ],
    ids=["nan", "infinite", "dc", "clipped", "silence"],
)
def test_bad_audio_leaves_the_state_healthy(model, damage):
    engine = rtamt.StreamingTranscriber(16000, model)
    before = engine.process(damage) + engine.process(np.zeros(8000))
    start_s = engine.time_s
    after = stream(engine, demo_audio())
    assert_every_note_ends(before + [message for _, message in after])
    assert start_s == (len(damage) + 8000) / 16000
    assert live_score(demo_notes(), from_messages(after).notes).f1 > 0.93


def test_a_half_hop_leaves_the_later_hops_as_they_were(model):
    plain, probed = NetworkFrames(model, 16000, 440), NetworkFrames(model, 16000, 440)
    for hop in demo_audio()[4800:9600].reshape(-1, 160):
        probed.half_hop(hop[:80])
        np.testing.assert_array_equal(probed.hop(hop), plain.hop(hop))


def test_no_change_compiles_or_replays_audio_on_the_thread_that_processes(monkeypatch, caplog):
    other, audio, steps = load_model("cnn"), demo_audio(), []
    rtamt.StreamingTranscriber(16000, other)
    engine, hop = rtamt.StreamingTranscriber(16000), NetworkFrames.hop
    engine.process(audio[:6400])
    monkeypatch.setattr(NetworkFrames, "hop", lambda *arguments: steps.append(1) or hop(*arguments))
    with jax.log_compiles():
        engine.configure(other, response="fast")
        steps.clear()
        engine.process(audio[6400:16000])
    assert (engine.model.architecture, len(steps), caplog.messages) == ("cnn", 60, [])
