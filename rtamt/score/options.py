"""What a user can say about a score, in place of a guess."""

import functools
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from rtamt.errors import RtamtError
from rtamt.options import require_range
from rtamt.score.keys import parse_key

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4), "a3": (297.0, 420.0), "9x12": (228.6, 304.8)}


@functools.cache
def _quarters(count: int, unit: int) -> Fraction:
    return Fraction(4 * count, unit)


class Metre(NamedTuple):
    """Lengths are in quarter notes."""

    top: int
    unit: int

    @property
    def is_compound(self) -> bool:
        return self.top > 3 and self.top % 3 == 0

    @property
    def beats(self) -> int:
        return self.top // 3 if self.is_compound else self.top

    @property
    def bar(self) -> Fraction:
        return _quarters(self.top, self.unit)

    @property
    def beat(self) -> Fraction:
        return _quarters(self.top // self.beats, self.unit)

    def __str__(self) -> str:
        return f"{self.top}/{self.unit}"


def parse_metre(text: str) -> Metre:
    if not (match := re.fullmatch(r"([1-9]|1[0-2])/(2|4|8|16)", text.strip())):
        raise RtamtError(f"'{text}' is not a metre such as 3/4 or 6/8: give 1 to 12, over 2, 4, 8 or 16")
    return Metre(int(match[1]), int(match[2]))


def parse_grid(text: str) -> list[Fraction]:
    """The shortest values allowed, in quarter notes: ``16,8t`` is sixteenths and triplet eighths."""
    matches = [re.fullmatch(r"(?:1/)?(4|8|16|32|64)(t?)", part.strip().lower()) for part in text.split(",")]
    if not all(matches):
        raise RtamtError(f"'{text}' is not a grid: give 4, 8, 16, 32 or 64, with t for triplets, as in 16 or 16,8t")
    return [Fraction(4, int(match[1])) * (Fraction(2, 3) if match[2] else 1) for match in matches if match]


def parse_pickup(beats: float | str) -> Fraction:
    """``1``, ``0.5`` or ``1/3``."""
    if not re.fullmatch(r"\d{1,2}(\.\d+|/[1-9]\d?)?|\.\d+", text := str(beats).strip()) or Fraction(text) > 12:
        raise RtamtError(f"'{text}' is not a pickup: give the beats before the first barline, such as 0, 1 or 1/2")
    return Fraction(text)


@dataclass(frozen=True)
class ScoreOptions:
    """Those that are None are guessed."""

    tempo_bpm: float | None = None  # of the metre's beat: in 6/8, the dotted quarter
    meter: str | None = None
    key: str | None = None
    grid: str | None = None
    pickup: float | str | None = None  # the beats from the first note to the first barline
    paper: str = "a4"
    pedal_marks: bool = True

    def __post_init__(self) -> None:
        if self.tempo_bpm is not None:
            require_range("the tempo", self.tempo_bpm, 20, 400)
        for text, parse in ((self.meter, parse_metre), (self.key, parse_key), (self.grid, parse_grid)):
            if text is not None:
                parse(text)
        if self.pickup is not None:
            parse_pickup(self.pickup)
        if self.paper not in PAPERS_MM:
            raise RtamtError(f"'{self.paper}' is not a paper size: give {', '.join(PAPERS_MM)}")
