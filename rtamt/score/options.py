"""What a user can say about a score, in place of a guess."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from rtamt.errors import RtamtError
from rtamt.options import require_range
from rtamt.score.keys import parse_key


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
        return Fraction(4 * self.top, self.unit)

    @property
    def beat(self) -> Fraction:
        return self.bar / self.beats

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


@dataclass(frozen=True)
class ScoreOptions:
    """Each is guessed unless it is given."""

    tempo_bpm: float | None = None  # of the metre's beat: in 6/8, the dotted quarter
    meter: str | None = None
    key: str | None = None
    grid: str | None = None

    def __post_init__(self) -> None:
        if self.tempo_bpm is not None:
            require_range("the tempo", self.tempo_bpm, 20, 400)
        for text, parse in ((self.meter, parse_metre), (self.key, parse_key), (self.grid, parse_grid)):
            if text is not None:
                parse(text)
