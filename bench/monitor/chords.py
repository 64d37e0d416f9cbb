"""How the monitor's chord names read: how long each stays, and how soon a held chord gets its own."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench.accuracy.recordings import Conditions, Recording
from bench.accuracy.streaming import stream
from bench.report import Figures, Rows
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.monitor.chords import chord_of
from rtamt.monitor.harmony import Harmony

_FRAME_S = 0.03
_TOGETHER_S = 0.04
_HELD_S = 0.5
_PROMPT_S = 0.3

Event = tuple[float, float, int, int]  # when it came, and its own time, pitch and velocity


class Clip(NamedTuple):
    group: str
    truth: np.ndarray  # NOTE, lengthened by the pedal
    events: list[Event]


def heard(recordings: Sequence[Recording], model: str) -> Iterator[Clip]:
    for recording in recordings:
        audio, rate = recording.audio(Conditions())
        timed = stream(StreamingTranscriber(rate, model), audio)
        events = [(out_s, each.time, each.note, each.velocity) for out_s, each in timed if not each.is_cc()]
        yield Clip(recording.group, recording.truth(Conditions()).sustained(), events)


def as_played(notes: np.ndarray) -> list[Event]:
    """From an engine that makes no mistake."""
    moves = [(off, 0, pitch) for _, off, pitch, _ in notes.tolist()] + [(on, 1, p) for on, _, p, _ in notes.tolist()]
    return [(time_s, time_s, pitch, down) for time_s, down, pitch in sorted(moves)]


def names(events: list[Event]) -> list[str]:
    """What the page shows in each frame."""
    harmony, due, shown = Harmony(), deque(events), list[str]()
    while due:
        now_s = len(shown) * _FRAME_S
        while due and due[0][0] <= now_s:
            harmony.notice(*due.popleft()[1:])
        shown.append(harmony.name(now_s))
    return shown


def held_chords(notes: np.ndarray) -> Iterator[tuple[float, str]]:
    """Three pitch classes or more, struck together. With what rings on they make a chord, unchanged for ``_HELD_S``."""
    onsets_s, offsets_s = notes["onset_s"], notes["offset_s"]
    for start_s in onsets_s[np.diff(onsets_s, prepend=-np.inf) > _TOGETHER_S]:
        struck = notes["pitch"][(onsets_s >= start_s) & (onsets_s <= start_s + _TOGETHER_S)]
        sounds = (onsets_s < start_s + _HELD_S) & (offsets_s > start_s + 3 * _TOGETHER_S)
        steady = (onsets_s[sounds] <= start_s + _TOGETHER_S).all() and (offsets_s[sounds] > start_s + _HELD_S).all()
        if steady and len(set(struck % 12)) >= 3 and (chord := chord_of(notes["pitch"][sounds].tolist())):
            yield start_s, str(chord)


def _figures(clips: list[Clip]) -> Figures:
    stays_s, right, right_root, changes, length_s = [], [], [], 0, 0.0
    for clip in clips:
        shown = names(clip.events)
        runs = [(name, len(list(run))) for name, run in itertools.groupby(shown)]
        stays_s.append([frames * _FRAME_S for name, frames in runs if name] or [np.nan])
        changes, length_s = changes + len(runs) - 1, length_s + len(shown) * _FRAME_S
        for start_s, name in held_chords(clip.truth):
            prompt = shown[min(len(shown) - 1, int((start_s + _PROMPT_S) / _FRAME_S))]
            right.append(prompt == name)
            right_root.append(prompt.partition("/")[0] == name.partition("/")[0])
    return {
        "median stay s": float(np.nanmedian(np.concatenate(stays_s))),
        "in the worst clip s": float(np.nanmin([np.median(each) for each in stays_s])),
        "changes a second": changes / length_s,
        "held chords": len(right),
        "right by 0.3 s %": 100 * float(np.mean(right or np.nan)),
        "but for the bass %": 100 * float(np.mean(right_root or np.nan)),
    }


def by_group(clips: Iterable[Clip]) -> Rows:
    groups = defaultdict[str, list[Clip]](list)
    for clip in clips:
        groups[clip.group].append(clip)
    everything = [clip for each in groups.values() for clip in each]
    groups["all"] = everything
    groups["all, from the true notes"] = [clip._replace(events=as_played(clip.truth)) for clip in everything]
    return [(group, _figures(each)) for group, each in groups.items()]
