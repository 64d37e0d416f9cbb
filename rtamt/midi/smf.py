"""From the bytes of a Standard MIDI File to mido's tracks.

mido's own parser refuses a file for an odd key signature, an unknown chunk, or running status after SysEx, and drops
the time before a meta event that it does not know. symusic loses notes in some of the same files.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import mido
from mido.midifiles.meta import build_meta_message

from rtamt.errors import RtamtError
from rtamt.midi.writer import is_own_file

_HEADER = b"MThd\0\0\0\6"
_END_OF_TRACK = b"\xff\x2f\0"
_DATA_BYTES = {0xC0: 1, 0xD0: 1, 0xF1: 1, 0xF2: 2, 0xF3: 1}  # other channel messages have two


class MidiFile(mido.MidiFile):
    """Always timed in beats. It holds the channel messages, and the meta events that make sense."""

    damaged = False  # it is cut short
    is_take = False  # rtamt wrote it, so every note was played on a piano, whatever its channel or pitch


def holds_midi(head: bytes) -> bool:
    """Whether a file that begins so is MIDI: bare, in RIFF, or behind a short wrapper such as MacBinary."""
    return head[8:12] == b"RMID" if head.startswith(b"RIFF") else head.startswith(b"MThd") or _HEADER in head[:512]


def open_midi(path: Path, file: IO[bytes] | None = None) -> MidiFile:
    """With ``file``, ``path`` is only its name."""
    try:
        content = file.read() if file else path.read_bytes()
    except OSError as error:
        raise RtamtError(f"cannot read {path} as MIDI: {error.strerror}") from error
    return parse(content, path)


def parse(content: bytes, name: object) -> MidiFile:
    start = content.find(b"MThd")
    if not holds_midi(content) or not 0 <= start <= len(content) - 14:
        raise RtamtError(f"cannot read {name} as MIDI: it has no MIDI header")
    kind, tracks, division = struct.unpack_from(">HHh", content, start + 8)
    midi = MidiFile(type=2 if kind == 2 else 1, ticks_per_beat=division)
    for body in _track_chunks(content, start):
        midi.tracks.append(track := mido.MidiTrack())
        try:
            track.extend(_events(body))
        except (IndexError, ValueError):
            midi.damaged = True
    midi.is_take = is_own_file(content)
    midi.damaged |= len(midi.tracks) < tracks
    if division < 0:
        _time_in_beats(midi, frames=-(division >> 8), ticks_per_frame=division & 0xFF)
    if not midi.ticks_per_beat:
        raise RtamtError(f"cannot read {name} as MIDI: its header gives a tick no length")
    if midi.damaged and sum(message.type == "note_on" for track in midi.tracks for message in track) < 2:
        raise RtamtError(f"cannot read {name} as MIDI: it is cut short before its second note")
    return midi


def _track_chunks(content: bytes, at: int) -> Iterator[bytes]:
    """A chunk's stated length is believed if it can be true. Otherwise the chunk runs up to the next track."""
    while at + 8 <= len(content):
        name, length = struct.unpack_from(">4sL", content, at)
        start, at = at + 8, at + 8 + length
        is_track = name == b"MTrk"
        if at > len(content) or not (content.endswith(_END_OF_TRACK, start, at) if is_track else name.isalnum()):
            at = found if (found := content.find(b"MTrk", start - 7)) >= 0 else len(content)
            if is_track:
                yield b"".join(content[start:at].partition(_END_OF_TRACK)[:2])
        elif is_track:
            yield content[start:at]


def _events(body: bytes) -> Iterator[mido.Message | mido.MetaMessage]:
    """Raises IndexError where the track is cut short, and ValueError where it makes no sense."""
    at = ticks = running = 0

    def number() -> int:
        nonlocal at
        value = 0
        for _ in range(5):
            value, at = value << 7 | body[at] & 0x7F, at + 1
            if body[at - 1] < 0x80:
                return value
        raise ValueError("a variable-length number does not end")

    def take(count: int) -> bytes:
        nonlocal at
        if (at := at + count) > len(body):
            raise IndexError("an event is cut short")
        return body[at - count : at]

    while at < len(body):
        ticks += number()
        status = take(1)[0] if body[at] >= 0x80 else running
        message = None
        if status == 0xFF:
            kind, data = take(1)[0], take(number())
            with suppress(IndexError, KeyError, ValueError, TypeError, mido.KeySignatureError):
                message = build_meta_message(kind, data)
        elif status in (0xF0, 0xF7):
            take(number())
        elif status > 0xF0:
            take(_DATA_BYTES.get(status, 0))
        else:
            running = status
            data = take(_DATA_BYTES.get(status & 0xF0, 2))
            message = mido.Message.from_bytes([status, *(min(byte, 127) for byte in data)])
        if message is not None:
            message.time, ticks = ticks, 0
            yield message
    if not body.endswith(_END_OF_TRACK):
        raise IndexError("the track has no end")


def _time_in_beats(midi: MidiFile, frames: int, ticks_per_frame: int) -> None:
    """SMPTE time has no tempo, so a beat becomes a second. 29 frames stands for 29.97."""
    frames, tempo = (30, 1_001_000) if frames == 29 else (frames, 1_000_000)
    midi.ticks_per_beat = frames * ticks_per_frame
    for track in midi.tracks:
        track[:] = [each.copy(tempo=tempo) if each.type == "set_tempo" else each for each in track]
        track.insert(0, mido.MetaMessage("set_tempo", tempo=tempo))
