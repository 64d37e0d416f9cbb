"""Scores from the command line, and the benchmark and trainer behind them."""

import subprocess
from xml.etree import ElementTree

import mido
import numpy as np
import pytest

import rtamt
from bench.score import sequenced as bench
from rtamt.assets import DEMO_CLIP
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance, note_array
from rtamt.score import networks
from tests.helpers import assert_one_line, run
from tests.score.test_score import BASS, TUNE, waltz
from train.reader import train
from train.score.sequenced import read_sections

TITLE = '<b>Étude & "Ноктюрн"</b> #read("x") $y$ 月光'


@pytest.fixture
def take(tmp_path):
    (tmp_path / "take.MID").write_bytes(as_midi(waltz(), 10, 120))  # sent on the drums' channel
    return tmp_path / "take.MID"


def test_a_recording_becomes_a_score_and_the_guesses_are_printed(tmp_path):
    result = run("rtamt", "transcribe", DEMO_CLIP, "-o", tmp_path / "demo.musicxml", "--meter", "4/4")
    assert "a minute (guessed), 4/4, C major (guessed)" in result.stdout, result.stderr
    root = ElementTree.parse(tmp_path / "demo.musicxml")
    assert (root.findtext(".//work-title"), root.findtext(".//staves")) == ("demo", "2")
    assert len(root.findall(".//pitch")) >= 36


def test_a_title_stays_text_in_every_format(take, tmp_path):
    for suffix in ("musicxml", "svg", "pdf"):
        rtamt.transcribe(take).save(tmp_path / f"out.{suffix}", title=TITLE + "\0")
    for suffix in ("musicxml", "svg"):
        root = ElementTree.parse(tmp_path / f"out.{suffix}").getroot()
        assert TITLE in "".join(root.itertext())
        assert not root.findall(".//{*}b")
    assert TITLE[:-3] in subprocess.check_output(["pdftotext", tmp_path / "out.pdf", "-"], text=True)


@pytest.mark.parametrize(("repeats", "pages"), [(0, 1), (16, 3)])
def test_every_page_and_note_is_engraved(tmp_path, repeats, pages):
    rows = [(a + 13 * turn, b + 13 * turn, *rest) for turn in range(repeats) for a, b, *rest in waltz().notes.tolist()]
    (tmp_path / "long.mid").write_bytes(as_midi(Performance(note_array(rows)), 1, 120))
    for suffix in ("svg", "pdf"):
        rtamt.transcribe(tmp_path / "long.mid").save(tmp_path / f"out.{suffix}")
    sheet = ElementTree.parse(tmp_path / "out.svg").getroot()
    assert len(sheet.findall(".//{*}g[@class='notehead']")) >= len(rows)
    in_pdf = subprocess.check_output(["pdftotext", tmp_path / "out.pdf", "-"], text=True).count("\f")
    assert in_pdf == len(sheet.findall("{*}svg")) >= pages


def test_a_folder_of_takes_and_the_refusals(take, tmp_path):
    (tmp_path / "cut.mid").write_bytes(take.read_bytes()[:40])
    result = run("rtamt", "transcribe", tmp_path, "--format", "musicxml")
    assert (result.returncode, "cut.mid as MIDI" in result.stderr) == (1, True)
    assert (tmp_path / "take.musicxml").exists()
    assert_one_line(run("rtamt", "transcribe", take, "--quantize"), "is an input")
    assert_one_line(run("rtamt", "transcribe", take, "-o", tmp_path / "a.mid", "--meter", "3/4"), "--quantize")
    assert_one_line(run("rtamt", "transcribe", take, "-o", tmp_path / "a.png"), "is MIDI")


@pytest.fixture
def sequenced(tmp_path):
    midi = mido.MidiFile(ticks_per_beat=480)
    midi.add_track().extend(
        [
            mido.MetaMessage("time_signature", numerator=3, denominator=4),
            mido.MetaMessage("key_signature", key="F"),
            mido.MetaMessage("set_tempo", tempo=540000),
        ]
    )
    for name, part in (("Piano right", TUNE[1:]), ("Piano left", BASS)):
        events = [
            (round(480 * (24 * turn + at + size * end)), 70 * (1 - end), pitch)
            for turn in range(2)
            for at, size, pitch in part
            for end in (0, 1)
        ]
        track, last = midi.add_track(name), 0
        for tick, velocity, pitch in sorted(events):
            track.append(mido.Message("note_on", note=pitch, velocity=velocity, time=tick - last))
            last = tick
    (tmp_path / "Nobody").mkdir()
    midi.save(tmp_path / "Nobody/waltz.mid")
    return read_sections(tmp_path)


def test_the_benchmark_scores_the_truth_as_perfect_and_the_naive_reading_below_ours(sequenced):
    (excerpt,) = bench.excerpts(sequenced, 0.015)
    truth = bench.Reading(excerpt.quarters, excerpt.left, excerpt.beats_s, excerpt.metre, excerpt.fifths)
    assert set(bench.figures(excerpt, truth, truth).values()) == {1}
    (_, ours), (_, naive) = bench.compare([excerpt])
    assert ours["staff"] > 0.9
    assert ours["beat F"] > 0.9 > naive["beat F"]
    assert (ours["key signature"], naive["key signature"]) == (1, 0)
    assert ours["gaps, given both"] > 0.95 > naive["gaps, given both"]


def test_the_trainer_makes_weights_that_the_reader_can_use(sequenced, monkeypatch):
    weights = train(sequenced, 70, 0)
    assert {name: each.shape for name, each in weights.items()} == {
        name: each.shape for name, each in networks._weights().items()
    }
    monkeypatch.setattr(networks, "_weights", lambda: weights)
    (section,) = sequenced
    assert np.mean((networks.left_hand_logits(section.performed().notes) > 0) == section.left) > 0.85
