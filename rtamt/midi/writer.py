"""Writing a one-track MIDI file, a part at a time, from messages timed in seconds."""

import re
import struct
from collections.abc import Iterable

import mido
from mido.midifiles.meta import encode_variable_int

from rtamt.midi.messages import message_for
from rtamt.notes import PEDAL, Performance

_TICKS_PER_BEAT = 960
_HEADER = struct.pack(">4sLHHH4s", b"MThd", 6, 0, 1, _TICKS_PER_BEAT, b"MTrk")
_OWN_TRACK = re.compile(
    rb"....\0\xff\x51\x03..."  # the length, and one tempo
    rb"(?:[\x80-\xff]*[\0-\x7f](?:[\x80-\x8f].\0|[\x90-\x9f].[^\0]|[\xb0-\xbf]\x40.))*+"  # notes and the pedal
    rb"\0\xff\x2f\0",
    re.DOTALL,
)


def is_own_file(content: bytes) -> bool:
    """Whether ``TrackWriter`` wrote this. Other programs add names or instruments, and use running status."""
    return content.startswith(_HEADER) and bool(_OWN_TRACK.fullmatch(content, len(_HEADER)))


class TrackWriter:
    """Keeps its messages encoded, so that writing the third hour costs no more than the first minute."""

    def __init__(self, tempo_bpm: float = 120, start_s: float = 0.0) -> None:
        self._start_s = start_s
        self._tempo = mido.bpm2tempo(tempo_bpm)
        self._track = bytearray([0, *mido.MetaMessage("set_tempo", tempo=self._tempo).bytes()])
        self._tick = 0

    def extend(self, messages: Iterable[mido.Message]) -> None:
        encoded, self._tick = self._encode(messages)
        self._track += encoded

    def content(self, tail: Iterable[mido.Message] = ()) -> bytes:
        """The file so far. ``tail`` follows in this copy only."""
        track = self._track + self._encode(tail)[0] + bytes([0, *mido.MetaMessage("end_of_track").bytes()])
        return _HEADER + struct.pack(">L", len(track)) + track

    def _encode(self, messages: Iterable[mido.Message]) -> tuple[bytearray, int]:
        encoded, tick = bytearray(), self._tick
        for message in messages:
            delta = max(0, mido.second2tick(message.time - self._start_s, _TICKS_PER_BEAT, self._tempo) - tick)
            encoded += bytes(encode_variable_int(delta) + message.bytes())
            tick += delta
        return encoded, tick


def as_midi(performance: Performance, midi_channel: int, tempo_bpm: float) -> bytes:
    # At one instant: notes end, then the pedal moves, then notes start, and those of no length end.
    events = [
        (time_s, 1, PEDAL, value)
        for press in performance.pedal_s.tolist()
        if press[0] < press[1]
        for time_s, value in zip(press, (127, 0), strict=True)
    ]
    for onset_s, offset_s, pitch, velocity in performance.notes.tolist():
        events += [(onset_s, 2, pitch, velocity), (offset_s, 0 if offset_s > onset_s else 3, pitch, 0)]
    messages = (message_for((midi_channel - 1, note), value, time_s) for time_s, _, note, value in sorted(events))
    return TrackWriter(tempo_bpm).content(messages)
