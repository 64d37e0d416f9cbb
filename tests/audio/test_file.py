"""Every sound in a file is read, at its time on the file's own clock."""

import struct

import av
import numpy as np
import pytest
import soundfile

from rtamt import RtamtError
from rtamt.audio.decoder import TrackDecoder
from rtamt.audio.file import AudioFile
from tests.audio.media import RATE, assert_beeps, beeps, encode, heard_beeps

CODECS = {
    "wav": "pcm_s16le",
    "w64": "pcm_s24le",
    "flac": "flac",
    "mp3": "libmp3lame",
    "opus": "libopus",
    "webm": "libopus",
    "m4a": "aac",
    "mka": "flac",
    "aac": "aac",
    "ts": "mp2",
}
PADDED_S = {"aac": 0.07, "ts": 0.07}  # these do not say how much the encoder added


def write(path, seconds, rate=48000, first=0, **options):
    if path.suffix == ".ogg":
        soundfile.write(path, beeps(seconds, rate, first), rate)
        return path
    return encode(path, CODECS[path.suffix[1:]], beeps(seconds, rate, first), rate=rate, **options)


@pytest.mark.parametrize(
    ("name", "codec", "video"),
    [
        ("a.mp4", "aac", "mpeg4"),
        ("a.mov", "pcm_s16le", "mpeg4"),
        ("a.mkv", "flac", "mpeg4"),
        ("a.webm", "libopus", "libvpx"),
        ("a.ts", "mp2", "mpeg4"),
        ("a.m4a", "aac", None),
        ("a.mka", "flac", None),
    ],
)
def test_sound_that_starts_late(tmp_path, name, codec, video):
    path = encode(tmp_path / name, codec, beeps(3, 48000), video=video, retime=lambda at_s: at_s + 1.5)
    assert_beeps(path, range(3), late_s=1.5)


@pytest.mark.parametrize("rate", [8000, 24000, 44100])
def test_the_timestamps_of_vorbis_move_nothing(tmp_path, rate):
    assert_beeps(write(tmp_path / "a.ogg", 3, rate), range(3))


def test_the_delay_of_wma_is_not_a_late_start(tmp_path):
    path = encode(tmp_path / "a.wma", "wmav2", beeps(2, 48000))
    with av.open(str(path)) as file:
        assert sum(map(len, AudioFile(path).blocks())) == sum(frame.samples for frame in file.decode())


