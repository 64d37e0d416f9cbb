"""MIDI files as DAWs, keyboards and notation programs write them."""

import io
import struct

import mido
import numpy as np
import pytest
from mido.midifiles.meta import encode_variable_int

import rtamt
from rtamt import RtamtError
from rtamt.midi.messages import message_for
from rtamt.midi.reader import from_messages, from_midi, read_midi
from rtamt.midi.smf import parse
from rtamt.midi.writer import TrackWriter, as_midi
from rtamt.notes import Performance, note_array
from tests.helpers import assert_notes

END = b"\xff\x2f\0"
UNUSED = [
    b"\xff\x60\x03abc",  # an unknown meta event
    b"\xff\x59\x02\x63\x05",  # a key signature that means nothing
    b"\xff\x54\x05\xff\x7f\x7f\x7f\x7f",  # nor does this SMPTE offset
    b"\xff\x58\x01\x04",  # a time signature, cut short
    b"\xff\x51\x00",  # a tempo of no bytes
    b"\xff\x01\x05\xc9MTrk",
    b"\xf0\x05\x7e\x7f\x09\x01\xf7",
    b"\xf7\x01\xf8",
    b"\xfe",
]


def chunk(name, content):
    return name + struct.pack(">L", len(content)) + content


def track(events, *, running=False):
    """From (tick, bytes), in order."""
    body, last, status = b"", 0, None
    for tick, event in events:
        body += bytes(encode_variable_int(tick - last)) + event[running and event[0] == status :]
        last, status = tick, event[0] if event[0] < 0xF0 else status
    return chunk(b"MTrk", body + b"\0" + END)


def smf(*tracks, kind=1, division=500, between=b""):
    """A tick is a millisecond, until the tempo changes."""
    return chunk(b"MThd", struct.pack(">HHh", kind, len(tracks), division)) + between + between.join(tracks)


def on(pitch, velocity=70, channel=0):
    return bytes([0x90 + channel, pitch, velocity])


def off(pitch, channel=0):
    return bytes([0x80 + channel, pitch, 64])


def control(number, value, channel=0):
    return bytes([0xB0 + channel, number, value])


def tempo(microseconds):
    return b"\xff\x51\x03" + microseconds.to_bytes(3)


def read(*events):
    return from_midi(parse(smf(track(events)), "a.mid"))


SCALE = [event for n in range(8) for event in ((500 * n, on(60 + n)), (500 * n + 400, off(60 + n)))]


