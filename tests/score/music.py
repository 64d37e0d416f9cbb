"""Short pieces as rows of (beat, length, pitch), a player for them, and a reader for their scores."""

from fractions import Fraction
from xml.etree import ElementTree

import music21
import numpy as np

from rtamt.notes import Performance, note_array
from rtamt.score.musicxml import piece_by_piece


def line(text, start=0):
    """``C4 D4:2 C3+E3:0.5``: each lasts a beat unless it says otherwise, and ``r`` is a rest."""
    rows = []
    for word in text.split():
        names, _, length = word.partition(":")
        length = float(Fraction(length or 1))
        rows += [(start, length, music21.pitch.Pitch(name).midi) for name in names.split("+") if name != "r"]
        start += length
    return rows


# A waltz in D minor, with a pickup.
TUNE = line("A4 D5:2 F5 E5:1.5 D5:.5 C#5 D5 F5:1/3 G5:1/3 A5:1/3 F5 B-4:4 G4 B-4 A4 G4:.5 F4:.5 E4 E4:2 C#4 D4:3", -1)
HARMONY = [(38, 53, 57), (45, 52, 55), (38, 53, 57), (43, 50, 55), (43, 52, 55), (45, 53, 57), (33, 49, 55)]
BASS = [
    (3 * bar + beat, 0.9, pitch)
    for bar, (root, *chord) in enumerate(HARMONY)
    for beat, pitches in enumerate([[root], chord, chord])
    for pitch in pitches
] + [(21, 3, 38)]

# Petzold's Minuet in G, and Beethoven's Ode to Joy as a primer has it.
_OPENING = "D5 G4:.5 A4:.5 B4:.5 C5:.5 D5 G4 G4 E5 C5:.5 D5:.5 E5:.5 F#5:.5 G5 G4 G4 "
_OPENING += "C5 D5:.5 C5:.5 B4:.5 A4:.5 B4 C5:.5 B4:.5 A4:.5 G4:.5 "
MINUET = (
    line(f"{_OPENING} F#4 G4:.5 A4:.5 B4:.5 G4:.5 A4:3 {_OPENING} A4 B4:.5 A4:.5 G4:.5 F#4:.5 G4:3"),
    line(
        "G3+B3+D4:2 A3 B3:3 C4:3 B3:3 A3:3 G3:3 D4 B3 G3 D4 D3:.5 C4:.5 B3:.5 A3:.5 "
        "B3:2 A3 G3 B3 G3 C4:3 B3 C4:.5 B3:.5 A3:.5 G3:.5 A3:2 F#3 G3:2 B3 C4 D4 D3 G3:2 G2"
    ),
)
_THEME = "E4 E4 F4 G4 G4 F4 E4 D4 C4 C4 D4 E4"
ODE = (
    line(f"{_THEME} E4:1.5 D4:.5 D4:2 {_THEME} D4:1.5 C4:.5 C4:2"),
    line("C3:4 G2:4 C3:4 G2:4 C3:4 G2:4 C3:4 G2:2 C3:2"),
)


def seconds(beat):
    """About 115 beats a minute, swaying by 12%."""
    return 2 + 0.52 * beat + 0.12 * np.sin(beat / 2)


def play(rows, clock=seconds, pedal=(), *, velocity=lambda beat: 70, seed=0):
    rng = np.random.default_rng(seed)
    notes = [
        (clock(at) + rng.normal(0, 0.01), clock(at + size - 1e-6) - 0.03, key, velocity(at)) for at, size, key in rows
    ]
    return Performance(note_array(notes), np.array([clock(each) for each in np.ravel(pedal)]).reshape(-1, 2))


def waltz(pedal=()):
    return play(TUNE + BASS, pedal=pedal)


def joined(*performances):
    return Performance(note_array(row for each in performances for row in each.notes.tolist()))


def page(score, number=0):
    return ElementTree.fromstring(list(piece_by_piece(score, "title"))[number])


def _from_octave_1(pitch):
    """MusicXML has no octave under 0."""
    return pitch if pitch > 24 else pitch % 12


def parsed(score, number=0):
    """One piece as music21 reads it, once every bar has been seen to add up and every note to be there."""
    piece, root = score.pieces[number], page(score, number)
    for bar, measure in enumerate(root.iter("measure")):
        totals, shown = {}, {"1": set(), "2": set()}
        for note in measure.iter("note"):
            if note.find("chord") is None:
                start = totals.get(voice := note.findtext("voice"), 0)
                totals[voice] = start + int(note.findtext("duration", "0"))
                if note.get("print-object") != "no":
                    shown[note.findtext("staff")] |= set(range(start, totals[voice]))
        ticks = 192 * (piece.metre.beats - piece.opening * (bar == 0)) * piece.metre.beat
        assert set(totals.values()) == {ticks}
        assert [len(each) for each in shown.values()] == [ticks, ticks]  # no beat is blank
    read = music21.converter.parseData(ElementTree.tostring(root, "unicode"), format="musicxml")
    for measure in read.recurse().getElementsByClass("Measure"):
        assert Fraction(measure.duration.quarterLength + measure.paddingLeft).limit_denominator(999) == piece.metre.bar
    heads = [head for each in read.recurse().notes for head in (each.notes if each.isChord else [each])]
    struck = [head.pitch.midi for head in heads if head.tie is None or head.tie.type == "start"]
    in_signs = [index for staff in piece.staves for voice in staff for chord in voice for index in chord.ornament]
    on_page = np.delete(piece.notes["pitch"], in_signs)
    assert sorted(map(_from_octave_1, struck)) == sorted(map(_from_octave_1, on_page))
    return read
