"""A simulated player: from a written passage to notes in seconds, as a pianist and then a transcriber leave them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from rtamt.notes import NOTE, Performance
from rtamt.score.features import moving_mean
from rtamt.score.options import Metre
from train.score.sections import LEFT, RIGHT, SINGER, UNKNOWN, Section, Sign

Rng = np.random.Generator


class Played(NamedTuple):
    performance: Performance
    written: np.ndarray  # WRITTEN, for each played note; one that is in no score has an UNKNOWN staff
    metre: Metre
    fifths: int
    clock: np.ndarray  # (quarters and seconds, points)

    def times_s(self, step: float) -> np.ndarray:
        """When each multiple of ``step`` quarters was played."""
        first, last = self.clock[0, [0, -1]] / step
        return np.interp(step * np.arange(np.ceil(first - 1e-4), last + 1e-4), *self.clock)

    @property
    def beat_s(self) -> float:
        quarters, seconds = self.clock
        span = min(float(self.metre.beat), np.ptp(quarters))
        starts = np.linspace(quarters[0], quarters[-1] - span, 32)
        lengths_s = np.interp(starts + span, quarters, seconds) - np.interp(starts, quarters, seconds)
        return float(np.median(lengths_s) * float(self.metre.beat) / span)


def _drift(rng: Rng, count: int, memory: float) -> np.ndarray:
    """Noise of unit variance that wanders over about ``memory`` steps."""
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=count), zi=[keep * rng.normal()])[0]


def _edges(notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each note is the lowest of those that start with it, and whether the highest."""
    moves = np.diff(notes["start"]) > 0
    return np.r_[True, moves], np.r_[moves, True]


def arranged(rng: Rng, section: Section, *, as_written: bool = False) -> tuple[Section, bool]:
    """A song becomes its piano part, or takes in the tune, or becomes a beginner's piece. Returns whether the last."""
    notes, chance = section.notes, rng.random()
    sung, left = notes["staff"] == SINGER, notes["staff"] == LEFT
    if as_written or sung.sum() < 24 or chance < 0.3:
        return (replace(section, notes=notes[~sung]) if (~sung).sum() >= 24 else section), False
    is_simple = chance > 0.78
    kept = sung | left if chance > 0.62 else np.ones(len(notes), bool)
    metre, quarter_s, notes = section.metre, section.quarter_s, notes.copy()
    if is_simple:
        # A primer writes its tune in quarters, over a bass that moves once or twice a bar.
        pace = np.median(np.diff(np.unique(notes["start"][sung])))
        if pace < 0.6 * metre.beat and not metre.is_compound and metre.beats != 3:
            metre = Metre(4, 2 * metre.unit)
        if metre.is_compound and rng.random() < 0.3:
            metre = Metre(3, metre.unit)
        step = float(metre.bar) / (2 if metre.beats == 4 and rng.random() < 0.4 else 1)
        bass = left & (notes["start"] % step == 0) & (_edges(notes)[0] | (rng.random() < 0.4))
        notes["length"][bass] = step
        kept = sung | (bass & (rng.random() < 0.8))
        quarter_s = rng.uniform(0.42, 0.85) * (1.4 if metre.is_compound else 1) / float(metre.beat)
        notes["signs"] &= Sign.GRACE
    notes["staff"][sung] = RIGHT
    return replace(section, notes=notes[kept], metre=metre, quarter_s=quarter_s), is_simple


def passage(section: Section, first: int, onsets: int) -> np.ndarray:
    """So many onsets, from that of note ``first``. Voices in unison strike one key."""
    notes = section.notes[np.searchsorted(section.notes["start"], section.notes["start"][first]) :][: 8 * onsets]
    notes = notes[np.cumsum(_edges(notes)[0]) <= onsets]
    is_grace = notes["signs"] & Sign.GRACE
    return notes[np.r_[True, (np.diff(notes["start"]) > 0) | (np.diff(notes["pitch"]) != 0) | (np.diff(is_grace) != 0)]]


