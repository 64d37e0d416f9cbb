"""A score as MIDI. Its tempo map puts each beat where it was played, so the file lines up with its recording."""

import io
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import mido
import numpy as np

from rtamt.midi.messages import SUSTAIN_CONTROL
from rtamt.score.arrange import LONGEST_S, Piece, Score

_TICKS = 960  # in a quarter
_SHORTEST_QUARTER_S = 0.0625  # DAWs stop at 999 beats a minute
_LONGEST_QUARTER_S = 16.0  # and MIDI's own field a little past this


class _Strike(NamedTuple):
    start: int
    end: int
    pitch: int
    velocity: int
    staff: int


def _beat_times_s(piece: Piece, from_s: float, until_s: float) -> np.ndarray:
    """Whole bars fill the time before the piece's first, and the beats before its first note give way."""
    per_bar, shortest_s = piece.metre.beats, _SHORTEST_QUARTER_S * float(piece.metre.beat)
    first = math.floor(min((voice[0].start for staff in piece.staves for voice in staff if voice), default=0))
    beats_s = np.minimum(piece.beats_s, until_s) - from_s
    bars = max(0, round((beats_s[first] * piece.tempo_bpm / 60 - first) / per_bar))
    if bars == first == 0 and beats_s[first] > per_bar * shortest_s:
        bars = 1
    times_s = np.r_[np.linspace(0, beats_s[first], bars * per_bar + first + 1), beats_s[first + 1 :]]
    earliest_s = np.arange(len(times_s)) * shortest_s
    return from_s + np.maximum.accumulate(np.r_[0, (times_s - earliest_s)[1:]]) + earliest_s


def _tick(piece: Piece, barline: int, place: Fraction | int) -> int:
    return barline + round(place * piece.metre.beat * _TICKS)


def _strikes(piece: Piece, barline: int) -> Iterator[_Strike]:
    """Grace notes start on the beat. The notes of a trill share its length, and those of a mordent its opening."""
    rows = piece.notes.tolist()
    for staff, voices in enumerate(piece.staves):
        for chord in (chord for voice in voices for chord in voice):
            start, end = (_tick(piece, barline, each) for each in (chord.start, chord.end))
            trilled = {rows[index][2] for index in chord.ornament}
            turns = sorted([*chord.ornament, *(index for index in chord.notes if rows[index][2] in trilled)])
            brief = max(1, min(_TICKS // 32, (end - start) // (len(chord.graces) + len(turns) + 1)))
            on = start + len(chord.graces) * brief
            step = max(1, min((end - on) // max(1, len(turns)), end if "trill-mark" in chord.signs else _TICKS // 8))
            spans = [(start + n * brief, start + (n + 1) * brief, index) for n, index in enumerate(chord.graces)]
            spans += [
                (on + n * step, end if each == turns[-1] else on + (n + 1) * step, each) for n, each in enumerate(turns)
            ]
            lifted = (on + end + 1) // 2 if "staccato" in chord.signs else end
            spans += [(on, lifted, index) for index in chord.notes if index not in turns]
            yield from (_Strike(down, up, rows[index][2], rows[index][3], staff) for down, up, index in spans)


def _signatures(piece: Piece, start: int, barline: int) -> Iterator[tuple[int, mido.MetaMessage]]:
    top, unit = piece.metre
    clocks = round(24 * piece.metre.beat)
    yield start, mido.MetaMessage("time_signature", numerator=top, denominator=unit, clocks_per_click=clocks)
    for bar, key in piece.keys.items():
        at = _tick(piece, barline, bar * piece.metre.beats) if bar else start
        yield at, mido.MetaMessage("key_signature", key=key.tonic + "m" * key.is_minor)


def as_quantised_midi(score: Score, midi_channel: int) -> bytes:
    def message(status: int, number: int, value: int) -> mido.Message:
        return mido.Message.from_bytes([status + midi_channel - 1, number, value])

    # Events are a tick, a rank and a message. At one instant notes end, then the pedal moves, then notes start.
    conductor: list[tuple[int, int, mido.Message]] = []
    hands: list[list[tuple[int, int, mido.Message]]] = [[], []]
    strikes: list[_Strike] = []
    ticks, seconds = [0], [0.0]
    limits_s = [piece.notes["onset_s"][0] - 1 for piece in score.pieces[1:]]
    for piece, until_s in zip(score.pieces, [*limits_s, np.inf], strict=True):
        times_s, start = _beat_times_s(piece, seconds[-1], until_s), ticks[-1]
        barline = _tick(piece, start, len(times_s) - len(piece.beats_s))
        conductor += [(at, 0, each) for at, each in _signatures(piece, start, barline)]
        for beat, length_s in enumerate(np.diff(times_s)):
            tempo = round(1e6 * min(length_s / piece.metre.beat, _LONGEST_QUARTER_S))
            conductor.append((ticks[-1], 0, mido.MetaMessage("set_tempo", tempo=tempo)))
            ticks.append(_tick(piece, start, beat + 1))
        seconds += times_s[1:].tolist()
        strikes += _strikes(piece, barline)
        for down, up in ((_tick(piece, barline, each) for each in press) for press in piece.pedal):
            pressed = min(down + _TICKS // 16, up - 1)  # late enough for the dampers to fall in a change
            hands[1] += [(at, 1, message(0xB0, SUSTAIN_CONTROL, value)) for at, value in ((pressed, 127), (up, 0))]
    ticks.append(ticks[-1] + round((ticks[-1] - ticks[-2]) * LONGEST_S / (seconds[-1] - seconds[-2])))
    seconds.append(seconds[-1] + LONGEST_S)  # the last tempo holds
    for onset_s, offset_s, pitch, velocity in score.strays.tolist():  # where they were heard, off the grid
        down, up = np.interp([onset_s, offset_s], seconds, ticks)
        strikes.append(_Strike(round(down), round(up), pitch, velocity, 0))

    again: dict[int, tuple[int, int]] = {}
    for start, end, pitch, velocity, staff in sorted(strikes, reverse=True):
        if pitch in again:  # the hands share one channel, and at one tick their tracks have no order
            end = min(end, again[pitch][0] - (again[pitch][1] != staff))
        start = max(0, min(start, end - 1))
        again[pitch] = start, staff
        hands[staff] += [(start, 2, message(0x90, pitch, velocity)), (max(end, start + 1), 0, message(0x80, pitch, 0))]

    midi = mido.MidiFile(ticks_per_beat=_TICKS)
    for name, events in (("Tempo", conductor), ("Right hand", hands[0]), ("Left hand", hands[1])):
        track, last = midi.add_track(name), 0
        for at, _, each in sorted(events, key=lambda event: event[:2]):
            track.append(each.copy(time=at - last))
            last = at
    midi.save(file=(buffer := io.BytesIO()))
    return buffer.getvalue()
