"""Sheet music: flatten sequenced pieces to bare notes in seconds, blur their timing, and compare what comes back."""

from collections.abc import Sequence
from typing import NamedTuple

import mir_eval
import numpy as np
from tqdm import tqdm

from bench.report import Figures
from rtamt.errors import RtamtError
from rtamt.notes import Performance
from rtamt.score.arrange import notate
from rtamt.score.options import Metre, ScoreOptions
from train.score.sequenced import Section

EXCERPT_S = 45.0
_SHORTEST_S = 15.0
_NAIVE_BPM = 120


class Excerpt(NamedTuple):
    name: str
    played: Performance  # no tracks, tempo, metre, key or pedal
    quarters: np.ndarray  # where each note is written
    left: np.ndarray
    beats_s: np.ndarray
    barlines_s: np.ndarray
    metre: Metre
    fifths: int

    @property
    def tempo_bpm(self) -> int:
        return int(np.clip(round(60 / np.median(np.diff(self.beats_s))), 20, 400))


class Reading(NamedTuple):
    quarters: np.ndarray
    left: np.ndarray
    beats_s: np.ndarray
    metre: Metre
    fifths: int


def excerpts(sections: Sequence[Section], jitter_s: float) -> list[Excerpt]:
    """Each piece's opening, up to ``EXCERPT_S`` or its first change of metre or key signature."""
    found = []
    for index, section in enumerate(sections):
        notes, quarters = section.performed().notes, section.score.notes["onset_s"]
        inside = (notes["onset_s"] < EXCERPT_S) & (quarters < section.key_quarters)
        notes = notes[inside]
        if not section.is_opening or notes["onset_s"].max(initial=0) < _SHORTEST_S or section.metre.top > 12:
            continue
        slip_s = 1 + np.random.default_rng(index).normal(0, jitter_s, len(notes))
        notes["onset_s"] += slip_s
        notes["offset_s"] += slip_s
        order = np.lexsort([notes["pitch"], notes["onset_s"]])
        beats_s, barlines_s = (
            1 + np.interp(np.arange(0, quarters[inside][-1] + 1e-6, float(step)), *section.clock)
            for step in (section.metre.beat, section.metre.bar)
        )
        written = quarters[inside][order], section.left[inside][order]
        found.append(
            Excerpt(
                section.name, Performance(notes[order]), *written, beats_s, barlines_s, section.metre, section.fifths
            )
        )
    if not found:
        raise RtamtError("no piece by those composers is long enough: each needs a folder named for its composer")
    return found


def read(excerpt: Excerpt, *, given: bool) -> Reading:
    score = notate(excerpt.played, ScoreOptions(excerpt.tempo_bpm, str(excerpt.metre)) if given else ScoreOptions())
    quarters, left = np.zeros((2, len(score.notes)))
    for staff, voices in enumerate(score.staves):
        for chord in (chord for voice in voices for chord in voice):
            quarters[chord.notes + chord.graces], left[chord.notes + chord.graces] = (
                chord.start * score.metre.beat,
                staff,
            )
    return Reading(quarters, left, score.beats_s, score.metre, score.key.fifths)


def read_naively(excerpt: Excerpt, *, given: bool) -> Reading:
    """One tempo from the first note on, a grid of sixteenths, the split at middle C, 4/4 and no key signature."""
    notes = excerpt.played.notes
    tempo_bpm, metre = (excerpt.tempo_bpm, excerpt.metre) if given else (_NAIVE_BPM, Metre(4, 4))
    onset_s = notes["onset_s"]
    quarters = np.round(4 * (onset_s - onset_s[0]) * tempo_bpm / 60 * float(metre.beat)) / 4
    return Reading(quarters, notes["pitch"] < 60, np.arange(onset_s[0], onset_s[-1] + 0.1, 60 / tempo_bpm), metre, 0)


def _f_measure(true_s: np.ndarray, found_s: np.ndarray, notes: np.ndarray) -> float:
    """mir_eval's, at its 70 ms, between the first note and the last."""
    first_s, last_s = notes["onset_s"][0] - 0.07, notes["onset_s"][-1] + 0.07
    true_s, found_s = (each[(each >= first_s) & (each <= last_s)] for each in (true_s, found_s))
    return mir_eval.beat.f_measure(true_s, found_s) if len(true_s) and len(found_s) else 0.0


def _right_gaps(excerpt: Excerpt, reading: Reading) -> float:
    """Of the gaps from each written onset to the next. A chord is where most of its notes were put."""
    ticks = np.round(480 * excerpt.quarters).astype(int)
    true, chord = np.unique(ticks, return_inverse=True)
    found = [np.quantile(reading.quarters[chord == index], 0.5, method="lower") for index in range(len(true))]
    return float(np.mean(np.abs(np.diff(true) - 480 * np.diff(found)) <= 2))


def figures(excerpt: Excerpt, guessed: Reading, given: Reading) -> Figures:
    beats_s, notes, known = excerpt.beats_s, excerpt.played.notes, excerpt.left >= 0
    doubled_s = np.sort(np.r_[beats_s, (beats_s[1:] + beats_s[:-1]) / 2])
    levels = [_f_measure(each, guessed.beats_s, notes) for each in (beats_s, doubled_s, beats_s[::2], beats_s[1::2])]
    return {
        "staff": float(np.mean(guessed.left[known] == excerpt.left[known])),
        "key signature": float(guessed.fifths == excerpt.fifths),
        "beat F, or 2x or half": max(levels),
        "beat F": levels[0],
        "barline F": _f_measure(excerpt.barlines_s, guessed.beats_s[:: guessed.metre.beats], notes),
        "beats a bar": float(
            (guessed.metre.beats, guessed.metre.is_compound) == (excerpt.metre.beats, excerpt.metre.is_compound)
        ),
        "gaps, given both": _right_gaps(excerpt, given),
    }


def compare(found: Sequence[Excerpt]) -> list[tuple[str, Figures]]:
    """Means over the excerpts."""
    table = []
    for label, reader in (("rtamt", read), ("naive", read_naively)):
        rows = [
            figures(each, reader(each, given=False), reader(each, given=True))
            for each in tqdm(found, unit="piece", leave=False, disable=None)
        ]
        table.append((label, {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}))
    return table