@pytest.mark.parametrize("suffix", ["webm", "mka", "m4a", "ts"])
def test_missing_packets_are_silence(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", 4, retime=lambda at_s: None if 0.9 < at_s < 1.9 else at_s)
    assert_beeps(path, [0, 2, 3], damaged=True, within_s=PADDED_S.get(suffix, 0.004))


def test_a_missing_ogg_page_is_silence(tmp_path):
    pages = write(tmp_path / "a.opus", 5).read_bytes().split(b"OggS")
    (tmp_path / "a.opus").write_bytes(b"OggS".join(pages[:4] + pages[5:]))
    assert_beeps(tmp_path / "a.opus", [0, 2, 3, 4], damaged=True)


def test_small_losses_and_a_drifting_clock_do_not_add_up_and_jitter_moves_nothing(tmp_path):
    lossy = write(tmp_path / "a.webm", 6, retime=lambda at_s: None if 0.7 < at_s % 1 < 0.72 else at_s)
    assert_beeps(lossy, range(6))
    fast = write(tmp_path / "b.webm", 9, retime=lambda at_s: at_s * 0.98)
    assert_beeps(fast, range(9), late_s=-0.02 * np.arange(9), within_s=0.04)
    jittery = write(tmp_path / "c.webm", 4, retime=lambda at_s: at_s + 0.018 * (at_s > 0 and at_s % 0.1 < 0.05))
    assert_beeps(jittery, range(4))


@pytest.mark.parametrize("suffix", ["mp3", "aac", "flac"])
@pytest.mark.parametrize("fill", ["zeros", "noise"])
def test_a_hole_keeps_its_length(tmp_path, suffix, fill):
    rng, path = np.random.default_rng(0), tmp_path / f"a.{suffix}"
    audio = beeps(4, 48000) + rng.normal(0, 0.01, 4 * 48000).astype(np.float32)  # for an even bit rate
    content = bytearray(encode(path, CODECS[suffix], audio).read_bytes())
    size = len(content) // 4
    content[size : 2 * size] = bytes(size) if fill == "zeros" else rng.bytes(size)
    path.write_bytes(content)
    assert_beeps(path, [0, 2, 3], damaged=True, within_s={"flac": 0.004, "mp3": 0.03, "aac": 0.1}[suffix])


@pytest.mark.parametrize("stated_s", [0, 1])
@pytest.mark.parametrize(
    ("form", "subtype", "endian"),
    [
        *((form, "PCM_16", "FILE") for form in ("WAV", "RF64", "W64", "AIFF", "CAF")),
        ("WAV", "PCM_16", "BIG"),
        ("WAV", "PCM_U8", "FILE"),
        ("WAV", "ULAW", "FILE"),
        ("WAV", "FLOAT", "FILE"),
        ("WAVEX", "PCM_24", "FILE"),
        ("WAV", "IMA_ADPCM", "FILE"),
    ],
)
def test_a_header_that_says_too_little(tmp_path, form, subtype, endian, stated_s):
    def saved(seconds):
        soundfile.write(tmp_path / "a", np.c_[beeps(seconds), beeps(seconds)], RATE, subtype, endian, form)
        return (tmp_path / "a").read_bytes()

    header = len(saved(0))
    stale, whole = saved(stated_s), saved(4)
    assert_beeps(tmp_path / "a", range(4))
    (tmp_path / "a").write_bytes(stale[:header] + whole[header:])
    assert_beeps(tmp_path / "a", range(4), damaged=True)


@pytest.mark.parametrize(
    "tail",
    [
        b"LIST" + struct.pack("<L", 5001) + b"\x70" * 5002 + b"iXML" + struct.pack("<L", 3000) + b"\x70" * 3000,
        b"ID3\3\0\0\0\0\x30\0APIC" + b"\x70" * 6140,
        b"TAG" + b"\x70" * 125,
    ],
    ids=["chunks", "ID3v2", "ID3v1"],
)
def test_what_follows_a_wav_is_not_taken_for_sound(tmp_path, tail):
    path = write(tmp_path / "a.wav", 2)
    path.write_bytes(path.read_bytes() + tail)
    assert sum(map(len, (audio := AudioFile(path)).blocks())) == 2 * 48000
    assert not audio.damaged


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
@pytest.mark.parametrize("second_rate", [48000, 24000])
def test_joined_files_are_read_to_their_end(tmp_path, suffix, second_rate):
    parts = [write(tmp_path / f"a.{suffix}", 2, *part).read_bytes() for part in ((48000, 0), (second_rate, 2))]
    (path := tmp_path / f"a, b.{suffix}").write_bytes(b"".join(parts))
    within_s = {"m4a": 0.03, "aac": 0.11, "ts": 0.07, "ogg": 0.012}.get(suffix, 0.004)
    # Under 32 kHz, PyAV 19 writes too short a delay in an MP3's header, so that part is late on its own too.
    late_s = round(heard_beeps(AudioFile(tmp_path / "a.mp3"))[2], 3) if suffix == "mp3" else 0
    assert late_s in (0, 0.022)
    assert_beeps(path, range(4), late_s=[0, 0, late_s, late_s], within_s=within_s)
    assert_beeps(path, [3], start_s=3, late_s=late_s, within_s=0.025 if suffix == "mp3" else within_s)  # by its padding


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_a_span_has_the_samples_of_the_whole_and_decodes_little_else(tmp_path, suffix, monkeypatch):
    audio, decode, packets = AudioFile(write(tmp_path / f"a.{suffix}", 12)), TrackDecoder._decode, []
    monkeypatch.setattr(TrackDecoder, "_decode", lambda *given: packets.append(1) or decode(*given))
    whole = np.concatenate([*audio.blocks(RATE)])[10 * RATE :, 0]
    every = len(packets)
    span = np.concatenate([*audio.blocks(RATE, 10)])[:, 0]
    assert len(packets) - every < every / 3
    assert abs(np.argmax(span > 0.15) - np.argmax(whole > 0.15)) <= 0.002 * RATE
    assert abs(len(span) - len(whole)) <= 0.002 * RATE
    assert not audio.damaged


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
@pytest.mark.parametrize(
    ("gains", "default", "taken"), [((1, 1), 1, 1), ((0, 1), 0, 1), ((1, 0, 1), 1, 0), ((0, 0), 1, 1)]
)
def test_the_default_track_or_else_the_first_with_sound(tmp_path, suffix, gains, default, taken):
    tracks = [gain * beeps(1, 48000, first) for first, gain in enumerate(gains)]
    path = encode(tmp_path / f"a.{suffix}", "pcm_s16le", *tracks, default=default)
    assert (AudioFile(path).track, AudioFile(path).tracks) == (taken, len(gains))
    assert_beeps(path, [taken] * gains[taken], late_s=-taken)


def test_a_track_in_an_unknown_encoding_is_passed_over(tmp_path):
    path = encode(tmp_path / "a.mkv", "flac", beeps(1, 48000, 5), beeps(1, 48000), default=0)
    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_APAC", 1))
    assert_beeps(path, [0])


@pytest.mark.parametrize("name", ["list.wav", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile a.mp3\n", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.mp3\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_is_refused_even_if_it_is_not_recognised(tmp_path, name, text, monkeypatch):
    write(tmp_path / "a.mp3", 2)
    (tmp_path / name).write_text(text)
    with pytest.raises(RtamtError, match="playlist"):
        AudioFile(tmp_path / name)
    monkeypatch.setattr("rtamt.audio.file._PLAYLISTS", ())
    with pytest.raises(RtamtError, match="not audio"):
        AudioFile(tmp_path / name)


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_any_damage_gives_samples_or_one_error(tmp_path, suffix, capfd):
    rng, path = np.random.default_rng(0), write(tmp_path / f"a.{suffix}", 1, 24000)
    whole, read = path.read_bytes(), 0
    for _ in range(25):
        content = bytearray(
            whole[: rng.choice([len(whole), rng.integers(len(whole)), rng.integers(100)], p=[0.6, 0.3, 0.1])]
        )
        for at in rng.integers(rng.choice([100, len(whole)]), size=rng.integers(4)):
            content[at : at + 2] = rng.bytes(2)
        path.write_bytes(content)
        try:
            read += sum(map(len, AudioFile(path).blocks(RATE, rng.choice([0, 0.7]))))
        except RtamtError as error:
            assert path.name in str(error)
    assert read
    assert not capfd.readouterr().err
