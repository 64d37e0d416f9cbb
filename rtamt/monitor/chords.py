"""Naming a set of notes as a chord.

A spelling is a place on the line of fifths, as in ``rtamt.score.keys``: C is 0, G is 1 and F is -1.
"""

from collections.abc import Collection
from typing import NamedTuple

from rtamt.score.keys import letter, sharps

# Each tone's spelling above the root. Where two fit, the one rooted in the bass wins, and then the earlier.
QUALITIES = [
    ("", (0, 4, 1)),
    ("m", (0, -3, 1)),
    ("7", (0, 4, 1, -2)),
    ("m7", (0, -3, 1, -2)),
    ("maj7", (0, 4, 1, 5)),
    ("dim", (0, -3, -6)),
    ("dim7", (0, -3, -6, -9)),
    ("m7♭5", (0, -3, -6, -2)),
    ("aug", (0, 4, 8)),
    ("sus4", (0, -1, 1)),
    ("sus2", (0, 2, 1)),
    ("6", (0, 4, 1, 3)),
    ("m6", (0, -3, 1, 3)),
    ("m(maj7)", (0, -3, 1, 5)),
    ("7sus4", (0, -1, 1, -2)),
    ("add9", (0, 4, 1, 2)),
    ("m(add9)", (0, -3, 1, 2)),
    ("9", (0, 4, 1, -2, 2)),
    ("m9", (0, -3, 1, -2, 2)),
    ("maj9", (0, 4, 1, 5, 2)),
    ("7♭9", (0, 4, 1, -2, -5)),
    ("7", (0, 4, -2)),
    ("m7", (0, -3, -2)),
    ("maj7", (0, 4, 5)),
    ("5", (0, 1)),
]


class Chord(NamedTuple):
    """``root`` and ``bass`` are pitch classes, and ``quality`` is a place in ``QUALITIES``."""

    root: int
    quality: int
    bass: int

    @property
    def classes(self) -> frozenset[int]:
        return frozenset((self.root + 7 * tone) % 12 for tone in QUALITIES[self.quality][1])

    def __str__(self) -> str:
        """The root is spelled as in the keys where such a chord is common, and the bass as a tone of the chord."""
        suffix, tones = QUALITIES[self.quality]
        flattest = -1 if -6 in tones else -3 if -3 in tones else -5  # F for a diminished triad, E♭ minor, D♭ major
        root = flattest + (7 * self.root - flattest) % 12
        bass = next(root + tone for tone in tones if 7 * (root + tone) % 12 == self.bass)
        return _name(root) + suffix + f"/{_name(bass)}" * (bass != root)


def _name(spelling: int) -> str:
    if abs(sharps(spelling)) > 1:  # nobody reads a double flat in a chord symbol
        spelling += 12 if spelling < 0 else -12
    return letter(spelling) + "♯" * sharps(spelling) + "♭" * -sharps(spelling)


def _by_classes() -> dict[frozenset[int], list[Chord]]:
    table: dict[frozenset[int], list[Chord]] = {}
    for chord in (Chord(root, quality, root) for quality in range(len(QUALITIES)) for root in range(12)):
        table.setdefault(chord.classes, []).append(chord)
    return table


_BY_CLASSES = _by_classes()


def chord_of(pitches: Collection[int]) -> Chord | None:
    """The chord that has just these notes, if they make a common one."""
    if not (fits := _BY_CLASSES.get(frozenset(pitch % 12 for pitch in pitches))):
        return None
    bass = min(pitches) % 12
    return min(fits, key=lambda chord: chord.root != bass)._replace(bass=bass)
