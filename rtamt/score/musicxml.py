"""A score as MusicXML: one piano part on two staves."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from statistics import fmean
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rtamt.errors import printable
from rtamt.score import clefs, keys
from rtamt.score.arrange import Piece, Score, span
from rtamt.score.values import Chord, Value, bar_values

_DIVISIONS = 192  # of a quarter
_NAMES = ("breve", "whole", "half", "quarter", "eighth", "16th", "32nd", "64th", "128th", "256th")
_TYPES = {Fraction(2) ** (3 - index): name for index, name in enumerate(_NAMES)}
_ACCIDENTALS = ("flat-flat", "flat", "natural", "sharp", "double-sharp")
_CLEF_LINES = {"G": "2", "F": "4"}
_SIGNS = {"staccato": "articulations/staccato", "fermata": "fermata"}  # the rest are ornaments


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


def _direction(measure: Element, path: str, staff: int, attributes: dict[str, str]) -> Element:
    is_above = path == "words" or attributes.get("type") == "down"
    direction = _add(measure, "direction", placement="above" if is_above else "below")
    mark = _add(direction, f"direction-type/{path}", **attributes)
    _add(direction, "staff", staff)
    return mark


class _Writer:
    def __init__(self, piece: Piece, *, pedal_marks: bool) -> None:
        self._piece, metre = piece, piece.metre
        self._pitch: list[int] = piece.notes["pitch"].tolist()
        self._spelling: list[int] = piece.spellings.tolist()
        self._key = piece.key
        self._clefs: list[list[str]] = []
        self._values: list[list[list[list[Value]]]] = []  # by staff, bar and voice
        for staff, usual in zip(piece.staves, clefs.CLEFS, strict=True):
            moving, held = (_by_bar(voice, metre.beats) for voice in staff)
            bars = [[voice[bar] for voice in (moving, held) if voice[bar]] or [[]] for bar in range(piece.bars)]
            self._clefs.append(clefs.choose_clefs([self._pitches(itertools.chain(*each)) for each in bars], usual))
            self._values.append(
                [[bar_values(chords, metre, bar, piece.opening) for chords in each] for bar, each in enumerate(bars)]
            )
            for clef, run in itertools.groupby(range(piece.bars), self._clefs[-1].__getitem__):
                stretches = [each for bar in run for each in self._stretches(self._values[-1][bar])]
                clefs.add_octave_lines(stretches, clef, self._pitch)

        # By bar: the ticks into it, the path, the staff and the attributes.
        self._directions: dict[int, list[tuple[int, str, int, dict[str, str]]]] = defaultdict(list)
        for place, mark in piece.dynamics:
            self._direct(place, f"dynamics/{mark}", 1)
        # Verovio draws nothing after a "change", so each press stops before the next one starts.
        for down, up in self._on_lower_staff(piece.pedal) if pedal_marks else ():
            self._direct(down, "pedal", 2, type="start", line="yes")
            self._direct(up, "pedal", 2, type="stop", line="yes")

    def _on_lower_staff(self, presses: list[tuple[Fraction, Fraction]]) -> Iterator[tuple[Fraction, Fraction]]:
        """MuseScore can begin and end a press only where a note or rest of that staff's first voice does."""
        metre = self._piece.metre
        places = [
            bar * metre.beats + value.start / metre.beat
            for bar, voices in enumerate(self._values[1])
            for value in voices[0]
        ]
        places.append(Fraction(self._piece.bars * metre.beats))

        def nearest(place: Fraction) -> Fraction:
            after = bisect.bisect_left(places, place)
            return min(places[max(0, after - 1) : after + 1], key=lambda each: abs(each - place))

        return ((nearest(down), nearest(up)) for down, up in presses if nearest(down) < nearest(up))

    def _ticks(self, beats: Fraction | int) -> int:
        return int(beats * self._piece.metre.beat * _DIVISIONS)

    def _direct(self, place: Fraction, path: str, staff: int, **attributes: str) -> None:
        beats = self._piece.metre.beats
        bar = -(-place // beats) - 1 if attributes.get("type") == "stop" else place // beats
        ticks = self._ticks(place - bar * beats)
        self._directions[bar].append((ticks - self._ticks(self._piece.opening) * (bar == 0), path, staff, attributes))

    def _stretches(self, voices: list[list[Value]]) -> list[list[Value]]:
        """Each beat of a bar or, since readers shift the notes between a line's ends in the file, all of two voices."""
        if len(voices) > 1:
            return [voices[0] + voices[1]]
        return [
            list(run) for _, run in itertools.groupby(voices[0], lambda value: value.start // self._piece.metre.beat)
        ]

    def _pitches(self, chords: Iterable[Chord]) -> list[int]:
        return [self._pitch[index] for chord in chords for index in chord.notes]

    def _line(self, index: int) -> tuple[str, int]:
        """A note's letter and octave."""
        return keys.letter(self._spelling[index]), (self._pitch[index] - keys.sharps(self._spelling[index])) // 12 - 1

    def bar(self, part: Element, bar: int, heading: str | None) -> None:
        piece = self._piece
        is_pickup = bool(piece.opening) and bar == 0
        measure = _add(
            part, "measure", number=str(bar + (not piece.opening)), **({"implicit": "yes"} if is_pickup else {})
        )
        if bar == 0 and len(part) > 1:
            _add(measure, "print", **{"new-page": "yes"})
        self._attributes(measure, bar)
        if bar == 0:
            if heading:
                _direction(measure, "words", 1, {"font-weight": "bold", "font-size": "14"}).text = heading
            self._tempo(measure)

        ticks = self._ticks(piece.metre.beats - piece.opening * is_pickup)
        for staff, voices in enumerate((bars[bar] for bars in self._values), start=1):
            accidentals = self._accidentals([value for values in voices for value in values])
            pitches = [self._pitches(value.chord for value in values if value.chord) for values in voices]
            for number, values in enumerate(voices):
                if staff > 1 or number:
                    _add(measure, "backup/duration", ticks)
                if not (pitches[number] or is_pickup):
                    _add(note := _add(measure, "note"), "rest", measure="yes")
                    for tag, text in (("duration", ticks), ("voice", 4 * staff - 3), ("staff", staff)):
                        _add(note, tag, text)
                    continue
                stem = (
                    None if len(voices) == 1 else "up" if (fmean(pitches[0]) > fmean(pitches[1])) != number else "down"
                )
                for value in values:
                    for kind in (each for each in value.octave_line if each != "stop"):
                        _direction(measure, "octave-shift", staff, {"type": kind, "size": "8", "number": str(staff)})
                    self._value(measure, value, staff, number, stem, accidentals)
                    if "stop" in value.octave_line:
                        _direction(measure, "octave-shift", staff, {"type": "stop", "size": "8", "number": str(staff)})
        # MuseScore ignores a pedal's <offset>, so each direction is reached by moving back from the barline.
        for at, path, staff, attributes in self._directions[bar]:
            if at < ticks:
                _add(measure, "backup/duration", ticks - at)
            _direction(measure, path, staff, attributes)
            if at < ticks:
                _add(measure, "forward/duration", ticks - at)
        if bar == piece.bars - 1 or bar + 1 in piece.keys:
            style = "light-heavy" if bar == piece.bars - 1 else "light-light"
            _add(_add(measure, "barline", location="right"), "bar-style", style)

    def _attributes(self, measure: Element, bar: int) -> None:
        piece = self._piece
        changed = [staff for staff, each in enumerate(self._clefs) if bar == 0 or each[bar] != each[bar - 1]]
        if not (changed or bar in piece.keys):
            return
        attributes = _add(measure, "attributes")
        if bar == 0:
            _add(attributes, "divisions", _DIVISIONS)
        if bar in piece.keys:
            self._key, key = piece.keys[bar], _add(attributes, "key")
            _add(key, "fifths", self._key.fifths)
            _add(key, "mode", "minor" if self._key.is_minor else "major")
        if bar == 0:
            _add(time := _add(attributes, "time"), "beats", piece.metre.top)
            _add(time, "beat-type", piece.metre.unit)
            _add(attributes, "staves", 2)
        for staff in changed:
            clef = _add(attributes, "clef", number=str(staff + 1))
            _add(clef, "sign", self._clefs[staff][bar])
            _add(clef, "line", _CLEF_LINES[self._clefs[staff][bar]])

    def _tempo(self, measure: Element) -> None:
        metre, tempo_bpm = self._piece.metre, self._piece.tempo_bpm
        direction = _add(measure, "direction", placement="above")
        metronome = _add(direction, "direction-type/metronome")
        dot = Fraction(3, 2) if metre.is_compound else 1
        unit = Fraction(1) if metre.beat >= dot else Fraction(1, 2)  # the two that every font has
        _add(metronome, "beat-unit", _TYPES[unit])
        if metre.is_compound:
            _add(metronome, "beat-unit-dot")
        _add(metronome, "per-minute", round(tempo_bpm * metre.beat / (unit * dot)))
        _add(direction, "staff", 1)
        _add(direction, "sound", tempo=f"{tempo_bpm * float(metre.beat):.1f}")

    def _accidentals(self, values: list[Value]) -> set[int]:
        """The notes of one staff and bar that need one."""
        fifths = self._key.fifths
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
        _add(pitch, "octave", max(0, octave))  # MusicXML has none lower, nor has any piano

    def _accidental(self, note: Element, index: int, needed: set[int]) -> None:
        if index in needed:
            needed.remove(index)  # a tied note shows it once
            _add(note, "accidental", _ACCIDENTALS[keys.sharps(self._spelling[index]) + 2])

    def _value(
        self, measure: Element, value: Value, staff: int, voice: int, stem: str | None, needed: set[int]
    ) -> None:
        chord, voice_name = value.chord, 4 * staff - 3 + voice
        graces = chord.graces if chord and not value.tied_from else []
        for grace in graces:
            note = _add(measure, "note")
            _add(note, "grace", slash="yes" if len(graces) == 1 else "no")
            self._head(note, grace)
            _add(note, "voice", voice_name)
            _add(note, "type", "eighth" if len(graces) == 1 else "16th")
            self._accidental(note, grace, needed)
            _add(note, "stem", stem or "up")
            _add(note, "staff", staff)
            for level in (1, 2) if len(graces) > 1 else ():
                _add(note, "beam", {graces[0]: "begin", graces[-1]: "end"}.get(grace, "continue"), number=str(level))
        ties = ["stop"] * value.tied_from + ["start"] * value.tied_on
        for place, index in enumerate(chord.notes if chord else [-1]):
            is_hidden = voice > 0 and not chord  # the first voice's rests fill every beat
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
            marks = [("tied", tie) for tie in ties] + [("tuplet", end) for end in value.bracket if not place]
            signs = chord.signs if chord and not place else ()
            signs = tuple(each for each in signs if not (value.tied_on if each == "fermata" else value.tied_from))
            if marks or signs:
                notations = _add(note, "notations")
                for tag, kind in marks:
                    _add(notations, tag, type=kind)
                for sign in signs:
                    is_under = sign == "fermata" and staff == 2
                    _add(notations, _SIGNS.get(sign, f"ornaments/{sign}"), **({"type": "inverted"} if is_under else {}))


def _document(title: str, pieces: Sequence[tuple[Piece, str | None]], *, pedal_marks: bool) -> bytes:
    root = Element("score-partwise", version="4.0")
    _add(root, "work/work-title", printable(title))
    _add(root, "identification/encoding/software", "rtamt")
    listed = _add(root, "part-list/score-part", id="P1")
    _add(listed, "part-name", "Piano", **{"print-object": "no"})
    _add(_add(listed, "score-instrument", id="P1-I1"), "instrument-name", "Piano")
    _add(_add(listed, "midi-instrument", id="P1-I1"), "midi-program", 1)
    part = _add(root, "part", id="P1")
    for piece, heading in pieces:
        writer = _Writer(piece, pedal_marks=pedal_marks)
        for bar in range(piece.bars):
            writer.bar(part, bar, heading)
    ElementTree.indent(root, " ")
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True)


def _headed(score: Score) -> list[tuple[Piece, str | None]]:
    if len(score.pieces) == 1:
        return [(score.pieces[0], None)]
    return [(piece, f"No. {number} ({span(piece)})") for number, piece in enumerate(score.pieces, start=1)]


def as_musicxml(score: Score, title: str) -> bytes:
    return _document(title, _headed(score), pedal_marks=score.options.pedal_marks)


def piece_by_piece(score: Score, title: str) -> Iterator[bytes]:
    """A document for each, with its heading in the title."""
    for piece, heading in _headed(score):
        whole = f"{title}, {heading}" if title and heading else heading or title
        yield _document(whole, [(piece, None)], pedal_marks=score.options.pedal_marks)
