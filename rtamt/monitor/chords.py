"""Naming what sounds."""

from collections.abc import Collection

_ROOTS = ("C", "C♯", "D", "E♭", "E", "F", "F♯", "G", "A♭", "A", "B♭", "B")
# Semitones above the root. Where two fit, the one rooted in the bass wins, and then the earlier.
_QUALITIES = {
    (0, 4, 7): "",
    (0, 3, 7): "m",
    (0, 4, 7, 10): "7",
    (0, 3, 7, 10): "m7",
    (0, 4, 7, 11): "maj7",
    (0, 3, 6): "dim",
    (0, 3, 6, 9): "dim7",
    (0, 3, 6, 10): "m7♭5",
    (0, 4, 8): "aug",
    (0, 5, 7): "sus4",
    (0, 2, 7): "sus2",
    (0, 4, 7, 9): "6",
    (0, 3, 7, 9): "m6",
    (0, 3, 7, 11): "m(maj7)",
    (0, 5, 7, 10): "7sus4",
    (0, 2, 4, 7): "add9",
    (0, 2, 3, 7): "m(add9)",
    (0, 2, 4, 7, 10): "9",
    (0, 2, 3, 7, 10): "m9",
    (0, 2, 4, 7, 11): "maj9",
    (0, 1, 4, 7, 10): "7♭9",
    (0, 4, 10): "7",
    (0, 3, 10): "m7",
    (0, 4, 11): "maj7",
    (0, 7): "5",
}


def chord_name(pitches: Collection[int]) -> str:
    """Such as ``Dm7/C``. Empty, for notes that make no common chord."""
    classes = list(dict.fromkeys(pitch % 12 for pitch in sorted(pitches)))
    fits = [
        (root != classes[0], list(_QUALITIES).index(shape), root, _QUALITIES[shape])
        for root in classes
        if (shape := tuple(sorted((each - root) % 12 for each in classes))) in _QUALITIES
    ]
    if not fits:
        return ""
    inverted, _, root, quality = min(fits)
    return _ROOTS[root] + quality + f"/{_ROOTS[classes[0]]}" * inverted