def _clock(rng: Rng, section: Section, notes: np.ndarray, rubato: float, *, is_pupil: bool) -> np.ndarray:
    """When each onset is played, and the end of the last note."""
    quarters = np.unique(np.r_[notes["start"], (notes["start"] + notes["length"]).max() + 0.01])
    gaps, middles, count = np.diff(quarters), (quarters[1:] + quarters[:-1]) / 2, len(quarters) - 1
    beat, bar = float(section.metre.beat), float(section.metre.bar)
    beat_s = section.quarter_s * beat
    # Slow music is played slower than its mark more often than fast music is played faster.
    beat_s *= rng.lognormal(0.04 + 0.16 * np.clip(np.log(beat_s / 0.6), 0, 1) + 0.15 * is_pupil, 0.15)
    beat_s = float(np.clip(beat_s, max(0.22, 0.065 * beat / np.quantile(gaps, 0.25)), 3.0))
    beats = ((middles - quarters[0] // bar * bar) / beat).astype(int)

    slowing = 0.07 * _drift(rng, beats[-1] + 1, rng.uniform(3, 12))[beats] + 0.05 * _drift(rng, count, 3)
    slowing += rng.normal(0, 0.035, section.metre.beats)[beats % section.metre.beats]  # a dance's lilt
    phrase = bar * rng.choice([1, 2, 2, 4, 4, 8])
    slowing += rng.uniform(0, 0.3) * np.abs(2 * (middles / phrase % 1) - 0.9) ** 3
    for span, most in ((bar, 0.16), (beat, 0.08)):  # a breath before the beat, and a lingering on it
        on = np.abs((quarters + 1e-3) % span) < 2e-3
        slowing += (rng.uniform(-0.2, 1) * most * on[1:] + rng.uniform(-0.2, 1) * most * on[:-1]) * (gaps < span)
    for end in rng.choice(np.ceil(quarters / bar) * bar, rng.poisson(count / 120)):  # a ritardando
        towards = 1 - (end - middles) / (bar * rng.uniform(0.4, 1.5))
        slowing += rng.uniform(0.15, 0.6) * np.where(towards < 1, towards.clip(0), 0) ** 2
    slowing *= rubato
    if section.clock is not None:
        sequenced = np.log(np.diff(np.interp(quarters, *section.clock)) / gaps + 1e-3)
        slowing = 0.75 * slowing + rng.uniform(0.3, 1.2) * (sequenced - np.median(sequenced)).clip(-0.7, 1.2)
    # Long notes are cut short or short ones hurried, and no two are even.
    slowing += rng.normal(-0.02, 0.05) * np.log(gaps / np.median(gaps)).clip(-1.5, 1.5)
    slowing += rng.normal(0, 0.015 + 0.035 * rubato + 0.04 * is_pupil, count)
    gaps_s = gaps * beat_s / beat * np.exp(slowing - np.median(slowing))

    paused = np.searchsorted(quarters, (notes["start"] + notes["length"])[notes["signs"] & Sign.FERMATA > 0] - 1e-3) - 1
    gaps_s[paused] += rng.uniform(0.2, 2) * min(beat_s, 1)
    odds = (0.015 if is_pupil else 0.002 * rubato) * (1 + 3 * (quarters[1:] % bar == 0))
    gaps_s += (rng.random(count) < odds) * rng.lognormal(-0.6, 0.7, count)
    return np.stack([quarters, np.r_[0, np.cumsum(gaps_s)]])


def _velocities(rng: Rng, notes: np.ndarray, metre: Metre) -> np.ndarray:
    bottom, top = _edges(notes)
    count, accent = len(notes), rng.uniform(-0.3, 1)
    velocity = rng.uniform(42, 75) + 9 * _drift(rng, count, 60) + rng.uniform(0, 0.5) * (notes["pitch"] - 62)
    velocity += rng.uniform(2, 16) * (top & (notes["staff"] != LEFT)) + rng.uniform(0, 6) * bottom
    velocity += rng.uniform(0, 5) * np.log2(notes["length"].clip(0.1) / np.median(notes["length"].clip(0.1))).clip(
        -1, 2
    )
    velocity += accent * sum(4 * (notes["start"] % float(span) == 0) for span in (metre.beat, metre.bar))
    if notes["velocity"].all() and rng.random() < 0.7:
        velocity = notes["velocity"].astype(float)
    return velocity + rng.normal(0, rng.uniform(3, 8), count)


def _pedal(rng: Rng, notes: np.ndarray, clock: np.ndarray, metre: Metre) -> np.ndarray:
    """It is changed on a new bass note or a new harmony, and more readily on the beat."""
    firsts = np.flatnonzero(_edges(notes)[0])
    start, bass = notes["start"][firsts], notes["pitch"][firsts].astype(float)
    chroma = np.add.reduceat(np.eye(12)[notes["pitch"] % 12], firsts)
    new = (moving_mean(chroma, 0, 3) * (moving_mean(chroma, 4, 0) == 0)).sum(axis=1) / moving_mean(chroma, 0, 3).sum(1)
    urge = 3 * new + np.tanh((moving_mean(bass - bass.mean(), 3, 4) - bass + bass.mean()) / 8) * 1.5
    urge += sum(1.3 * (start % float(span) == 0) for span in (metre.beat, metre.bar)) + rng.logistic(0, 0.6, len(start))
    changes_s = np.interp(start[urge > rng.uniform(2.2, 4)], *clock)
    changes_s = changes_s[np.diff(changes_s, prepend=-1) > 0.3]
    down_s = changes_s[:-1] + rng.uniform(0.06, 0.22, len(changes_s[1:]))
    up_s = changes_s[1:] + rng.normal(0.01, 0.025, len(down_s)).clip(-0.05, 0.05)
    up_s = np.where(rng.random(len(up_s)) < rng.random() ** 2, down_s + (up_s - down_s) * rng.uniform(0.3, 0.8), up_s)
    return np.c_[down_s, up_s][_drift(rng, len(up_s) + 1, 8)[1:] < rng.uniform(-0.5, 2.5)]


def _touch(rng: Rng, notes: np.ndarray, clock: np.ndarray, pedal_s: np.ndarray, rubato: float) -> np.ndarray:
    """The notes in seconds: with melody lead, spread chords, grace notes, and the fingers' own lengths."""
    count, (bottom, top) = len(notes), _edges(notes)
    played = np.zeros(count, NOTE)
    onset_s = np.interp(notes["start"], *clock)
    length_s = np.interp(notes["start"] + notes["length"], *clock) - onset_s
    chord = np.cumsum(bottom) - 1
    rank, is_left = np.arange(count) - np.flatnonzero(bottom)[chord], notes["staff"] == LEFT
    size, room_s = np.bincount(chord)[chord], np.diff(clock[1])[chord]
    onset_s += rng.normal(0, rng.uniform(0.003, 0.012), count) - rng.uniform(0, 0.03) * top * ~is_left
    apart_s = rng.normal(0, 0.004 + 0.012 * rubato, count) - (rng.random(count) < 0.02 * rubato) * rng.uniform(
        0.04, 0.14
    )
    onset_s += is_left * apart_s[chord] * np.minimum(1, room_s / 0.25)
    is_rolled = np.bincount(chord, notes["signs"] & Sign.ARPEGGIO) > 0
    is_rolled = (is_rolled | (rng.random(len(is_rolled)) < 0.025 * rubato))[chord]
    onset_s += is_rolled * (rank - 0.7 * (size - 1)) * np.minimum(rng.uniform(0.025, 0.08), room_s / size / 1.5)

    is_grace = notes["signs"] & Sign.GRACE > 0
    graces = np.flatnonzero(is_grace)
    to_come = np.searchsorted(chord[graces], chord[graces], "right") - np.arange(len(graces))
    before_s = np.r_[1, np.diff(clock[1])][chord[graces]]
    onset_s[graces] -= to_come * np.minimum(
        rng.uniform(0.06, 0.13), 0.8 * before_s / np.bincount(chord[graces])[chord[graces]]
    )

    legato = rng.uniform(0.65, 1.05) + rng.uniform(0.05, 0.25) * _drift(rng, count, 25)
    length_s *= (legato * rng.lognormal(0, rng.uniform(0.05, 0.25), count)).clip(0.2, 1.08)
    length_s += rng.uniform(-0.01, 0.05) + (rng.random(count) < rng.uniform(-0.1, 0.1)) * rng.exponential(0.25, count)
    is_short = (notes["signs"] & Sign.STACCATO > 0) | is_grace
    length_s[is_short] = np.minimum(0.6 * length_s, rng.uniform(0.05, 0.16, count))[is_short]
    let_go = Performance(played, pedal_s).pedal_down(onset_s + 0.25) & (rng.random(count) < rng.random())
    length_s[let_go] = np.minimum(length_s, rng.lognormal(-1, 0.5, count))[let_go]
    played["onset_s"], played["offset_s"], played["pitch"] = onset_s, onset_s + length_s.clip(0.04), notes["pitch"]
    return played


def _ornaments(rng: Rng, notes: np.ndarray, played: np.ndarray, clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Trills and mordents, written out. Their added notes are in no score."""
    sources, times_s, steps = [], [], []
    for index in np.flatnonzero(notes["signs"] & (Sign.TRILL | Sign.MORDENT)):
        start, length, _, _, signs, _ = notes[index].tolist()
        pace_s, room_s = rng.uniform(0.06, 0.1), np.ptp(np.interp([start, start + length], *clock))
        count = max(2, int(room_s / pace_s) - 1) if signs & Sign.TRILL else 2
        pace_s = min(pace_s, max(0.04, room_s / 3))
        played["offset_s"][index] = played["onset_s"][index] + pace_s
        sources += [index] * count
        times_s += list(played["onset_s"][index] + pace_s * np.arange(1, count + 1))
        steps += list(np.arange(1, count + 1) % 2 * rng.integers(1, 3))
    added, unwritten = played[sources], notes[sources]
    added["onset_s"], added["offset_s"], added["pitch"] = times_s, np.add(times_s, 0.07), added["pitch"] + steps
    unwritten["start"], unwritten["staff"] = np.interp(times_s, clock[1], clock[0]), UNKNOWN
    return np.r_[notes, unwritten], np.r_[played, added]


def _transcribed(rng: Rng, notes: np.ndarray, played: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Soft notes are lost, partials are taken for notes, and ends are rough."""
    count, rate = len(notes), rng.uniform(0, 0.1)
    played["offset_s"] = played["onset_s"] + (played["offset_s"] - played["onset_s"]) * rng.lognormal(0, 0.25, count)
    kept = rng.random(count) > rate * np.exp((played["velocity"].mean() - played["velocity"]) / 20)
    kept[[0, -1]] = True
    haunted = rng.random(count) < rate / 3
    false, unwritten = played[haunted], notes[haunted]
    false["pitch"] += rng.choice([12, 12, -12, 19, 7], len(false))
    false["velocity"] -= 15
    unwritten["staff"] = UNKNOWN
    return np.r_[notes[kept], unwritten], np.r_[played[kept], false]


def play(rng: Rng, section: Section, first: int, onsets: int, *, is_pupil: bool = False) -> Played:
    """``onsets`` of the section's onsets, from that of its note ``first``."""
    notes, metre = passage(section, first, onsets), section.metre
    is_pupil = is_pupil or rng.random() < 0.08
    rubato = rng.choice([0.15, 0.5, 1, 1.6], p=[0.1, 0.35, 0.35, 0.2]) * (0.5 if is_pupil else 1)
    clock = _clock(rng, section, notes, rubato, is_pupil=is_pupil)
    pedal_s = np.zeros((0, 2))
    if rng.random() < (0.15 if is_pupil else 0.75):
        inside = (section.pedal[:, 1] > clock[0, 0]) & (section.pedal[:, 0] < clock[0, -1])
        is_sequenced = inside.any() and rng.random() < 0.6
        pedal_s = np.interp(section.pedal[inside], *clock) if is_sequenced else _pedal(rng, notes, clock, metre)
    played = _touch(rng, notes, clock, pedal_s, rubato)
    played["velocity"] = 64 if rng.random() < 0.08 else _velocities(rng, notes, metre)
    notes, played = _ornaments(rng, notes, played, clock)
    if rng.random() < 0.4:
        notes, played = _transcribed(rng, notes, played)
    played["velocity"] = played["velocity"].clip(1, 127)
    order = np.lexsort([played["pitch"], played["onset_s"]])
    shift_s = 1 - played["onset_s"].min()
    for time in ("onset_s", "offset_s"):
        played[time] += shift_s
    performance = Performance(played[order], pedal_s + shift_s)
    if rng.random() < 0.15:  # as in a live take, where the pedal only lengthens notes
        performance = Performance(performance.sustained())
    return Played(performance, notes[order], metre, section.fifths, clock + np.array([[0], [shift_s]]))
