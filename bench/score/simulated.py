"""Sheet music from held-out scores, through the simulated player."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from bench.report import Figures, Rows
from bench.score import readings
from bench.score.readings import Reading
from rtamt.score.arrange import Piece, notate
from rtamt.score.options import ScoreOptions
from train.score import player
from train.score.player import Played
from train.score.sections import LEFT, RIGHT, Section, home_staves

_EXCERPT_S = 45.0


def excerpt(section: Section, seed: int) -> Played:
    """About ``_EXCERPT_S`` from its opening. Of a song, the piano part."""
    rng = np.random.default_rng(seed)
    section, _ = player.arranged(rng, section, as_written=True)
    starts = np.unique(section.notes["start"])
    return player.play(rng, section, 0, int(np.sum((starts - starts[0]) * section.quarter_s < _EXCERPT_S)))


def _places(pieces: Sequence[Piece], played: Played) -> tuple[np.ndarray, np.ndarray]:
    """The staff of each played note, or -1 if it is on none, and its quarters from its piece's first barline."""
    found = {
        piece.notes[index].item(): (staff, float(chord.start * piece.metre.beat))
        for piece in pieces
        for staff, voices in enumerate(piece.staves)
        for voice in voices
        for chord in voice
        for index in (*chord.notes, *chord.graces, *chord.ornament)
    }
    staves, quarters = np.array([found.get(note, (-1, 0)) for note in played.performance.notes.tolist()]).T
    return staves, quarters


def _right_gaps(true: np.ndarray, found: np.ndarray) -> float:
    """Of the gaps from each written onset to the next. A chord is where most of its notes were put."""
    starts, chord = np.unique(true, return_inverse=True)
    places = [np.quantile(found[chord == index], 0.5, method="lower") for index in range(len(starts))]
    return float(np.mean(np.abs(np.diff(starts) - np.diff(places)) < 0.005))


def figures(played: Played, guessed: Sequence[Piece], given: Sequence[Piece]) -> Figures:
    """``given`` were told the metre and the tempo."""
    metre, written, longest = played.metre, played.written, max(guessed, key=lambda piece: len(piece.notes))
    true = Reading(played.times_s(float(metre.beat)), played.times_s(float(metre.bar)), metre, played.fifths)
    beats_s = np.sort(np.concatenate([piece.beats_s for piece in guessed]))
    barlines_s = np.sort(np.concatenate([piece.beats_s[:: piece.metre.beats] for piece in guessed]))
    found = Reading(beats_s, barlines_s, longest.metre, guessed[0].key.fifths)
    known = np.isin(written["staff"], (RIGHT, LEFT))
    return readings.figures(true, found, played.performance.notes) | {
        "staff": float(np.mean(_places(guessed, played)[0][known] == home_staves(written)[known])),
        "gaps, given both": _right_gaps(written["start"][known], _places(given, played)[1][known]),
    }


def read(played: Played) -> Figures:
    told = ScoreOptions(float(np.clip(round(60 / played.beat_s), 20, 400)), str(played.metre))
    return figures(played, *(notate(played.performance, options).pieces for options in (ScoreOptions(), told)))


def compare(sections: Sequence[Section]) -> Rows:
    """Means over the pieces' openings, for each source and for all."""
    openings = [section for section in sections if section.is_opening] or sections
    rows = [read(excerpt(each, seed)) for seed, each in enumerate(tqdm(openings, leave=False, disable=None))]
    groups: dict[str, list[Figures]] = {}
    for section, row in zip(openings, rows, strict=True):
        groups.setdefault(section.work.partition("/")[0], []).append(row)
    return [
        (f"{source} ({len(group)})", {name: float(np.mean([row[name] for row in group])) for name in rows[0]})
        for source, group in (groups | {"all": rows}).items()
    ]
