"""The steps from a performance to a score."""

import itertools
import math
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from rtamt.errors import RtamtError, counted
from rtamt.notes import Performance
from rtamt.score import expression, hands, keys, pedal, rhythm
from rtamt.score.beats import Beats, find_beats
from rtamt.score.keys import Key
from rtamt.score.options import Metre, ScoreOptions, parse_grid, parse_metre, parse_pickup
from rtamt.score.ornaments import Ornament, find_ornaments
from rtamt.score.pieces import split_pieces
from rtamt.score.values import Chord
from rtamt.score.voices import write_voices

LONGEST_S = 2 * 3600
MOST_NOTES = 100_000


@dataclass(frozen=True, eq=False)
class Piece:
    """Places are in beats from the first barline, which with a pickup lies before the music starts."""

    notes: np.ndarray  # NOTE, as they were played
    spellings: np.ndarray  # of each note, on the line of fifths
    staves: list[list[list[Chord]]]  # the right hand's and the left's, each a moving and a held voice
    metre: Metre
    keys: dict[int, Key]  # from bar 0, and from each bar at which it changes
    tempo_bpm: float
    beats_s: np.ndarray  # when each beat was played, up to the last barline
    opening: Fraction = Fraction(0)  # where the music starts: past 0 only with a pickup
    pedal: list[tuple[Fraction, Fraction]] = field(default_factory=list)
    dynamics: list[tuple[Fraction, str]] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.keys[0]

    @property
    def bars(self) -> int:
        return (len(self.beats_s) - 1) // self.metre.beats

    def describe(self, given: ScoreOptions) -> str:
        changes = "".join(f", {key} from bar {bar + (not self.opening)}" for bar, key in self.keys.items() if bar)
        parts = (
            (f"{self.tempo_bpm:.0f} beats a minute", given.tempo_bpm),
            (f"{self.metre}{' with a pickup' * bool(self.opening)}", given.meter),
            (f"{self.key}{changes}", given.key),
        )
        bars = counted(self.bars, "bar")
        return ", ".join(
            [bars, *(text + " (guessed)" * (value is None and len(self.notes) > 0) for text, value in parts)]
        )


@dataclass(frozen=True, eq=False)
class Score:
    """The pieces of a recording. ``tempo_bpm``, ``metre``, ``key`` and ``bars`` are those of the first."""

    pieces: list[Piece]
    strays: np.ndarray  # NOTE: the faint notes in the pauses, which are on no page
    options: ScoreOptions

    @property
    def tempo_bpm(self) -> float:
        return self.pieces[0].tempo_bpm

    @property
    def metre(self) -> Metre:
        return self.pieces[0].metre

    @property
    def key(self) -> Key:
        return self.pieces[0].key

    @property
    def bars(self) -> int:
        return self.pieces[0].bars

    def __str__(self) -> str:
        lines = [piece.describe(self.options) for piece in self.pieces]
        if len(lines) > 1:
            numbered = enumerate(zip(self.pieces, lines, strict=True), start=1)
            lines = [f"{len(lines)} pieces", *(f"{n}. From {span(piece)}: {line}" for n, (piece, line) in numbered)]
        if count := len(self.strays):
            lines.append(f"{counted(count, 'faint note')} in the pauses left off the page")
        return "\n  ".join(lines)


def span(piece: Piece) -> str:
    """As a media player shows it."""
    first, last = math.floor(max(0, piece.notes["onset_s"][0])), math.ceil(piece.notes["offset_s"].max())
    return f"{first // 60}:{first % 60:02} to {last // 60}:{last % 60:02}"


def require_notatable(name: object, length_s: float, notes: int = 0) -> None:
    if length_s > LONGEST_S or notes > MOST_NOTES:
        raise RtamtError(
            f"{name} is past a score's limit of {LONGEST_S // 3600} hours and {MOST_NOTES:,} notes: split it"
        )


def notate(performance: Performance, options: ScoreOptions, start_s: float = 0.0) -> Score:
    """``start_s`` is where the performance starts on its recording's clock."""
    notes = performance.notes
    require_notatable("the music", notes["offset_s"].max(initial=0) - start_s, len(notes))
    if not len(notes):
        metre, tempo_bpm = parse_metre(options.meter or "4/4"), options.tempo_bpm or 120
        key, beats_s = keys.parse_key(options.key or "C"), np.arange(metre.beats + 1) * 60 / tempo_bpm
        empty = Piece(notes, np.zeros(0, int), [[[], []], [[], []]], metre, {0: key}, tempo_bpm, beats_s)
        return Score([empty], notes, options)
    pieces, strays = split_pieces(performance)
    return Score([_notate_piece(each, options) for each in pieces], strays, options)


