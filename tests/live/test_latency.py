"""``rtamt latency``. These check what it counts and concludes, and never how fast anything is."""

import json
import time
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from bench.rigs.jack_server import DEVICE, jack_rig
from rtamt import RtamtError, StreamingTranscriber
from rtamt.cli import latency_run
from rtamt.live.latency import clip, paced
from rtamt.live.latency.loopback import Trial, smallest_safe, trial
from rtamt.live.latency.round_trip import round_trip_s
from rtamt.live.latency.stopwatch import NoteTimes
from rtamt.notes import note_array
from tests.helpers import assert_one_line, run
from tests.live.rig import Filled
from tests.scripted import DELAY_S, TUNE, render

RATE = 16000


@pytest.fixture(scope="module")
def piano():
    return clip.played(RATE)[0]


@pytest.mark.parametrize("seed", range(6))
def test_the_round_trip_is_found_through_a_small_speaker_a_room_and_noise_as_loud_as_the_piano(piano, seed):
    rng = np.random.default_rng(seed)
    delay = rng.integers(0, RATE * 0.9)
    room = 0.04 * rng.normal(size=RATE // 2) * np.exp(-np.arange(RATE // 2) / (0.08 * RATE))
    room[0] = rng.choice([-1, 1])
    speaker = signal.butter(2, [300, 5000], "bandpass", fs=RATE, output="sos")
    heard = np.pad(signal.sosfilt(speaker, signal.fftconvolve(np.tanh(3 * piano), room)), (delay, 0))
    noise = heard.std() * (rng.normal(size=len(heard)) + np.sin(2 * np.pi * 50 * np.arange(len(heard)) / RATE))
    assert round_trip_s(piano, 1e-3 * (heard + noise), RATE) == pytest.approx(delay / RATE, abs=0.0005)
    for unrelated in (noise, 0 * noise, piano[::-1], np.cumsum(noise)):
        assert round_trip_s(piano, unrelated, RATE) is None


def test_the_clips_strikes_fall_all_over_the_hop_and_where_its_notes_say():
    audio, notes = clip.played(RATE, 2)
    assert np.histogram(notes["onset_s"] % 0.01, 4, (0, 0.01))[0].min() > len(notes) / 8
    second_s = (len(audio) // 2 + np.argmax(np.abs(audio[len(audio) // 2 :]) > 0.003)) / RATE
    assert second_s - notes["onset_s"][len(notes) // 2] == pytest.approx(0.004, abs=0.004)


def test_the_stopwatch_splits_each_notes_time_into_the_models_and_the_compute(scripted, monkeypatch):
    monkeypatch.setattr("rtamt.live.worker._CATCH_UP_S", 60)
    worker = paced.paced_worker(audio := render(TUNE[:3]), StreamingTranscriber(RATE))
    process = worker.engine.process
    worker.engine.process = lambda block: time.sleep(0.004) or process(block)
    stopwatch = paced.timed_run(worker)
    times = stopwatch.note_times(note_array(TUNE), late_s=0.005)
    assert times.pitch.tolist() == [pitch for _, _, pitch, _ in TUNE[:3]]
    assert times.model_s == pytest.approx([DELAY_S["balanced"] - 0.005] * 3)
    assert len(stopwatch.hops_s) == len(audio) // 160
    assert min(*times.compute_s, *stopwatch.hops_s) >= 0.004


def test_the_verdict_names_the_models_that_keep_up():
    quick, tight, slow = ({"p99_ms": p99_ms, "dropouts": 0} for p99_ms in (2, 8, 11))
    assert "keeps up with lstm and cnn, with room to spare" in paced.verdict({"lstm": quick, "cnn": quick})
    assert paced.verdict({"lstm": slow, "cnn": tight}) == (
        "This machine keeps up with cnn, narrowly (99% of hops take at most 8.0 ms of their 10), but not with lstm."
    )
    assert "does not keep up with lstm or cnn" in paced.verdict({"lstm": slow, "cnn": quick | {"dropouts": 1}})


def test_a_sweep_names_the_smallest_buffer_with_no_dropout():
    notes = NoteTimes(np.array([60]), np.array([0.02]), np.array([0.001]))
    trials = [Trial(block, 1, dropouts, 0.01, notes) for block, dropouts in ((64, 3), (128, 0), (256, 0))]
    assert latency_run._loopback_verdict(trials) == (
        "The smallest buffer with no dropout is 128, where a note takes 31.0 ms from the output to its MIDI message: "
        "use --buffer 128."
    )
    assert smallest_safe(trials[:1]) is None
    assert "try a larger --buffer" in latency_run._loopback_verdict(trials[:1])


def test_each_live_model_is_timed_and_drawn(scripted, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(latency_run, "clip", SimpleNamespace(played=lambda rate, _: (np.zeros(rate // 4), None)))
    latency_run.hops(latency_run.Report(as_json=False, plot=tmp_path / "hops.png"), None, "balanced", 1)
    _, *models, verdict, _ = capsys.readouterr().out.splitlines()
    assert [(line.split(":")[0].strip(), "of 25 hops" in line) for line in models] == [("lstm", True), ("cnn", True)]
    assert verdict.startswith("This machine")
    assert (tmp_path / "hops.png").read_bytes().startswith(b"\x89PNG")


def test_a_loop_through_jack_gives_its_known_delay():
    with jack_rig(period=1024, name="rtamt-proof") as rig:
        rig.loop_back(1777)
        result = run("rtamt", "latency", "--loopback", "--device", DEVICE, "--json", env=rig.environment)
    assert f"{DEVICE} will play 9 s of piano" in result.stderr
    (figures,) = json.loads(result.stdout)["trials"]
    assert figures["round_trip_ms"] == pytest.approx((1024 + 1777) / 48, abs=0.1)
    assert figures["heard"] > figures["played"] / 2
    assert figures["total_p90_ms"] > figures["total_p50_ms"] > figures["round_trip_ms"] + figures["model_p50_ms"]
    assert figures["model_p50_ms"] > 0 < figures["compute_p50_ms"]


@pytest.mark.parametrize(
    ("noise", "echo", "words"),
    [(0, 0, "heard nothing.*check the microphone"), (0.1, 0, "heard nothing.*cable"), (0, 1, "after 50.0 ms, but")],
)
def test_a_loop_that_hears_nothing_or_no_note_says_so(scripted, piano, noise, echo, words):
    heard = echo * np.pad(piano[:RATE], (800, 0)) + noise * np.random.default_rng(0).normal(size=RATE + 800)
    loop = Filled(np.zeros(0))
    vars(loop).update(audio=piano[:RATE], length=len(heard), output=loop, start=lambda: loop.ring.write(heard[:, None]))
    with pytest.raises(RtamtError, match=words):
        trial(loop, clip.demo_notes(), StreamingTranscriber(RATE), None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--sweep"], "add --loopback"), (["--plot", "times.txt"], ".png"), (["--plot", "docs/papers.png"], "exists")],
)
def test_bad_input_gets_one_line(arguments, words):
    assert_one_line(run("rtamt", "latency", *arguments), words)
