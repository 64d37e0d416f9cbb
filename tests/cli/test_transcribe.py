"""The ``rtamt transcribe`` command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from rtamt import RtamtError
from rtamt.assets import DEMO_CLIP
from rtamt.cli.parsing import Parser, exit_code
from rtamt.cli.transcribe import add_commands
from rtamt.live.latency.clip import demo_notes
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance, note_array
from rtamt.offline.plan import plan
from rtamt.offline.transcription import Transcription
from tests.audio.media import beeps, encode
from tests.helpers import NO_JACK, assert_notes, assert_one_line, run, saved_notes
from tests.scripted import TUNE, render

MIDI = as_midi(Performance(note_array(TUNE)), 1, 120)


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    """The folder in which the command keeps what it made each output from."""
    folder = tmp_path_factory.mktemp("state")
    for environment in (os.environ, NO_JACK):
        monkeypatch.setitem(environment, "XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, scripted):
    """Runs it in this process and in ``tmp_path``, with the scripted engine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rtamt.backend.prepare", lambda *_, **__: None)
    add_commands((parser := Parser()).add_subparsers())

    def transcribe(*arguments):
        try:
            args = parser.parse_args(["transcribe", "--model", "lstm", *map(str, arguments)])
            code = exit_code("rtamt", lambda: args.command(args))
        except SystemExit as refusal:
            code = refusal.code
        return subprocess.CompletedProcess(arguments, code, *capsys.readouterr())

    return transcribe


def record(name, notes=TUNE):
    Path(name).parent.mkdir(exist_ok=True)
    soundfile.write(name, render(notes, 5), 16000, "FLOAT")


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_folder_is_mirrored_past_a_bad_file_and_a_second_run_skips(tmp_path, command):
    (tmp_path / "in/week 1").mkdir(parents=True)
    for name in ("a.flac", "week 1/a.b.FLAC"):
        shutil.copy(DEMO_CLIP, tmp_path / "in" / name)
    (tmp_path / "in/cut.flac").write_bytes(DEMO_CLIP.read_bytes()[:90000])
    for name in ("bad.wav", "notes.txt", "._a.flac"):
        (tmp_path / "in" / name).write_text("not audio")
    cold = {**NO_JACK, "JAX_LOG_COMPILES": "1", "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled")}
    first = run("rtamt", "transcribe", "in", "-o", "out/", cwd=tmp_path, env=cold)
    assert first.returncode == 1
    for words in ("bad.wav", "1 of 4", "cut.flac is cut short"):
        assert words in first.stderr
    assert first.stderr.count("Finished XLA compilation of jit(_listen") == 1
    made = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*"))
    assert made == ["a.mid", "cut.mid", "week 1/a.b.mid"]

    (tmp_path / "in/bad.wav").unlink()
    (tmp_path / "out/a.mid").write_text("edited by hand")
    second = command("in", "-o", "out/")
    assert (second.returncode, second.stderr) == (0, "")
    assert "Skipped 3 of 3" in second.stdout
    assert (tmp_path / "out/a.mid").read_text() == "edited by hand"
    assert command("in/a.flac", "-o", "out/", "--overwrite", "--model", "bilstm").returncode == 0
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
        ([DEMO_CLIP, "-o", "a.mid", "--truth", DEMO_CLIP], ["needs a MIDI file"]),
        ([DEMO_CLIP, "-o", "a.mid", "--start", "1:60"], ["not a time"]),
        ([DEMO_CLIP, "-o", "a.mid", "--start", "1:00:00.5"], ["ends before", "3600.5"]),
        ([DEMO_CLIP, "-o", "a.mid", "--start", "3", "--end", "0:02"], ["must come after"]),
        (["*.wav"], ["*.wav", "No such file"]),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(tmp_path, command, arguments, words):
    (tmp_path / "kept.mid").write_text("precious")
    assert_one_line(command(*arguments), *words)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.mid", "precious")]


def test_inputs_that_would_share_an_output_are_refused():
    for names in (["a.wav", "a.mp3"], ["x/take.wav", "y/Take.wav"], ["\u00e9.wav", "e\u0301.wav"]):
        with pytest.raises(RtamtError, match="would both be saved"):
            plan([*map(Path, names)], "out/", None)
    with pytest.raises(RtamtError, match="need a folder"):
        plan([Path("a.wav"), Path("b.wav")], "one.mid", None)
    assert plan([Path("x/a.wav")] * 2, None, "csv").jobs == [(Path("x/a.wav"), Path("x/a.csv"))]


@pytest.mark.parametrize("kind", ["mid", "csv", "musicxml"])
def test_only_what_was_made_from_this_input_is_skipped(command, kind):
    record("monday/take.wav")
    record("tuesday/take.wav", TUNE[1:])
    record("tuesday/other.wav")
    assert command("monday", "-o", "out/", "--format", kind).returncode == 0
    mondays = Path(f"out/take.{kind}").read_bytes()
    clash = command("tuesday", "-o", "out/", "--format", kind)
    assert clash.returncode == 1
    assert f"out/take.{kind} was made from another input or span than tuesday/take.wav" in clash.stderr
    assert Path(f"out/take.{kind}").read_bytes() == mondays
    assert names("out") == [f"other.{kind}", f"take.{kind}"]

    Path("out").rename("moved")
    Path("monday").rename("renamed")
    assert "Skipped 1 of 1" in command("renamed", "-o", "moved/", "--format", kind).stdout
    assert command("renamed", "-o", "moved/", "--format", kind, "--start", "1").returncode == 1
    assert command("tuesday", "-o", "moved/", "--format", kind, "--overwrite").returncode == 0
    assert command("renamed", "-o", "moved/", "--format", kind).returncode == 1