def _as_written(played: Performance, beats: Beats, ornaments: dict[int, Ornament]) -> tuple[Performance, Beats]:
    """The written note of each ornament stands where it starts, and lasts as long as all of it."""
    notes, places = played.notes.copy(), beats.places.copy()
    for index, (_, further) in ornaments.items():
        notes["offset_s"][index] = notes["offset_s"][[index, *further]].max()
        places[index] = places[min(index, *further)]
        notes["pitch"][list(further)] = -1  # or the next strike of its key would end it
    return Performance(notes, played.pedal_s), beats._replace(places=places)


def _notate_piece(played: Performance, options: ScoreOptions) -> Piece:
    notes = played.notes
    pickup = None if options.pickup is None else parse_pickup(options.pickup)
    beats = find_beats(played, options.tempo_bpm, parse_metre(options.meter) if options.meter else None, pickup)
    metre, parts = beats.metre, hands.read_parts(played)
    left = hands.split_hands(notes, beats.places, parts.left)
    played = pedal.with_pedal(played)
    ornaments = find_ornaments(notes, beats.period_s)
    written, beats = _as_written(played, beats, ornaments)

    divisions = rhythm.allowed_divisions(metre, parse_grid(options.grid) if options.grid else None)
    shown = written.notes["pitch"] >= 0
    busier, other = sorted((np.flatnonzero(shown & ~left), np.flatnonzero(shown & left)), key=lambda hand: -len(hand))
    leading = rhythm.quantise(notes, busier, beats, divisions)
    rhythms = [leading, rhythm.quantise(notes, other, beats, divisions, leading)][:: -1 if left[busier[0]] else 1]
    placed = rhythms[0].starts | rhythms[1].starts
    placed |= {each: placed[index] for index, ornament in ornaments.items() for each in ornament.notes}
    starts = [placed[index] for index in range(len(notes))]
    staves = [write_voices(written, parts, each, beats, ornaments) for each in rhythms]
    expression.add_fermatas(staves, beats)

    # However long the last chord rings, the score ends with its bar, or the next if it is struck late in it.
    ringing = max(chord.end for staff in staves for voice in staff for chord in voice)
    end = Fraction(math.ceil(min(ringing, Fraction(math.floor(max(starts)) + 2)) / metre.beats) * metre.beats)
    first = min(starts) // metre.beats * metre.beats
    places = np.array(starts, float) - first
    bars = (places // metre.beats).astype(int)
    found = (
        {0: keys.parse_key(options.key)} if options.key else keys.find_keys(notes, bars, beats.period_s * metre.beats)
    )
    spellings = np.zeros(len(notes), int)
    for bar, stop in itertools.pairwise([*found, bars.max() + 1]):
        inside = (bars >= bar) & (bars < stop)
        spellings[inside] = keys.spell(notes["pitch"][inside], places[inside], found[bar])

    def moved(voice: list[Chord]) -> list[Chord]:
        return [chord._replace(start=chord.start - first, end=min(chord.end, end) - first) for chord in voice]

    return Piece(
        notes,
        spellings,
        [[moved(voice) for voice in staff] for staff in staves],
        metre,
        found,
        options.tempo_bpm or 60 / beats.period_s,
        beats.seconds(np.arange(first, int(end) + 1)),
        _opening([start - first for start in starts], metre, is_given=pickup is not None),
        [(down - first, up - first) for down, up in pedal.pedal_marks(played, starts, beats, end)],
        [(start - first, mark) for start, mark in expression.find_dynamics(notes["velocity"], starts, beats)],
    )


def _opening(starts: list[Fraction], metre: Metre, *, is_given: bool) -> Fraction:
    """Music that starts early in its bar gets rests, and so does a first beat that is cut into triplets."""
    start = min(starts)
    if (start < Fraction(metre.beats, 3) and not is_given) or max(starts) < metre.beats:
        return Fraction(0)
    is_plain = all((each * metre.beat).denominator % 3 for each in starts if each < math.floor(start) + 1)
    return start if is_plain else Fraction(math.floor(start))
