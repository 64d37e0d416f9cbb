"""Writing a one-track MIDI file, a part at a time, from messages timed in seconds."""

import struct
from collections.abc import Iterable

import mido
from mido.midifiles.meta import encode_variable_int

from rtamt.midi.messages import message_for
from rtamt.notes import PEDAL, Performance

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


def as_midi(performance: Performance, midi_channel: int, tempo_bpm: float) -> bytes:
    # At one instant: notes end, then the pedal moves, then notes start.
    events = [
        (time_s, 1, PEDAL, value)
        for press in performance.pedal_s.tolist()
        for time_s, value in zip(press, (127, 0), strict=True)
    ]
    for onset_s, offset_s, pitch, velocity in performance.notes.tolist():
        events += [(onset_s, 2, pitch, velocity), (offset_s, 0, pitch, 0)]
    messages = (message_for((midi_channel - 1, note), value, time_s) for time_s, _, note, value in sorted(events))
    return TrackWriter(tempo_bpm).content(messages)