@pytest.mark.parametrize("kind", ["mid", "csv", "musicxml"])
def test_an_output_with_no_record_is_skipped_only_if_it_has_the_inputs_notes(command, state, kind):
    for name in ("same", "later", "longer", "foreign"):
        record(f"in/{name}.wav")
    assert command("in", "--format", kind).returncode == 0
    shutil.rmtree(state)
    state.touch()  # nor can one be kept
    record("in/later.wav", [(onset_s + 0.1, offset_s + 0.1, *rest) for onset_s, offset_s, *rest in TUNE])
    record("in/longer.wav", TUNE + [(onset_s + 2, offset_s + 2, *rest) for onset_s, offset_s, *rest in TUNE])
    Path(f"in/foreign.{kind}").write_text("precious")
    result = command("in", "--format", kind)
    clashes = [name for name in ("same", "later", "longer", "foreign") if f"{name}.{kind} exists" in result.stderr]
    assert (result.returncode, clashes) == (1, ["same"] * (kind == "musicxml") + ["later", "longer", "foreign"])
    assert Path(f"in/foreign.{kind}").read_text() == "precious"


def test_a_folders_midi_is_taken_when_it_is_notated_and_otherwise_counted(command):
    record("in/a.wav")
    for name in ("a.mid", "b.mid", "c.kar", "d.mxf", ".e.wav", "._a.wav", "notes.txt"):
        Path("in", name).write_bytes(MIDI)
    assert "passed over 5 media files" in command("in", "-o", "plain/").stderr
    assert names("plain") == ["a.mid"]
    for _ in range(2):  # the second run must not take the first one's outputs for inputs
        result = command("in", "-o", "in/bars/", "--quantize")
        assert (result.returncode, "passed over 3 media files" in result.stderr) == (0, True)
        assert names("in/bars") == ["a.mid", "b.mid", "c.mid"]
    assert_one_line(command("in/bars", "--quantize"), "-o")
    assert_one_line(command("in/bars"), "holds no recordings", "3 media files")


def test_a_pattern_that_the_shell_left_is_expanded(command):
    for name in ("[1]/a.wav", "[1]/b.wav", "[1]/c.aiff"):
        record(name)
    assert command("[1]/*.wav", "-o", "out/").returncode == 0
    assert names("out") == ["a.mid", "b.mid"]


def test_a_fault_in_one_file_does_not_end_the_batch(command, monkeypatch):
    save = Transcription.save
    monkeypatch.setattr(
        Transcription, "save", lambda self, path, **rest: save(self, path, **rest) if path.stem == "b" else 1 / 0
    )
    for name in ("a.mid", "b.mid"):
        Path(name).write_bytes(MIDI)
    result = command("a.mid", "b.mid", "-o", "out/")
    assert (result.returncode, names("out")) == (1, ["b.mid"])
    assert "a.mid: ZeroDivisionError" in result.stderr


def test_the_track_that_was_heard_is_named(command):
    encode("a.mov", "aac", 0 * beeps(1, 48000), beeps(1, 48000))
    result = command("a.mov")
    assert result.returncode == 0
    assert result.stderr.splitlines() == [
        "rtamt: a.mov: heard sound track 2 of 2",
        "rtamt: a.mov has sound, but no piano note was found in it",
    ]


def test_a_span_is_scored_against_the_same_span_of_the_truth(command):
    record("a.wav")
    Path("truth.mid").write_bytes(MIDI)
    result = command("a.wav", "--start", "0:00.6", "--end", "1.42", "--truth", "truth.mid")
    assert "3 notes in 0.8 s" in result.stdout
    assert "F1: onset 1.000" in result.stdout
    assert_notes(saved_notes("a.mid"), TUNE[2:5])


@pytest.mark.parametrize("redirection", ["", ">&- 2>&-"], ids=["broken", "closed"])
def test_midi_needs_no_jax_and_streams_that_nobody_reads_lose_nothing(tmp_path, redirection):
    (tmp_path / "jax.py").write_text("raise SystemExit(3)")
    for name in ("a.mid", "b.mid"):
        (tmp_path / name).write_bytes(MIDI)
    reader, broken = os.pipe()
    os.close(reader)
    arguments = ["transcribe", "a.mid", "b.mid", "--format", "musicxml", "--range", "C4-C5"]
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    code = subprocess.call(
        [*shell, sys.executable, "-m", "rtamt", *arguments], cwd=tmp_path, stdout=broken, stderr=broken
    )
    os.close(broken)
    assert (code, len([*tmp_path.glob("*.musicxml")])) == (0, 2)
