"""Arrays, open files and spans, and arguments that are wrong. The scripted engine gives exact notes."""

import gc
import io
import tempfile

import numpy as np
import pytest
import soundfile

import rtamt
from rtamt.assets import DEMO_CLIP
from rtamt.metrics import file_score
from rtamt.midi.reader import read_midi
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance, note_array
from rtamt.offline.formats import saved_notes
from tests.helpers import assert_notes
from tests.scripted import TUNE, render

pytestmark = pytest.mark.usefixtures("scripted")
LESSON = [(n + 0.2, n + 0.9, 50 + n, 80) for n in range(20)]


def transcribe(source, **options):
    return rtamt.transcribe(source, "lstm", **options)


def wav(audio):
    soundfile.write(file := io.BytesIO(), audio, 16000, "FLOAT", format="WAV")
    return file


@pytest.mark.parametrize(
    ("rate", "form"),
    [
        (16000, lambda audio: audio),
        (16000.0, lambda audio: audio.tolist()),
        (48000, lambda audio: (audio * 2**15).astype(np.int16)),
        (44100, lambda audio: np.c_[0 * audio, audio].astype(np.float64)),
        (16000, lambda audio: np.outer([0] * 9 + [1], audio).T),
    ],
)
def test_an_array(rate, form, tmp_path):
    tune = TUNE[:-1]  # the last note's carrier is too high to be resampled exactly
    result = transcribe(form(render(tune, rate=round(rate))), sample_rate=rate)
    assert_notes(result.notes, tune, atol=0.011)
    assert (result.path, result.damaged, result.notices) == (None, False, ())
    result.save(tmp_path / "out.musicxml")


def test_an_open_file_is_read_whole_and_may_be_closed_before_the_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with wav(render(TUNE)) as file:
        file.name = "dropped.wav"
        result = rtamt.transcribe(path=file, model="lstm")
        assert not file.closed
    assert_notes(result.notes, TUNE)
    assert result.path.name == "dropped.wav"
    result.save(tmp_path / "out.png")
    del result
    with pytest.raises(rtamt.RtamtError, match="the open file as audio"):
        transcribe(io.BytesIO(b"words"))
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["out.png"]


def test_a_file_that_cannot_seek():
    class Pipe:
        read = io.BytesIO(wav(render(TUNE)).getvalue()).read

    assert_notes(transcribe(Pipe()).notes, TUNE)


@pytest.mark.parametrize("kind", ["wav", "array", "midi"])
def test_a_span_has_the_notes_struck_in_it_on_the_inputs_clock(kind, tmp_path):
    audio = render(LESSON, pedal=[(9, 10.8), (15, 16)])
    midi = as_midi(Performance(note_array(LESSON), np.array([(9, 10.8), (15, 16)])), 1, 120)
    source = {"wav": wav(audio), "array": audio, "midi": io.BytesIO(midi)}[kind]
    result = transcribe(source, start_s=10.5, end_s=14.5, sample_rate=16000 if kind == "array" else None)
    assert_notes(result.notes, [*LESSON[11:14], (14.2, 14.5, 64, 80)])
    np.testing.assert_allclose(result.pedal_s, [[10.5, 10.8]], atol=0.02)
    assert (result.start_s, result.duration_s, result.damaged) == (10.5, 4, False)
    assert kind == "midi" or result.recording.duration_s < 9
    for name in ("out.mid", "out.csv"):
        result.save(tmp_path / name)
        np.testing.assert_allclose(saved_notes(tmp_path / name).notes["onset_s"], result.notes["onset_s"], atol=0.001)


def test_a_score_of_a_span_late_in_a_long_file_stays_in_step(tmp_path):
    late = Performance(note_array(LESSON)).later(3 * 3600)
    result = rtamt.transcribe(io.BytesIO(as_midi(late, 1, 120)), start_s=3 * 3600 + 4)
    result.save(tmp_path / "out.mid", quantize=True)
    np.testing.assert_allclose(read_midi(tmp_path / "out.mid").notes["onset_s"], late.notes["onset_s"][4:], atol=0.1)


def test_the_shipped_model_hears_a_span_as_it_hears_the_whole(demo):
    span = rtamt.transcribe(DEMO_CLIP, start_s=4.1, end_s=6)
    assert len(span.notes) >= 4
    assert file_score(demo.between(4.1, 6).notes, span.notes).onset_f1 > 0.9


def test_sound_with_no_note_says_so_and_silence_does_not():
    noise = np.random.default_rng(0).normal(0, 0.01, 16000)
    assert transcribe(noise, sample_rate=16000).notices == ("the array has sound, but no piano note was found in it",)
    for silence in (noise * 0, noise * 0 + 0.3, noise[:0], np.sign(noise) / 2**15):
        assert transcribe(silence, sample_rate=16000).notices == ()


def test_notes_outside_the_range_are_counted():
    result = transcribe(wav(render(TUNE)), note_range=(60, 72))
    assert result.notices == ("the open file: left out 2 notes outside the range C4-C5",)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        *((source, {}) for source in (None, 3, np.zeros(9), "a\0b", b"RIFF" * 9999, io.StringIO("a"), "x" * 300, ".")),
        *((source, {"sample_rate": 16000}) for source in (DEMO_CLIP, np.zeros((2, 999)), [[1.0], []], None, ["a"])),
        *((np.zeros(9), {"sample_rate": rate}) for rate in (0, "16000", np.nan, True)),
        *((DEMO_CLIP, {"channel": channel}) for channel in (1.5, 0, 9, "1", True)),
        *((DEMO_CLIP, {name: value}) for name in ("start_s", "end_s") for value in (-1, "1:30", np.nan)),
        (DEMO_CLIP, {"start_s": 2, "end_s": 2}),
        (DEMO_CLIP, {"start_s": 600}),
        (DEMO_CLIP, {"note_range": "C2-C6"}),
        (DEMO_CLIP, {"tuning_hz": "440"}),
        (DEMO_CLIP, {"progress": True}),
    ],
    ids=lambda value: repr(value)[:20] if isinstance(value, dict) else "",
)
def test_a_bad_argument_of_transcribe(source, options):
    with pytest.raises(rtamt.RtamtError):
        transcribe(source, **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"path": path} for path in (None, "a\0.mid", "", "absent/a.mid", "x" * 300 + ".mid", io.BytesIO())),
        {"truth": "x.mid"},
        {"tempo_bpm": "fast"},
        {"overwrite": "no"},
        {"quantize": "no"},
        *({"path": "a.musicxml", name: 3} for name in ("meter", "key", "grid", "title")),
    ],
)
def test_a_bad_argument_of_save(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = rtamt.transcribe(io.BytesIO(as_midi(Performance(note_array(TUNE)), 1, 120)))
    with pytest.raises(rtamt.RtamtError):
        result.save(**{"path": "a.mid"} | options)
    assert not list(tmp_path.iterdir())
