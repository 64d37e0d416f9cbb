"""A score as MusicXML: one piano part on two staves."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from statistics import mean
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rtamt.errors import printable
from rtamt.score import keys
from rtamt.score.arrange import Score
from rtamt.score.values import Value, bar_values
from rtamt.score.voices import Chord

_DIVISIONS = 192  # of a quarter
_NAMES = ("breve", "whole", "half", "quarter", "eighth", "16th", "32nd", "64th", "128th", "256th")
_TYPES = {Fraction(2) ** (3 - index): name for index, name in enumerate(_NAMES)}
_ACCIDENTALS = ("flat-flat", "flat", "natural", "sharp", "double-sharp")
_CLEFS = {"G": "2", "F": "4"}
_LONG_REST_BARS = 4
_CLEF_CHANGE = 7.0  # in semitones of ledger lines


def _add(parent: Element, path: str, text: object = None, **attributes: str) -> Element:
    """A new child or, with ``a/b``, a line of them. Returns the last."""
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    parent.attrib, parent.text = attributes, None if text is None else str(text)
    return parent


def _by_bar(voice: list[Chord], beats: int) -> dict[int, list[Chord]]:
    bars = defaultdict(list)
    for chord in voice:
        for bar in range(chord.start // beats, -(-chord.end // beats)):
            bars[bar].append(chord)
    return bars


def _clefs(bars: list[list[int]], usual: str) -> list[str]:
    """For each bar's pitches: the fewest ledger lines for the fewest changes."""
    costs = {clef: _CLEF_CHANGE / 2 * (clef != usual) for clef in _CLEFS}
    came = []
    for pitches in bars:
        came.append({clef: min(costs, key=lambda last: costs[last] + _CLEF_CHANGE * (last != clef)) for clef in _CLEFS})
        outside = {
            "G": mean(max(0, 59 - each) for each in pitches or [60]),
            "F": mean(max(0, each - 62) for each in pitches or [60]),
        }
        costs = {
            clef: costs[last] + _CLEF_CHANGE * (last != clef) + outside[clef] + 1.5 * (clef != usual)
            for clef, last in came[-1].items()
        }
    clefs = [min(costs, key=costs.__getitem__)]
    for choices in came[:0:-1]:
        clefs.append(choices[clefs[-1]])
    return clefs[::-1]