@pytest.mark.parametrize("seed", range(150))
def test_a_random_performance_is_read_back_however_it_is_written(seed, tmp_path):
    rng = np.random.default_rng(seed)
    channels = rng.choice([0, 1, 5, 15], rng.integers(1, 4), replace=False).tolist()
    tracks, rows = [[] for _ in channels], []
    for pitch in range(60, 64):
        # In ticks, which are even so that the tempo can be halved.
        starts, habit = np.cumsum(rng.integers(5, 40, 12) * 10).tolist(), rng.choice(["late", "absent", "doubled"])
        for start, again in zip(starts, [*starts[1:], None], strict=True):
            legato = again and rng.random() < 0.6
            end, velocity = again if legato else start + 40, int(rng.integers(1, 128))
            rows.append((start / 1000, end / 1000, pitch, velocity))
            voice = pitch % len(channels) if habit == "absent" else rng.integers(len(channels))
            channel, events = channels[voice], tracks[voice]
            if habit == "doubled" and rng.random() < 0.3:
                events += [(start, on(pitch, velocity, channel)), (start, off(pitch, channel))]
            events.append((start, on(pitch, velocity, channel)))
            if not (legato and habit == "absent"):
                ending = on(pitch, 0, channel) if rng.random() < 0.5 else off(pitch, channel)
                events.append((end + (int(rng.choice([0, 2, 30])) if legato else 0), ending))
    tracks[0] += [(300, control(64, 100, channels[0])), (900, control(*[(64, 20), (121, 0)][seed % 2], channels[0]))]
    tracks[0] += [(0, on(30, 9, channels[0])), (20, control(int(rng.choice([120, 123, 127])), 0, channels[0]))]
    tracks[-1] += [(500, control(64, 0, 3))]
    for events in tracks:
        events += [(2 * int(rng.integers(4000)), UNUSED[index]) for index in rng.integers(len(UNUSED), size=6)]
        events.append((10**7, b"\xff\x01\x04late"))
    division = int(rng.choice([500, -25 * 256 + 40]))
    if division > 0:  # from 1 s, a tick is twice as long
        tracks = [[(min(tick, 500 + tick // 2), event) for tick, event in events] for events in tracks]
    tracks.insert(0, [(1000, tempo(1_000_000))])
    kind = rng.integers(2)
    tracks = tracks if kind else [[event for events in tracks for event in events]]
    written = [track(sorted(events, key=lambda event: event[0]), running=rng.random() < 0.5) for events in tracks]
    content = smf(*written, kind=kind, division=division, between=rng.choice([0, 1]) * chunk(b"XFIH", b"MTrk, not"))
    wrapped = [
        content,
        content + bytes(77),
        bytes(128) + content,
        b"RIFF" + struct.pack("<L", len(content) + 12) + b"RMIDdata" + struct.pack("<L", len(content)) + content,
    ]
    (path := tmp_path / rng.choice(["a.mid", "a.kar", "a.wav", "a"])).write_bytes(wrapped[rng.integers(4)])
    result = rtamt.transcribe(path)
    assert_notes(result.notes, [(0, 0.02, 30, 9), *rows], atol=1e-9)
    np.testing.assert_allclose(result.pedal_s, [[0.3, 0.9]])
    assert not result.notices


def test_messages_as_sequencers_write_them():
    def on(note, velocity=70):
        return mido.Message("note_on", note=note, velocity=velocity)

    def pedal(value):
        return mido.Message("control_change", control=64, value=value)

    events = [(0, on(60)), (0, on(60)), (1, on(60)), (1, on(60, 0)), (1, pedal(64)), (2, on(60, 0)), (2, pedal(63))]
    performance = from_messages([*events, (2, on(50)), (2, on(50, 0)), (3, on(70)), (4, pedal(0))])
    assert performance.notes.tolist() == [(0, 1, 60, 70), (1, 2, 60, 70), (2, 2, 50, 70), (3, 4, 70, 70)]
    assert performance.pedal_s.tolist() == [[1, 2]]


def test_each_channel_has_its_own_pedal_and_its_own_all_notes_off():
    heard = read(
        *((0, event) for event in (on(60), on(62, channel=1), control(64, 127), control(121, 0), control(123, 0))),
        *((100, event) for event in (control(64, 0, 1), control(123, 0, 1))),
        (1000, control(64, 127, 1)),
        (2000, control(64, 0)),
        (3000, control(64, 0, 1)),
        (4000, control(64, 127, 2)),  # on a channel with no notes
        (5000, off(60)),
    )
    assert heard.notes.tolist() == [(0, 5, 60, 70), (0, 0.1, 62, 70)]
    assert heard.pedal_s.tolist() == [[0, 3]]


def test_a_note_with_no_end_lasts_until_the_music_stops():
    heard = read((0, on(40)), *SCALE, (10**7, b"\xff\x01\x04late"), (10**7, b"\xff\x20\x01\x00"))
    assert heard.notes[0].tolist() == (0, 3.9, 40, 70)


def test_the_tracks_of_a_type_2_file_follow_each_other():
    heard = from_midi(parse(smf(track(SCALE), track(SCALE), kind=2), "a.mid"))
    assert heard.notes["onset_s"][[7, 8]].tolist() == [3.5, 3.9]


def test_drop_frame_time():
    heard = from_midi(parse(smf(track([(3000, on(60))]), division=-29 * 256 + 100), "a.mid"))
    assert heard.notes["onset_s"].tolist() == [1.001]


@pytest.mark.parametrize("length", [0, 20, 2**32 - 1])
def test_a_track_whose_stated_length_is_wrong(length):
    content = smf(b"MTrk" + struct.pack(">L", length) + track(SCALE)[8:], track([(0, on(30))]))
    assert len(from_midi(midi := parse(content, "a.mid")).notes) == 9
    assert not midi.damaged


def test_a_file_that_is_cut_short_gives_what_it_holds_and_says_so():
    content = smf(track(SCALE))
    whole = content.index(on(61)) + 3
    with pytest.raises(RtamtError, match="cut short before"):
        rtamt.transcribe(io.BytesIO(content[: whole - 1]))
    for length in range(whole, len(content)):
        result = rtamt.transcribe(io.BytesIO(content[:length]))
        assert result.notes["pitch"].tolist() == [pitch for pitch in range(60, 68) if on(pitch) in content[:length]]
        assert result.damaged and "cut short" in result.notices[0]


def test_any_damage_gives_notes_or_one_error():
    rng, whole, refused = np.random.default_rng(0), smf(track([(0, each) for each in UNUSED] + SCALE), track(SCALE)), 0
    for _ in range(500):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(len(whole), size=4)] = rng.integers(256, size=4)
        try:
            notes = from_midi(parse(content.tobytes(), "a.mid")).notes
            assert (notes["onset_s"] <= notes["offset_s"]).all()
        except RtamtError:
            refused += 1
    assert refused < 100


@pytest.mark.parametrize("read", [read_midi, rtamt.transcribe])
def test_a_file_that_is_not_midi_is_named(tmp_path, read):
    (tmp_path / "take.mid").write_text("words")
    with pytest.raises(RtamtError, match=r"take\.mid as MIDI"):
        read(tmp_path / "take.mid")


def test_drums_and_notes_off_the_keyboard_are_counted():
    others = [(0, event) for event in (on(36, channel=9), on(38, channel=9), on(12), on(120), on(121))]
    result = rtamt.transcribe(io.BytesIO(smf(track(others + SCALE), kind=0, division=960)))
    assert result.notes["pitch"].tolist() == list(range(60, 68))
    assert result.notices == (
        "the open file: left out 2 notes on channel 10, as drums",
        "the open file: left out 3 notes outside the range A0-C8",
    )


def test_a_take_keeps_every_note_whatever_its_channel_or_pitch(tmp_path):
    voices = [(0, 60), (0, 0), (9, 11), (9, 64), (9, 127), (15, 109)]
    messages = [message_for(voice, 70 * (1 - up), n + up / 2) for n, voice in enumerate(voices) for up in (0, 1)]
    (tmp_path / "take.mid").write_bytes(TrackWriter().content([message_for((0, -1), 127, 0), *messages]))
    result = rtamt.transcribe(tmp_path / "take.mid")
    assert (result.notes["pitch"].tolist(), result.notices) == ([pitch for _, pitch in voices], ())
    result.save(tmp_path / "take.musicxml")
    score = (tmp_path / "take.musicxml").read_text()
    assert score.count("<pitch>") - score.count('<tie type="stop"') == len(voices)
    assert len(rtamt.transcribe(tmp_path / "take.mid", note_range=(21, 108)).notes) == 2


def test_a_note_or_a_press_of_no_length_leaves_nothing_down():
    written = as_midi(Performance(note_array([(1, 1, 60, 70), (2, 3, 62, 70)]), np.array([[1.0, 1.0]])), 1, 120)
    messages = [each for each in mido.MidiFile(file=io.BytesIO(written)) if not each.is_meta]
    assert [each.type for each in messages] == ["note_on", "note_off"] * 2
