"""Files as people save them give the notes of the clean file."""

import numpy as np
import pytest
import soundfile

import rtamt
from rtamt.audio.array import AudioArray
from rtamt.metrics import file_score
from rtamt.models.weights import load_model
from rtamt.offline.recording import Recording
from tests.audio.media import encode
from tests.helpers import demo_audio

SECONDS = 4.4


def music(rate=44100):
    return demo_audio(rate)[: round(SECONDS * rate)]


@pytest.fixture(scope="module")
def transcribe():
    model = load_model("bilstm")
    return lambda path, **options: rtamt.transcribe(path, model, **options)


@pytest.fixture(scope="module")
def clean(transcribe, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.wav"
    soundfile.write(path, music(), 44100)
    notes = transcribe(path).notes
    assert len(notes) >= 20
    return notes


def assert_same(result, clean):
    assert file_score(clean, result.notes).onset_f1 >= 0.97
    assert not result.damaged


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        *(("a.wav", subtype, 44100) for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *(("a.wav", "PCM_16", rate) for rate in (8000, 11025, 96000, 192000)),
        ("a.flac", "PCM_24", 48000),
        ("a.aiff", "PCM_16", 44100),
        ("a.ogg", "VORBIS", 44100),
        ("Étude 月光 (1).WAV", "PCM_16", 44100),
    ],
)
def test_depths_rates_and_names(transcribe, clean, tmp_path, name, subtype, rate):
    soundfile.write(tmp_path / name, music(rate), rate, subtype)
    assert_same(transcribe(tmp_path / name), clean)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp3", "libmp3lame", {}),
        ("really an mp3.wav", "libmp3lame", {"container": "mp3"}),
        ("a.opus", "libopus", {}),
        ("a.m4a", "aac", {}),
        ("a.mp4", "aac", {"video": "mpeg4"}),
        ("a.webm", "libopus", {"video": "libvpx"}),
    ],
)
def test_lossy_files_and_videos(transcribe, clean, tmp_path, name, codec, options):
    result = transcribe(encode(tmp_path / name, codec, music(48000), **options))
    assert_same(result, clean)
    assert result.notes["onset_s"][0] == pytest.approx(clean["onset_s"][0], abs=0.008)


@pytest.mark.parametrize("gains", [(0, 1), (1, -1), (1, 1, 0.7, 0, 0.3, 0.3), (0, 0, 0, 0, 1, 0), (0,) * 9 + (1,)])
def test_channel_layouts(transcribe, clean, tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(music(), gains), 44100)
    assert_same(transcribe(tmp_path / "a.wav"), clean)


def test_channels_that_hold_different_notes_are_both_heard_unless_one_is_chosen(transcribe, clean, tmp_path):
    first_half = np.linspace(SECONDS, 0, len(music())).clip(2.2, 2.25) * 20 - 44
    soundfile.write(tmp_path / "a.wav", np.c_[music() * first_half, music() * (1 - first_half)], 44100)
    assert_same(transcribe(tmp_path / "a.wav"), clean)
    assert transcribe(tmp_path / "a.wav", channel=1).notes["onset_s"].max() < 2.3


@pytest.mark.parametrize("scale", [1e-12, 2**15, 1e20])
def test_floats_at_any_scale(transcribe, clean, tmp_path, scale):
    soundfile.write(tmp_path / "a.wav", music() * np.float32(scale), 44100, "FLOAT")
    assert_same(transcribe(tmp_path / "a.wav"), clean)


def test_a_glitch_on_an_empty_channel_neither_chooses_it_nor_sets_the_level():
    audio = np.c_[music(16000), np.zeros_like(music(16000))]
    audio[30000, 1] = 1e25
    mono = np.concatenate([*Recording(AudioArray(audio, 16000)).mono(16000)])
    np.testing.assert_array_equal(mono, music(16000))


def test_nan_and_dc(transcribe, clean, tmp_path):
    audio = music(16000) + 0.2
    audio[30000] = np.nan
    soundfile.write(tmp_path / "a.wav", audio, 16000, "FLOAT")
    assert_same(transcribe(tmp_path / "a.wav"), clean)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "mp3", "ogg", "opus", "webm"])
def test_a_truncated_file_gives_what_it_holds_and_says_so(transcribe, clean, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if codec := {"mp3": "libmp3lame", "opus": "libopus", "webm": "libopus"}.get(suffix):
        encode(path, codec, music(48000))
    else:
        soundfile.write(path, music(), 44100)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    result = transcribe(path)
    assert result.damaged
    assert 1.5 < result.duration_s < 3.8
    assert file_score(clean[clean["onset_s"] < result.duration_s], result.notes).onset_f1 > 0.93


def test_what_holds_no_sound_is_named_with_its_cause(transcribe, tmp_path):
    encode(tmp_path / "mute.mp4", None, video="mpeg4")
    (tmp_path / "words.wav").write_text("not audio\n" * 99)
    (tmp_path / "empty.mp3").touch()
    causes = {
        "mute.mp4": "holds no sound",
        "words.wav": "not audio",
        "empty.mp3": "not audio",
        "absent": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(rtamt.RtamtError, match=f"{name}.*{cause}"):
            transcribe(tmp_path / name)


def test_a_recording_past_the_limit_is_refused(transcribe, tmp_path, monkeypatch):
    monkeypatch.setattr("rtamt.offline.recording.LONGEST_S", 2)
    soundfile.write(tmp_path / "a.wav", music(), 44100)
    with pytest.raises(rtamt.RtamtError, match="longer than"):
        transcribe(tmp_path / "a.wav")


def test_a_whole_file_that_states_no_length_is_not_called_damaged(transcribe, tmp_path):
    assert not transcribe(encode(tmp_path / "a.aac", "aac", music(48000), container="adts")).damaged


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "tagged.wav", "w", 16000, 1) as file:
        file.title = "Etude"
        file.write(demo_audio()[:32000])
    path.write_bytes(path.read_bytes().replace(b"Etude", "Étude".encode("latin-1")))
    assert len(rtamt.transcribe(path).notes) >= 8
