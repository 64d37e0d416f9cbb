"""Trills, mordents and grace notes, which are written as signs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SLOWEST_S = 0.135  # between a trill's notes
_MEASURED = 4.6  # notes in a beat: up to sixteenths, an alternation is written out
_APART_S = 0.045  # a grace note comes at least this long before its chord


class Ornament(NamedTuple):
    sign: str  # MusicXML's name
    notes: tuple[int, ...]  # all but the written one


def find_ornaments(notes: np.ndarray, period_s: float) -> dict[int, Ornament]:
    """By the index of the note that is written: the first of a mordent, and the lower one of a trill."""
    onset_s, pitch = notes["onset_s"].tolist(), notes["pitch"].tolist()
    chains: list[list[int]] = []
    ending: dict[int, list[int]] = {}  # the alternation that each key's last note belongs to
    for index, (time_s, key) in enumerate(zip(onset_s, pitch, strict=True)):
        for step in (-1, 1, -2, 2):
            chain = ending.get(key + step)
            if not chain or pitch[chain[-1]] != key + step or not 0.03 < time_s - onset_s[chain[-1]] < _SLOWEST_S:
                continue
            if len(chain) == 1 or pitch[chain[-2]] == key:
                break
        else:
            chains.append(chain := [])
        chain.append(index)
        ending[key] = chain

    found = {}
    for chain in (each for each in chains if len(each) >= 3):
        pace_s = (onset_s[chain[-1]] - onset_s[chain[0]]) / (len(chain) - 1)
        if pace_s * _MEASURED > period_s or (len(chain) < 6 and not _stands_alone(notes, chain, pace_s)):
            continue
        rises = pitch[chain[1]] > pitch[chain[0]]
        written = chain[0 if rises or len(chain) == 3 else 1]
        sign = "trill-mark" if len(chain) > 3 else "inverted-mordent" if rises else "mordent"
        found[written] = Ornament(sign, tuple(each for each in chain if each != written))
    return found


def _stands_alone(notes: np.ndarray, chain: list[int], pace_s: float) -> bool:
    """A few alternating notes are an ornament only if no run leads into or out of them."""
    first, last = notes[chain[0]], notes[chain[-1]]
    near = notes[max(0, chain[0] - 12) : chain[-1] + 12]
    near_s = near["onset_s"][np.abs(near["pitch"] - first["pitch"]) <= 5]
    distances_s = np.maximum(first["onset_s"] - near_s, near_s - last["onset_s"])
    return not ((distances_s > 0.03) & (distances_s < 1.5 * pace_s)).any()


def find_graces(rows: Sequence[tuple[float, float, int, int]], chord: list[int]) -> list[int]:
    """Of notes with one place in one hand: those that gave way to a later one, as a spread chord's notes do not."""

    def gives_way(index: int, later: int) -> bool:
        (onset_s, offset_s, pitch, _), (later_s, _, later_pitch, _) = rows[index], rows[later]
        is_brief = offset_s < later_s + 0.03 and len(chord) <= 3
        return pitch == later_pitch or (later_s - onset_s > _APART_S and (abs(pitch - later_pitch) <= 2 or is_brief))

    return [index for at, index in enumerate(chord) if any(gives_way(index, later) for later in chord[at + 1 :])]
