"""Writing a one-track MIDI file, a part at a time, from messages timed in seconds."""

import struct
from collections.abc import Iterable

import mido
from mido.midifiles.meta import encode_variable_int

_TICKS_PER_BEAT = 960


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
        return struct.pack(">4sLHHH4sL", b"MThd", 6, 0, 1, _TICKS_PER_BEAT, b"MTrk", len(track)) + track

    def _encode(self, messages: Iterable[mido.Message]) -> tuple[bytearray, int]:
        encoded, tick = bytearray(), self._tick
        for message in messages:
            delta = max(0, mido.second2tick(message.time - self._start_s, _TICKS_PER_BEAT, self._tempo) - tick)
            encoded += bytes(encode_variable_int(delta) + message.bytes())
            tick += delta
        return encoded, tick
