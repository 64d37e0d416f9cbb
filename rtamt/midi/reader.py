"""From MIDI messages and files to a performance."""

import bisect
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import mido
import numpy as np
from mido.midifiles.midifiles import DEFAULT_TEMPO

from rtamt.midi.messages import SUSTAIN_CONTROL, Voice
from rtamt.midi.smf import open_midi
from rtamt.notes import NOTE, Performance

MIDI_SUFFIXES = (".mid", ".midi")
_DRUM_CHANNEL = 9
_RESET_CONTROLLERS = 121
_ENDS_ALL_NOTES = (120, 123, 124, 125, 126, 127)  # All Sound Off, All Notes Off, and the changes of mode

_Move = tuple[float, int]  # a time, and a velocity or a pedal's position: 0 is up
_Row = tuple[float, float, int, int]


def from_messages(timed: Iterable[tuple[float, mido.Message]]) -> Performance:
    """What one piano would play of (time_s, message) events. Whatever is still down ends with the last event."""
    keys: defaultdict[Voice, list[_Move]] = defaultdict(list)
    pedals: defaultdict[int, list[_Move]] = defaultdict(list)
    rows: list[_Row] = []
    end_s = 0.0
    for time_s, message in timed:
        if not hasattr(message, "channel") or message.is_meta:
            continue
        end_s = max(end_s, time_s)
        if message.type in ("note_on", "note_off"):
            keys[message.channel, message.note].append((time_s, message.velocity * (message.type == "note_on")))
        elif message.is_cc(SUSTAIN_CONTROL):
            pedals[message.channel].append((time_s, message.value >= 64))
        # A track's opening reset may be merged in just after another track's first chord, which it is not meant for.
        elif message.is_cc(_RESET_CONTROLLERS) and (moves := pedals[message.channel]) and moves[-1][0] < time_s:
            moves.append((time_s, 0))
        elif message.is_cc() and message.control in _ENDS_ALL_NOTES:
            for (channel, pitch), moves in keys.items():
                if channel == message.channel and (over := bisect.bisect_left(moves, (time_s,))):
                    rows += _paired(moves[:over], pitch, time_s)
                    del moves[:over]
    rows += [row for (_, pitch), moves in keys.items() for row in _paired(moves, pitch, end_s)]
    played = {channel for channel, _ in keys} or pedals.keys()  # a pedal holds only its own channel's notes
    return Performance(_on_one_keyboard(rows), _presses([pedals[channel] for channel in played], end_s))


def _paired(moves: list[_Move], pitch: int, end_s: float) -> Iterator[_Row]:
    """One channel's notes of one pitch. Where they overlap, the first note-off belongs to the first note-on.

    Some programs send no note-off for a note that is struck again. Such strikes are found first, by matching
    as brackets are matched, since each would otherwise take the next note's end, and so on to the last.
    """
    unended, stray_s = list[int](), set[float]()
    for index, (time_s, velocity) in enumerate(moves):
        if velocity:
            unended.append(index)
        elif unended:
            unended.pop()
        else:
            stray_s.add(time_s)
    waiting, never_ended = deque[_Move](), set(unended)
    for index, (time_s, velocity) in enumerate(moves):
        if index in never_ended:
            if time_s in stray_s:  # a note of no length, with its end sorted first
                yield time_s, time_s, pitch, velocity
            else:  # it lasts until the key next moves
                yield time_s, moves[index + 1][0] if index + 1 < len(moves) else end_s, pitch, velocity
        elif velocity:
            waiting.append((time_s, velocity))
        elif waiting:
            onset_s, struck = waiting.popleft()
            yield onset_s, time_s, pitch, struck


def _on_one_keyboard(rows: list[_Row]) -> np.ndarray:
    """A key that is struck again ends its last note. Voices that strike it together are one note, the longest."""
    notes = np.array(rows, NOTE)
    notes = notes[np.lexsort([notes[name] for name in ("velocity", "offset_s", "onset_s", "pitch")])]
    same_key = notes["pitch"][1:] == notes["pitch"][:-1]
    next_s = np.r_[np.where(same_key, notes["onset_s"][1:], np.inf), np.inf][: len(notes)]
    notes["offset_s"] = np.minimum(notes["offset_s"], next_s)
    notes = notes[notes["onset_s"] < next_s]
    return notes[np.lexsort([notes["pitch"], notes["onset_s"]])]


def _presses(pedals: list[list[_Move]], end_s: float) -> np.ndarray:
    """The piano's one pedal is down while any channel's is."""
    spans = []
    for moves in pedals:
        changes = [next(run) for _, run in itertools.groupby([(0, 0), *moves, (end_s, 0)], lambda move: move[1])]
        spans += [(down[0], up[0]) for down, up in zip(changes[1::2], changes[2::2], strict=True)]
    presses: list[list[float]] = []
    for down_s, up_s in sorted(spans):
        if presses and down_s < presses[-1][1]:
            presses[-1][1] = max(presses[-1][1], up_s)
        else:
            presses.append([down_s, up_s])
    return np.array(presses).reshape(-1, 2)


def _timed(midi: mido.MidiFile) -> Iterator[tuple[float, mido.Message]]:
    """The tracks of a type 2 file play one after another, and those of any other together."""
    events: list[tuple[int, mido.Message]] = []
    for track in midi.tracks:
        start = events[-1][0] if events and midi.type == 2 else 0
        ticks = itertools.accumulate(message.time for message in track)
        events += ((start + tick, message) for tick, message in zip(ticks, track, strict=True))
    tempo, since, since_s = DEFAULT_TEMPO, 0, 0.0
    for tick, message in sorted(events, key=lambda event: event[0]):
        time_s = since_s + (tick - since) * tempo / (1e6 * midi.ticks_per_beat)
        if message.type == "set_tempo" and message.tempo:
            tempo, since, since_s = message.tempo, tick, time_s
        yield time_s, message


def drum_notes(midi: mido.MidiFile) -> int:
    """How many notes are drums: those on channel 10, unless the file is a take or has no others."""
    strikes = Counter(
        each.channel for track in midi.tracks for each in track if each.type == "note_on" and each.velocity
    )
    return 0 if len(strikes) == 1 or getattr(midi, "is_take", False) else strikes[_DRUM_CHANNEL]


def from_midi(midi: mido.MidiFile) -> Performance:
    """Every track, less the drums."""
    drums = _DRUM_CHANNEL if drum_notes(midi) else -1
    return from_messages(event for event in _timed(midi) if getattr(event[1], "channel", None) != drums)


def read_midi(path: Path) -> Performance:
    return from_midi(open_midi(path))
