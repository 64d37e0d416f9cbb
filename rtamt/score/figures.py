"""A figure that repeats is written the same way each time: what is decided about it is pooled over its repeats."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction

import numpy as np

_CONTEXT = 4  # notes on each side that make one passage the same as another
_ALIKE = 0.1  # of a beat: a triplet's long and short are this near to a dotted pair


def numbered(labels: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], int)


def pooled(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value becomes the median of its group. Groups are ``numbered``."""
    ordered, sizes = values[np.lexsort([values, groups])], np.bincount(groups)
    firsts = np.cumsum(sizes) - sizes
    return ((ordered[firsts + (sizes - 1) // 2] + ordered[firsts + sizes // 2]) / 2)[groups]


def same_passage(pitches: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each note, a group that its exact repeats share."""
    order = np.lexsort([pitches, places])
    padded = np.pad(pitches[order], _CONTEXT)
    return numbered(padded[rank : rank + 2 * _CONTEXT + 1].tobytes() for rank in np.argsort(order))


def _contour(chords: Sequence[Sequence[int]]) -> Hashable:
    """Of chords of pitches: their sizes, and where each moves up or down."""
    tops = [max(chord) for chord in chords]
    return *map(len, chords), *((after > before) - (after < before) for before, after in itertools.pairwise(tops))


def same_bar(
    chords: dict[Fraction, list[int]], pitch: Sequence[int], beats: int
) -> dict[int, tuple[Hashable, Hashable]]:
    """For each note of one hand's ``chords``, two labels that it shares with its like in other bars.

    The first is for bars of one rhythm and contour. The second asks only that their lowest notes fall alike.
    """
    labels: dict[int, tuple[Hashable, Hashable]] = {}
    for _, inside in itertools.groupby(sorted(chords), lambda start: start // beats):
        starts = list(inside)
        pitches = [[pitch[index] for index in chords[start]] for start in starts]
        rhythm = tuple((*(start % beats).as_integer_ratio(), len(chords[start])) for start in starts)
        contour, lowest = _contour(pitches), pitches.index(min(pitches))
        for number, index in enumerate(index for start in starts for index in chords[start]):
            # One strike is no figure: the bar may hold a whole note or a short chord.
            labels[index] = ((rhythm, contour, number), (rhythm, lowest, number)) if len(starts) > 1 else (index, index)
    return labels


def evened(shares: list[np.ndarray], chords: list[list[list[int]]]) -> list[np.ndarray]:
    """For the strikes of each beat: the commonest timing among beats of that contour, if it is nearly their own."""
    contours = [_contour(each) for each in chords]
    timings: dict[Hashable, Counter[tuple[float, ...]]] = defaultdict(Counter)
    for contour, each in zip(contours, shares, strict=True):
        timings[contour][tuple(each.round(3).tolist())] += 1
    usual = {contour: [np.array(each) for each, _ in counts.most_common(3)] for contour, counts in timings.items()}
    return [
        next((other for other in usual[contour] if np.abs(other - each).max() < _ALIKE), each)
        for contour, each in zip(contours, shares, strict=True)
    ]
