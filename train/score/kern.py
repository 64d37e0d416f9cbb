"""The notes and bars of a Humdrum **kern score on two staves. A full reader takes seconds for each."""

import functools
import re
from collections.abc import Iterator

from rtamt.score.options import Metre
from train.score.sections import LEFT, RIGHT, Bar, Section, Sign, split

_SIGNS = {"qQ": Sign.GRACE, "tT": Sign.TRILL, "mMwWS$": Sign.MORDENT, "'`": Sign.STACCATO}
_SIGNS |= {";": Sign.FERMATA, ":": Sign.ARPEGGIO}


@functools.cache
def _note(token: str) -> tuple[float | None, int | None, int]:
    """Its length if it states one, its pitch unless it is a rest, and its signs."""
    signs = sum(sign for letters, sign in _SIGNS.items() if any(each in token for each in letters))
    length, pitch = None, None
    if signs & Sign.GRACE:
        length = 0.0
    elif value := re.search(r"(\d+)(?:%(\d+))?", token):
        plain = 4 * int(value[2] or 1) / int(value[1]) if int(value[1]) else 4 * 2 ** len(value[1])
        length = plain * (2 - 0.5 ** token.count("."))
    if "r" not in token and (name := re.search(r"([a-gA-G])\1*", token)):
        octave = 4 + len(name[0]) if name[1].islower() else 5 - len(name[0])
        pitch = 12 * octave + "c d ef g a b".index(name[1].lower()) + token.count("#") - token.count("-")
    return length, pitch, signs


def _respined(spines: list[tuple[int | None, float]], tokens: list[str]) -> Iterator[tuple[int | None, float]]:
    """After a line that splits, joins or ends some."""
    for index, (spine, token) in enumerate(zip(spines, tokens, strict=False)):
        is_joined = token == "*v" and index > 0 and tokens[index - 1] == "*v"
        yield from [spine] * (2 if token == "*^" else 0 if is_joined or token == "*-" else 1)


def read_kern(work: str, content: bytes) -> Iterator[Section]:
    spines: list[tuple[int | None, float]] = []  # the staff of each, and when its note ends
    rows: list[list] = []
    tied: dict[int, list] = {}
    now, bars = 0.0, [Bar(0, Metre(1, 64), 0, 0, "")]
    for line in content.decode(errors="replace").splitlines():
        tokens = line.split("\t")
        if line.startswith("!!!OMD") and now:
            bars[-1] = bars[-1]._replace(heading=line, quarter_s=0)
        elif line.startswith(("!!!OMD", "!!!OTL", "!!!AGN")) or (line.startswith("!") and "LO:TX" in line and not now):
            bars[-1] = bars[-1]._replace(heading=bars[-1].heading + line)
        elif line.startswith("**"):
            staves = iter([LEFT, RIGHT])
            spines = [(next(staves, None) if token == "**kern" else None, now) for token in tokens]
        elif line.startswith("*"):
            if metre := re.search(r"\*M(\d+)/(\d+)", line):
                bars[-1] = bars[-1]._replace(metre=Metre(int(metre[1]), int(metre[2]) or 1))
            elif mark := re.search(r"\*MM([1-9]\d*)", line):
                bars[-1] = bars[-1]._replace(quarter_s=60 / int(mark[1]))
            elif key := re.search(r"\*k\[(.*?)]", line):
                bars[-1] = bars[-1]._replace(fifths=key[1].count("#") - key[1].count("-"))
            spines = list(_respined(spines, tokens))
        elif line.startswith("="):
            bars.append(bars[-1]._replace(start=now))
        elif line and not line.startswith("!"):
            is_timed = False
            for index, ((staff, _), token) in enumerate(zip(spines, tokens, strict=False)):
                if staff is None or token == ".":
                    continue
                first = _note(token.partition(" ")[0])[0] or 0.0
                spines[index], is_timed = (staff, now + first), is_timed or first > 0
                for part in token.split():
                    length, pitch, signs = _note(part)
                    length = first if length is None else length
                    if pitch in tied and ("]" in part or "_" in part):
                        tied[pitch][1] = now + length - tied[pitch][0]
                    elif pitch is not None:
                        rows.append([now, length, pitch, staff, signs, 0])
                        if "[" in part:
                            tied[pitch] = rows[-1]
            if is_timed:
                now = min(end for _, end in spines if end > now + 1e-6)
    return (section for _, section in split(work, list(map(tuple, rows)), bars, now))
