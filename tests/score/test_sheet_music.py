"""Scores from the command line, and their pages."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import rtamt
from rtamt.assets import DEMO_CLIP
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance, note_array
from rtamt.score.arrange import notate
from rtamt.score.engraving import engrave
from rtamt.score.musicxml import piece_by_piece
from rtamt.score.options import ScoreOptions
from tests.helpers import assert_one_line, run
from tests.score.music import BASS, TUNE, joined, play, seconds, waltz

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


def test_every_press_of_the_pedal_is_drawn_and_from_any_thread():
    score = notate(waltz(pedal=[(at + 0.2, at + 3) for at in range(0, 24, 3)]), ScoreOptions())
    with ThreadPoolExecutor(1) as pool:
        sheet = ElementTree.fromstring(pool.submit(engrave, piece_by_piece(score, ""), "svg", "a4").result())
    drawn = [each for each in sheet.iterfind(".//{*}g[@class='pedal']") if len(each)]
    assert len(drawn) == len(score.pieces[0].pedal) == 8


def test_each_piece_is_reported_and_gets_its_own_page_on_the_paper_asked_for(tmp_path):
    played = joined(waltz(), play(TUNE + BASS, lambda beat: 60 + seconds(beat)))
    (tmp_path / "lesson.mid").write_bytes(as_midi(played, 1, 120))
    result = run("rtamt", "transcribe", tmp_path / "lesson.mid", "--format", "pdf", "--paper", "Letter", "--pickup", 0)
    assert "Score: 2 pieces\n  1. From 0:01 to 0:15: 8 bars" in result.stdout, result.stderr
    assert "pickup" not in result.stdout.replace(str(tmp_path), "")
    pages = subprocess.check_output(["pdftotext", tmp_path / "lesson.pdf", "-"], text=True).split("\f")
    assert [page.partition("\n")[0] for page in pages] == [
        "lesson, No. 1 (0:01 to 0:15)",
        "lesson, No. 2 (1:01 to 1:15)",
        "",
    ]
    assert "612 x 792 pts" in subprocess.check_output(["pdfinfo", tmp_path / "lesson.pdf"], text=True)
    rtamt.transcribe(tmp_path / "lesson.mid").save(tmp_path / "lesson.musicxml")
    root = ElementTree.parse(tmp_path / "lesson.musicxml")
    assert [each.text[:5] for each in root.iter("words")] == ["No. 1", "No. 2"]
    assert [len(root.findall(f".//{tag}")) for tag in ("key", "time", "metronome")] == [2, 2, 2]


def test_pedal_marks_can_be_left_out_and_options_that_would_do_nothing_are_refused(tmp_path):
    (tmp_path / "take.mid").write_bytes(as_midi(waltz(pedal=[(0.2, 3)]), 1, 120))
    result = rtamt.transcribe(tmp_path / "take.mid")
    for shown in (True, False):
        result.save(tmp_path / "take.musicxml", pedal_marks=shown, overwrite=True)
        assert ("<pedal" in (tmp_path / "take.musicxml").read_text()) == shown
    for option, flag in (
        ({"pickup": 0}, "--pickup"),
        ({"paper": "a3"}, "--paper"),
        ({"pedal_marks": False}, "--no-pedal"),
    ):
        with pytest.raises(rtamt.RtamtError, match=flag):
            result.save(tmp_path / "take.csv", **option)
