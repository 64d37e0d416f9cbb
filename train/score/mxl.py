"""The notes and bars of a compressed MusicXML score: its piano part, and its first singer."""

import io
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rtamt.score.options import Metre
from train.score.sections import LEFT, RIGHT, SINGER, Bar, Section, Sign, split

_SIGNS = {"grace": Sign.GRACE, "trill-mark": Sign.TRILL, "fermata": Sign.FERMATA, "arpeggiate": Sign.ARPEGGIO}
_SIGNS |= dict.fromkeys(("mordent", "inverted-mordent", "turn"), Sign.MORDENT)
_SIGNS |= dict.fromkeys(("staccato", "staccatissimo"), Sign.STACCATO)


def _measures(part: Element, *, is_piano: bool) -> Iterator[tuple[float, list[tuple[list, bool]]]]:
    """Each one's length, and its notes from its barline, each with whether it is tied from the last."""
    divisions = 1.0
    for measure in part:
        now = start = end = 0.0
        notes = []
        for element in measure:
            if element.tag == "attributes":
                divisions = float(element.findtext("divisions") or divisions)
            length = float(element.findtext("duration") or 0) / divisions
            if element.tag == "backup":
                now -= length
            elif element.find("chord") is None:
                start, now = now, now + length
            end = max(end, now)
            if (head := element.find("pitch")) is not None and element.get("print-object") != "no":
                pitch = 12 * int(head.findtext("octave", "")) + 12 + "C D EF G A B".index(head.findtext("step", ""))
                pitch += round(float(head.findtext("alter") or 0))
                staff = SINGER if not is_piano else LEFT if element.findtext("staff") == "2" else RIGHT
                signs: int = sum({_SIGNS[each.tag] for each in element.iter() if each.tag in _SIGNS})
                # MuseScore gives the lower staff the voices from 5.
                signs += Sign.CROSSED * (is_piano and (int(element.findtext("voice", "1")) > 4) != (staff == LEFT))
                is_tied = any(tie.get("type") == "stop" for tie in element.findall("tie"))
                notes.append(([start, length, pitch, staff, signs, 0], is_tied))
        yield end, notes


def read_mxl(work: str, content: bytes) -> Iterator[Section]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        name = next(each for each in archive.namelist() if each.endswith("xml") and not each.startswith("META-INF"))
        parts = ElementTree.fromstring(archive.read(name)).findall("part")
    piano = next((part for part in parts[::-1] if part.findtext("measure/attributes/staves") == "2"), None)
    if piano is None:
        return
    played = [list(_measures(part, is_piano=part is piano)) for part in dict.fromkeys([piano, parts[0]])]
    rows: list[list] = []
    last: dict[tuple[int, bool], list] = {}
    bar, bars = Bar(0, Metre(1, 64), 0, 0, ""), []
    for measure, top, *contents in zip(piano, parts[0], *played, strict=False):
        if (beats := measure.findtext("attributes/time/beats", "")).isdigit():
            bar = bar._replace(metre=Metre(int(beats), int(measure.findtext("attributes/time/beat-type", ""))))
        bar = bar._replace(fifths=int(measure.findtext("attributes/key/fifths") or bar.fifths))
        for sound in (*top.iter("sound"), *measure.iter("sound")):
            if tempo := float(sound.get("tempo", 0)):
                bar = bar._replace(quarter_s=60 / tempo)
        bars.append(bar)
        for row, is_tied in (note for _, notes in contents for note in notes):
            row[0] += bar.start
            key = row[2], row[3] == SINGER
            if is_tied and key in last:
                last[key][1] = row[0] + row[1] - last[key][0]
            else:
                rows.append(row)
                last[key] = row
        bar = bar._replace(start=bar.start + max(length for length, _ in contents))
    yield from (section for _, section in split(work, list(map(tuple, rows)), bars, bar.start))
