"""The ``rtamt transcribe`` command."""

import shutil
from pathlib import Path

import pytest

from rtamt import RtamtError
from rtamt.assets import DEMO_CLIP
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance
from rtamt.offline.plan import plan
from tests.helpers import NO_JACK, assert_one_line, run, saved_notes
from train.demo_clip import demo_notes


def test_a_folder_is_mirrored_past_a_bad_file_and_a_second_run_skips(tmp_path):
    (tmp_path / "in/week 1").mkdir(parents=True)
    for name in ("a.flac", "week 1/a.b.FLAC"):
        shutil.copy(DEMO_CLIP, tmp_path / "in" / name)
    (tmp_path / "in/cut.flac").write_bytes(DEMO_CLIP.read_bytes()[:90000])
    for name in ("bad.wav", "notes.txt", "._a.flac"):
        (tmp_path / "in" / name).write_text("not audio")
    first = run("rtamt", "transcribe", "in", "-o", "out/", cwd=tmp_path, env={**NO_JACK, "JAX_LOG_COMPILES": "1"})
    assert first.returncode == 1
    for words in ("bad.wav", "1 of 4", "cut.flac is cut short"):
        assert words in first.stderr
    assert first.stderr.count("Finished XLA compilation of jit(_forwards)") == 1
    made = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*"))
    assert made == ["a.mid", "cut.mid", "week 1/a.b.mid"]

    (tmp_path / "in/bad.wav").unlink()
    (tmp_path / "out/a.mid").write_text("edited by hand")
    second = run("rtamt", "transcribe", "in", "-o", "out/", cwd=tmp_path)
    assert (second.returncode, second.stderr) == (0, "")
    assert "Skipped 3 of 3" in second.stdout
    assert (tmp_path / "out/a.mid").read_text() == "edited by hand"
    assert run("rtamt", "transcribe", "in/a.flac", "-o", "out/", "--overwrite", cwd=tmp_path).returncode == 0
    assert len(saved_notes(tmp_path / "out/a.mid")) > 30


def test_a_picture_with_truth_needs_no_audio_or_midi_library(tmp_path):
    for module in ("sounddevice", "rtmidi"):
        (tmp_path / f"{module}.py").write_text("raise OSError")
    (tmp_path / "truth.mid").write_bytes(as_midi(Performance(demo_notes()), 1, 120))
    name = shutil.copy(DEMO_CLIP, tmp_path / r"$\月光{$.flac")
    result = run("rtamt", "transcribe", name, "-o", "roll.png", "--truth", "truth.mid", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    assert "Hz (estimated)" in result.stdout
    assert float(result.stdout.split("F1: onset ")[1][:5]) > 0.95
    assert (tmp_path / "roll.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.m4a"], ["absent.m4a", "No such file"]),
        ([DEMO_CLIP, "-o", "kept.mid"], ["kept.mid exists"]),
        ([DEMO_CLIP, "-o", "absent/a.mid"], ["cannot write absent/a.mid"]),
        ([DEMO_CLIP, "-o", "kept.mid/sub/"], ["cannot make the folder"]),
        ([DEMO_CLIP, "-o", "a.doc"], [".mid, .csv, .png"]),
        ([DEMO_CLIP, "-o", "a.mid", "--tempo", "0"], ["tempo"]),
        ([DEMO_CLIP, "-o", "kept.mid", "--truth", "kept.mid", "--overwrite"], ["is an input"]),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(tmp_path, arguments, words):
    (tmp_path / "kept.mid").write_text("precious")
    assert_one_line(run("rtamt", "transcribe", *arguments, cwd=tmp_path), *words)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.mid", "precious")]


def test_inputs_that_would_share_an_output_are_refused():
    for names in (["a.wav", "a.mp3"], ["x/take.wav", "y/Take.wav"], ["\u00e9.wav", "e\u0301.wav"]):
        with pytest.raises(RtamtError, match="would both be saved"):
            plan([*map(Path, names)], "out/", None)
    with pytest.raises(RtamtError, match="need a folder"):
        plan([Path("a.wav"), Path("b.wav")], "one.mid", None)
    assert plan([Path("x/a.wav")] * 2, None, "csv").jobs == [(Path("x/a.wav"), Path("x/a.csv"))]
