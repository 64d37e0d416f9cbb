"""The steps from a performance to a score."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rtamt.errors import RtamtError
from rtamt.notes import Performance
from rtamt.score import keys, pedal, rhythm
from rtamt.score.beats import find_beats
from rtamt.score.hands import split_hands
from rtamt.score.keys import Key
from rtamt.score.options import Metre, ScoreOptions, parse_grid, parse_metre
from rtamt.score.voices import Chord, write_voices

LONGEST_S = 2 * 3600
MOST_NOTES = 100_000


@dataclass(frozen=True, eq=False)
class Score:
    """Places are in beats from the first barline, which with a pickup lies before the music starts."""

    notes: np.ndarray  # NOTE, as they were played
    spellings: np.ndarray  # of each note, on the line of fifths
    staves: list[list[list[Chord]]]  # the right hand's and the left's, each a moving and a held voice
    pedal: list[tuple[Fraction, Fraction]]
    metre: Metre
    key: Key
    tempo_bpm: float
    beats_s: np.ndarray  # when each beat was played, up to the last barline
    opening: Fraction  # where the music starts: past 0 only with a pickup
    options: ScoreOptions

    @property
    def bars(self) -> int:
        return (len(self.beats_s) - 1) // self.metre.beats

    def __str__(self) -> str:
        given = self.options
        parts = (
            (f"{self.tempo_bpm:.0f} beats a minute", given.tempo_bpm),
            (f"{self.metre}{' with a pickup' * bool(self.opening)}", given.meter),
            (str(self.key), given.key),
        )
        bars = f"{self.bars} bar{'s' * (self.bars != 1)}"
        return ", ".join(
            [bars, *(text + " (guessed)" * (value is None and len(self.notes) > 0) for text, value in parts)]
        )


def require_notatable(name: object, length_s: float, notes: int = 0) -> None:
    if length_s > LONGEST_S or notes > MOST_NOTES:
        raise RtamtError(
            f"{name} is past a score's limit of {LONGEST_S // 3600} hours and {MOST_NOTES:,} notes: split it"
        )


def notate(performance: Performance, options: ScoreOptions) -> Score:
    notes = performance.notes
    require_notatable("the music", notes["offset_s"].max(initial=0), len(notes))
    metre = parse_metre(options.meter) if options.meter else None
    key = keys.parse_key(options.key) if options.key else None
    if not len(notes):
        metre, tempo_bpm = metre or Metre(4, 4), options.tempo_bpm or 120
        beats_s = np.arange(metre.beats + 1) * 60 / tempo_bpm
        empty: list[list[list[Chord]]] = [[[], []], [[], []]]
        return Score(
            notes, np.zeros(0, int), empty, [], metre, key or Key(0, False), tempo_bpm, beats_s, Fraction(0), options
        )

    beats = find_beats(performance, options.tempo_bpm, metre)
    metre, key, left = beats.metre, key or keys.find_key(notes), split_hands(notes)
    divisions = rhythm.allowed_divisions(metre, parse_grid(options.grid) if options.grid else None)
    busier, other = sorted((np.flatnonzero(~left), np.flatnonzero(left)), key=lambda hand: -len(hand))
    leading = rhythm.quantise(notes, busier, beats, divisions)
    rhythms = [leading, rhythm.quantise(notes, other, beats, divisions, leading)][:: -1 if left[busier[0]] else 1]
    starts = [rhythms[is_left].starts[index] for index, is_left in enumerate(left.tolist())]

    performance = pedal.with_pedal(performance)
    staves = [write_voices(performance, each, beats) for each in rhythms]
    # However long the last chord rings, the score ends with its bar, or the next if it is struck late in it.
    ringing = max(chord.end for staff in staves for voice in staff for chord in voice)
    end = Fraction(math.ceil(min(ringing, math.floor(max(starts)) + max(2, metre.beats)) / metre.beats) * metre.beats)
    first = min(starts) // metre.beats * metre.beats
    marks = pedal.pedal_marks(performance, starts, beats.times_s, end)

    def moved(voice: list[Chord]) -> list[Chord]:
        return [chord._replace(start=chord.start - first, end=min(chord.end, end) - first) for chord in voice]

    return Score(
        notes,
        keys.spell(notes["pitch"], np.array(starts, float), key),
        [[moved(voice) for voice in staff] for staff in staves],
        [(down - first, up - first) for down, up in marks],
        metre,
        key,
        options.tempo_bpm or 60 / beats.period_s,
        np.interp(np.arange(first, int(end) + 1), np.arange(len(beats.times_s)), beats.times_s),
        _opening([start - first for start in starts], metre),
        options,
    )


def _opening(starts: list[Fraction], metre: Metre) -> Fraction:
    """Music that starts early in its bar gets rests, and so does a first beat that is cut into triplets."""
    start = min(starts)
    if start < Fraction(metre.beats, 3) or max(starts) < metre.beats:
        return Fraction(0)
    is_plain = all((each * metre.beat).denominator % 3 for each in starts if each < math.floor(start) + 1)
    return start if is_plain else Fraction(math.floor(start))
