"""A score as MIDI. Its tempo map puts each beat where it was played, so the file lines up with its recording."""

import io
import math
from fractions import Fraction

import mido
import numpy as np

from rtamt.midi.messages import SUSTAIN_CONTROL
from rtamt.score.arrange import Score

_TICKS = 960  # in a quarter
_SHORTEST_QUARTER_S = 0.0625  # DAWs stop at 999 beats a minute
_LONGEST_QUARTER_S = 16.0  # and MIDI's own field a little past this


def _beat_times_s(score: Score) -> np.ndarray:
    """From time 0. Whole bars fill the time before the score's first, and the beats before its first note give way."""
    per_bar, shortest_s = score.metre.beats, _SHORTEST_QUARTER_S * float(score.metre.beat)
    first = math.floor(min((voice[0].start for staff in score.staves for voice in staff if voice), default=0))
    first_s = score.beats_s[first]
    bars = max(0, round((first_s * score.tempo_bpm / 60 - first) / per_bar))
    if bars == first == 0 and first_s > per_bar * shortest_s:
        bars = 1
    times_s = np.r_[np.linspace(0, first_s, bars * per_bar + first + 1), score.beats_s[first + 1 :]]
    earliest_s = np.arange(len(times_s)) * shortest_s
    return np.maximum.accumulate(np.r_[0, (times_s - earliest_s)[1:]]) + earliest_s


def as_quantised_midi(score: Score, midi_channel: int) -> bytes:
    times_s = _beat_times_s(score)
    lead, metre = len(times_s) - len(score.beats_s), score.metre

    def tick(place: Fraction | int) -> int:
        return round((lead + place) * metre.beat * _TICKS)

    def message(status: int, number: int, value: int) -> mido.Message:
        return mido.Message.from_bytes([status + midi_channel - 1, number, value])

    conductor = [
        (0, 0, mido.MetaMessage("time_signature", numerator=metre.top, denominator=metre.unit)),
        (0, 0, mido.MetaMessage("key_signature", key=score.key.tonic + "m" * score.key.is_minor)),
    ]
    for beat, length_s in enumerate(np.diff(times_s), start=-lead):
        tempo = round(1e6 * min(length_s / metre.beat, _LONGEST_QUARTER_S))
        conductor.append((tick(beat), 0, mido.MetaMessage("set_tempo", tempo=tempo)))

    strikes = []  # start, end, note and staff
    for staff, voices in enumerate(score.staves):
        for chord in (chord for voice in voices for chord in voice):
            start, end = tick(chord.start), tick(chord.end)
            step = max(1, min(_TICKS // 32, (end - start) // (len(chord.graces) + 1)))
            strikes += [
                [start + n * step, start + (n + 1) * step, index, staff] for n, index in enumerate(chord.graces)
            ]
            strikes += [[start + len(chord.graces) * step, end, index, staff] for index in chord.notes]
    # At one instant: notes end, then the pedal moves, then notes start.
    hands: list[list[tuple[int, int, mido.Message]]] = [[], []]
    again: dict[int, tuple[int, int]] = {}
    for start, end, index, staff in sorted(strikes, reverse=True):
        _, _, pitch, velocity = score.notes[index].tolist()
        if pitch in again:  # the hands share one channel, and at one tick their tracks have no order
            end = min(end, again[pitch][0] - (again[pitch][1] != staff))
        start = max(0, min(start, end - 1))
        again[pitch] = start, staff
        hands[staff] += [(start, 2, message(0x90, pitch, velocity)), (max(end, start + 1), 0, message(0x80, pitch, 0))]
    for down, up in score.pedal:
        pressed = min(tick(down) + _TICKS // 16, tick(up) - 1)  # late enough for the dampers to fall in a change
        hands[1] += [(at, 1, message(0xB0, SUSTAIN_CONTROL, value)) for at, value in ((pressed, 127), (tick(up), 0))]

    midi = mido.MidiFile(ticks_per_beat=_TICKS)
    for name, events in (("Tempo", conductor), ("Right hand", hands[0]), ("Left hand", hands[1])):
        track, last = midi.add_track(name), 0
        for at, _, each in sorted(events, key=lambda event: event[:2]):
            track.append(each.copy(time=at - last))
            last = at
    midi.save(file=(buffer := io.BytesIO()))
    return buffer.getvalue()