class _Writer:
    def __init__(self, score: Score) -> None:
        self._score = score
        self._pitch: list[int] = score.notes["pitch"].tolist()
        self._spelling: list[int] = score.spellings.tolist()
        self._voices = [[_by_bar(voice, score.metre.beats) for voice in staff] for staff in score.staves]
        self._clefs = [
            _clefs([self._pitches(staff[0][bar] + staff[1][bar]) for bar in range(score.bars)], usual)
            for staff, usual in zip(self._voices, _CLEFS, strict=True)
        ]
        self._pedal: dict[int, list[tuple[Fraction, str]]] = defaultdict(list)
        downs, ups = ({mark[side] for mark in score.pedal} for side in (0, 1))
        for place in sorted(downs | ups):
            kind = "stop" if place not in downs else "change" if place in ups else "start"
            bar = -(-place // score.metre.beats) - 1 if kind == "stop" else place // score.metre.beats
            self._pedal[bar].append((place - bar * score.metre.beats, kind))
        self._pauses = dict(self._long_rests())

    def _long_rests(self) -> Iterator[tuple[int, int]]:
        """The first bar and the length of each long run of empty ones."""

        def is_empty(bar: int) -> bool:
            same_clefs = all(clefs[bar] == clefs[bar - 1] for clefs in self._clefs)
            return (
                same_clefs and not self._pedal[bar] and not any(voice[bar] for staff in self._voices for voice in staff)
            )

        for empty, run in itertools.groupby(range(1, self._score.bars - 1), is_empty):
            if empty and len(bars := list(run)) >= _LONG_REST_BARS:
                yield bars[0], len(bars)

    def _pitches(self, chords: list[Chord]) -> list[int]:
        return [self._pitch[index] for chord in chords for index in chord.notes]

    def _line(self, index: int) -> tuple[str, int]:
        """A note's letter and octave."""
        return keys.letter(self._spelling[index]), (self._pitch[index] - keys.sharps(self._spelling[index])) // 12 - 1

    def bar(self, part: Element, bar: int) -> None:
        score = self._score
        is_pickup = bool(score.opening) and bar == 0
        measure = _add(
            part, "measure", number=str(bar + (not score.opening)), **({"implicit": "yes"} if is_pickup else {})
        )
        self._heading(measure, bar)
        start = score.opening if is_pickup else 0
        ticks = int((score.metre.beats - start) * score.metre.beat * _DIVISIONS)
        for place, kind in self._pedal[bar]:
            direction = _add(measure, "direction", placement="below")
            _add(direction, "direction-type/pedal", type=kind, line="yes")
            if offset := int((place - start) * score.metre.beat * _DIVISIONS):
                _add(direction, "offset", min(offset, ticks - _DIVISIONS // 16), sound="yes")
            _add(direction, "staff", 2)

        for staff, (moving, held) in enumerate(self._voices, start=1):
            voices = [moving[bar], held[bar]] if held[bar] else [moving[bar]]
            written = [bar_values(chords, score.metre, bar, score.opening) for chords in voices]
            accidentals = self._accidentals([value for values in written for value in values])
            heights = [mean(self._pitches(chords) or [0]) for chords in voices]
            for number, values in enumerate(written):
                if staff > 1 or number:
                    _add(measure, "backup/duration", ticks)
                stem = (
                    None if not (held[bar] and moving[bar]) else "up" if (heights[0] > heights[1]) != number else "down"
                )
                if not (voices[number] or is_pickup):
                    note = _add(measure, "note", **({"print-object": "no"} if held[bar] else {}))
                    _add(note, "rest", measure="yes")
                    for tag, text in (("duration", ticks), ("voice", 4 * staff - 3), ("staff", staff)):
                        _add(note, tag, text)
                    continue
                for value in values:
                    self._value(measure, value, staff, number, stem, accidentals)
        if bar == score.bars - 1:
            _add(_add(measure, "barline", location="right"), "bar-style", "light-heavy")

    def _heading(self, measure: Element, bar: int) -> None:
        score = self._score
        if bar in self._pauses:
            _add(measure, "attributes/measure-style/multiple-rest", self._pauses[bar])
        changed = [staff for staff, clefs in enumerate(self._clefs) if bar == 0 or clefs[bar] != clefs[bar - 1]]
        if not changed:
            return
        attributes = _add(measure, "attributes")
        if bar == 0:
            _add(attributes, "divisions", _DIVISIONS)
            key, time = _add(attributes, "key"), _add(attributes, "time")
            _add(key, "fifths", score.key.fifths)
            _add(key, "mode", "minor" if score.key.is_minor else "major")
            _add(time, "beats", score.metre.top)
            _add(time, "beat-type", score.metre.unit)
            _add(attributes, "staves", 2)
            direction = _add(measure, "direction", placement="above")
            metronome = _add(direction, "direction-type/metronome")
            dot = Fraction(3, 2) if score.metre.is_compound else 1
            unit = Fraction(1) if score.metre.beat >= dot else Fraction(1, 2)  # the two that every font has
            _add(metronome, "beat-unit", _TYPES[unit])
            if score.metre.is_compound:
                _add(metronome, "beat-unit-dot")
            _add(metronome, "per-minute", round(score.tempo_bpm * score.metre.beat / (unit * dot)))
            _add(direction, "staff", 1)
            _add(direction, "sound", tempo=f"{score.tempo_bpm * float(score.metre.beat):.1f}")
        for staff in changed:
            clef = _add(attributes, "clef", number=str(staff + 1))
            _add(clef, "sign", self._clefs[staff][bar])
            _add(clef, "line", _CLEFS[self._clefs[staff][bar]])

    def _accidentals(self, values: list[Value]) -> set[int]:
        """The notes of one staff and bar that need one."""
        fifths = self._score.key.fifths
        signature = {keys.letter(each): keys.sharps(each) for each in range(fifths - 1, fifths + 6)}
        current: dict[tuple[str, int], int] = {}
        needed = set()
        for value in sorted(values, key=lambda value: value.start):
            for index in (*value.chord.graces, *value.chord.notes) if value.chord and not value.tied_from else ():
                line, sharps = self._line(index), keys.sharps(self._spelling[index])
                if current.get(line, signature[line[0]]) != sharps:
                    needed.add(index)
                current[line] = sharps
        return needed

    def _head(self, note: Element, index: int) -> None:
        pitch, (letter, octave) = _add(note, "pitch"), self._line(index)
        _add(pitch, "step", letter)
        if sharps := keys.sharps(self._spelling[index]):
            _add(pitch, "alter", sharps)
        _add(pitch, "octave", octave)

    def _accidental(self, note: Element, index: int, needed: set[int]) -> None:
        if index in needed:
            needed.remove(index)  # a tied note shows it once
            _add(note, "accidental", _ACCIDENTALS[keys.sharps(self._spelling[index]) + 2])

    def _value(
        self, measure: Element, value: Value, staff: int, voice: int, stem: str | None, needed: set[int]
    ) -> None:
        chord, voice_name = value.chord, 4 * staff - 3 + voice
        for grace in chord.graces if chord and not value.tied_from else ():
            note = _add(measure, "note")
            _add(note, "grace", slash="yes")
            self._head(note, grace)
            _add(note, "voice", voice_name)
            _add(note, "type", "eighth")
            self._accidental(note, grace, needed)
            _add(note, "staff", staff)
        ties = ["stop"] * value.tied_from + ["start"] * value.tied_on
        for place, index in enumerate(chord.notes if chord else [-1]):
            is_hidden = voice > 0 and not chord  # a held voice's rests would only be clutter
            note = _add(measure, "note", **({"print-object": "no"} if is_hidden else {}))
            if place:
                _add(note, "chord")
            if chord:
                self._head(note, index)
            else:
                _add(note, "rest")
            _add(note, "duration", int(value.length * _DIVISIONS))
            for tie in ties:
                _add(note, "tie", type=tie)
            _add(note, "voice", voice_name)
            _add(note, "type", _TYPES[value.plain])
            if value.dotted:
                _add(note, "dot")
            self._accidental(note, index, needed)
            if value.triplet:
                squeeze = _add(note, "time-modification")
                _add(squeeze, "actual-notes", 3)
                _add(squeeze, "normal-notes", 2)
            if stem and chord:
                _add(note, "stem", stem)
            _add(note, "staff", staff)
            for level, beam in enumerate(() if place else value.beams, start=1):
                _add(note, "beam", beam, number=str(level))
            if marks := [("tied", tie) for tie in ties] + [("tuplet", end) for end in value.bracket if not place]:
                notations = _add(note, "notations")
                for tag, kind in marks:
                    _add(notations, tag, type=kind)


def as_musicxml(score: Score, title: str) -> bytes:
    root = Element("score-partwise", version="4.0")
    _add(root, "work/work-title", printable(title))
    _add(root, "identification/encoding/software", "rtamt")
    _add(_add(root, "part-list/score-part", id="P1"), "part-name", "Piano", **{"print-object": "no"})
    part, writer = _add(root, "part", id="P1"), _Writer(score)
    for bar in range(score.bars):
        writer.bar(part, bar)
    ElementTree.indent(root, " ")
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True)
