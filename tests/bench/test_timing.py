"""The timing benchmarks, run briefly. These check what they count, and never how fast anything is."""

import sys

import numpy as np
import pytest

from bench.report import Report
from bench.rigs.jack_server import jack_rig
from bench.timing import interfaces, latency, stages
from bench.timing.files import measure
from bench.timing.loopback import prove
from bench.timing.soak import soak
from rtamt import RtamtError
from rtamt.models.weights import load_model
from tests.helpers import demo_audio
from tests.scripted import TUNE, render


def test_the_rig_never_measures_less_than_the_stand_ins_known_delay():
    with jack_rig(period=512, name="rtamt-proof") as rig:
        proof = prove(rig, 12)
    assert proof["heard"] >= 6
    assert 20 <= proof["known ms"] <= 30
    assert proof["least ms"] >= -1000 * 512 / 48000  # a block is at hand from the start of its cycle


def test_a_short_soak_counts_notes_and_memory_and_leaves_none_stuck(tmp_path):
    soak(report := Report(), "lstm", "cpu", 1024, calm_s=3, busy_s=0.2)
    ((_, outcome),) = report.tables["the whole run"]
    assert outcome["stuck notes"] == 0
    assert outcome["longest note s"] > 0
    assert outcome["memory MB"] > 50
    assert sum(row["notes"] for _, row in report.tables["its course"]) >= 12
    report.save(tmp_path / "soak")
    assert (tmp_path / "soak.png").stat().st_size


def test_each_way_into_the_stream_and_out_of_it_is_timed_on_the_same_notes(scripted):
    rows = dict(interfaces.streams("lstm", render(TUNE, rate=48000), 1))
    assert len(rows) == 8
    assert {row["notes"] for row in rows.values()} == {len(TUNE)}
    assert all(row["events"] == 20 and row["p50 µs"] > 0 for _, row in interfaces.events(20))


def test_each_paced_hop_is_timed_with_a_page_watching(scripted, home, monkeypatch):
    monkeypatch.setattr("rtamt.live.worker._CATCH_UP_S", 60)
    assert len(latency._paced(np.zeros(12000, np.float32), "lstm", watched=True)) == 25
    assert len(latency._whole_hops(np.zeros(12000, np.float32), "lstm")) == 25


def test_every_stage_of_a_hop_is_timed():
    split = stages.split(load_model("lstm"), demo_audio(48000)[:24000], None)
    assert len(split) == 5
    assert np.min(list(split.values())) > 0


def test_a_commands_peak_memory_is_its_own_and_its_failure_is_one_line():
    _held = b"x" * 200_000_000
    small, large = (measure("it", [sys.executable, "-c", f"b'x' * {size}"], 1)["peak MB"] for size in (1, 10**8))
    assert small < 50 < 100 < large < 150
    with pytest.raises(RtamtError, match=r"^it failed: the cause$"):
        measure("it", [sys.executable, "-c", "raise SystemExit('the cause')"], 1)
