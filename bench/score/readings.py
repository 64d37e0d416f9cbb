"""What a notation program made of a performance, read back from its MIDI and MusicXML, and how right that is."""

import itertools
import json
import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import mido
import mir_eval
import numpy as np

import rtamt
from bench.report import Figures
from rtamt.errors import RtamtError
from rtamt.midi.reader import from_messages, open_midi, read_midi
from rtamt.score.options import Metre

_WINDOW_S = 0.07


class Reading(NamedTuple):
    beats_s: np.ndarray
    barlines_s: np.ndarray
    metre: Metre  # that of the most bars
    fifths: int  # at the opening
    ties: int = 0
    notes: int = 0


def metre_class(metre: Metre) -> tuple[int, bool]:
    """Bars of two and four beats are one class."""
    return 2 if metre.beats == 4 else metre.beats, metre.is_compound


def _f_measure(true_s: np.ndarray, found_s: np.ndarray, notes: np.ndarray) -> float:
    """mir_eval's, between the first note and the last."""
    first_s, last_s = notes["onset_s"][0] - _WINDOW_S, notes["onset_s"][-1] + _WINDOW_S
    true_s, found_s = (each[(each >= first_s) & (each <= last_s)] for each in (true_s, found_s))
    return mir_eval.beat.f_measure(true_s, found_s, _WINDOW_S) if len(true_s) and len(found_s) else 0.0


def figures(true: Reading, found: Reading, notes: np.ndarray) -> Figures:
    return {
        "beat F": _f_measure(true.beats_s, found.beats_s, notes),
        "barline F": _f_measure(true.barlines_s, found.barlines_s, notes),
        "metre's class": float(metre_class(found.metre) == metre_class(true.metre)),
        "key signature": float(found.fifths == true.fifths),
    }


def _clock_by_notes(written: np.ndarray, played: np.ndarray) -> np.ndarray:
    """(quarters and seconds, points), by pairing in turn the strikes of each key that has them all."""
    pairs = [
        pair
        for pitch in np.unique(played["pitch"])
        if len(quarters := written["onset_s"][written["pitch"] == pitch]) == np.sum(played["pitch"] == pitch)
        for pair in zip(quarters, played["onset_s"][played["pitch"] == pitch], strict=True)
    ]
    groups = itertools.groupby(sorted(pairs), lambda pair: pair[0])
    clock = np.array([(at, np.median([time_s for _, time_s in group])) for at, group in groups]).T
    return np.stack([clock[0], np.maximum.accumulate(clock[1])])


def _read_back(stem: Path, played: np.ndarray | None = None) -> Reading:
    """Beats are timed by the tempo map or, for a program whose map leaves the recording, by the ``played`` notes."""
    midi = open_midi(stem.with_suffix(".mid"))
    messages = mido.merge_tracks(midi.tracks, skip_checks=True)
    timed = list(zip(np.cumsum([each.time for each in messages]) / midi.ticks_per_beat, messages, strict=True))
    end = timed[-1][0] + 1
    if played is None:
        tempos = {0.0: 500000} | {at: each.tempo for at, each in timed if each.type == "set_tempo"}
        quarters = np.r_[list(tempos), end]
        clock = np.stack([quarters, np.r_[0, np.cumsum(np.diff(quarters) * list(tempos.values()) / 1e6)]])
    else:
        clock = _clock_by_notes(from_messages(timed).notes, played)
    metres = {0.0: Metre(4, 4)}
    metres |= {at: Metre(each.numerator, each.denominator) for at, each in timed if each.type == "time_signature"}
    spans = list(zip(metres.items(), [*metres, end][1:], strict=True))
    beats, bars = (
        np.concatenate([np.arange(at, stop - 1e-6, float(getattr(metre, unit))) for (at, metre), stop in spans])
        for unit in ("beat", "bar")
    )
    lengths: dict[Metre, float] = defaultdict(float)
    for (at, metre), stop in spans:
        lengths[metre] += stop - at
    beats_s, barlines_s = (np.interp(each, clock[0], clock[1], left=-np.inf, right=np.inf) for each in (beats, bars))
    page = ElementTree.parse(stem.with_suffix(".musicxml"))
    return Reading(
        beats_s,
        barlines_s,
        max(lengths, key=lengths.__getitem__),
        int(page.findtext(".//key/fifths", "0")),
        len(page.findall(".//tie[@type='start']")),
        len(page.findall(".//pitch")) - len(page.findall(".//tie[@type='stop']")),
    )


def by_rtamt(take: Path, scratch: Path) -> Reading:
    result = rtamt.transcribe(take)
    for suffix in (".mid", ".musicxml"):
        result.save(scratch / f"score{suffix}", quantize=True, overwrite=True)
    return _read_back(scratch / "score")


def by_musescore(takes: Sequence[Path], scratch: Path, program: str) -> list[Reading]:
    """Its own MIDI import, with its default settings."""
    if not shutil.which(program):
        raise RtamtError(f"cannot find the program {program}: on Debian, install musescore3")
    stems = [scratch / f"musescore{number}" for number in range(len(takes))]
    jobs = [
        {"in": str(take.resolve()), "out": [f"{stem}.mid", f"{stem}.musicxml"]}
        for take, stem in zip(takes, stems, strict=True)
    ]
    (scratch / "jobs.json").write_text(json.dumps(jobs))
    headless = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    if subprocess.run([program, "-j", scratch / "jobs.json"], env=headless, capture_output=True).returncode:
        raise RtamtError(f"{program} could not import the performances")
    return [_read_back(stem, read_midi(take).notes) for take, stem in zip(takes, stems, strict=True)]
