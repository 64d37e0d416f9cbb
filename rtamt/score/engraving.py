"""From MusicXML to pages. Verovio engraves them, and Typst binds them into a PDF."""

from collections.abc import Iterable
from importlib.resources import files
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import typst
import verovio

from rtamt.score.options import PAPERS_MM

_SVG = "http://www.w3.org/2000/svg"
_UNITS_IN_MM = 11  # the scale that gives a staff of 6.5 mm
_MARGIN = 130
_LAYOUT = {
    **{f"pageMargin{side}": _MARGIN for side in ("Left", "Right", "Top", "Bottom")},
    "footer": "none",
    "spacingSystem": 10,
    "svgViewBox": True,
    "smuflTextFont": "none",
    "xmlIdSeed": 1,
}
_METRONOME = str.maketrans({"\ueca5": "♩", "\ueca7": "♪", "\uecb7": "."})  # from a font that a PDF would not have
_TITLE_SIZE = 600
_TITLE_LETTERS = 36  # wide ones, that fill a line at that size
# Users' text reaches Typst only inside the pictures, never as its source.
_BOOK = b"""
#set page(width: float(sys.inputs.width) * 1mm, height: float(sys.inputs.height) * 1mm, margin: 0pt)
#for number in range(int(sys.inputs.pages)) { page(image(str(number) + ".svg", width: 100%, height: 100%)) }
"""


def _page(svg: str, width: int) -> Element:
    """With its text made plain enough for any renderer."""
    page = ElementTree.fromstring(svg)
    for span in page.iterfind(".//{*}g[@class='tempo']//{*}tspan[@font-family]"):
        span.text, span.attrib = (span.text or "").translate(_METRONOME), {"font-size": "520px"}
    for group in page.iterfind(".//{*}g[@class]"):
        for text in group.findall("{*}text") if "pgHead" in group.attrib["class"] else ():
            words = "".join(span.text or "" for span in text.iterfind(".//{*}tspan[@font-size]"))
            size = _TITLE_SIZE * min(1, _TITLE_LETTERS / max(1, len(words)) * (2 if words.isascii() else 1))
            is_page_number = words.startswith("\u2013")
            text.clear()
            text.text = words
            text.attrib = {
                "x": str(5 * width - 10 * _MARGIN),
                "y": "200",
                "text-anchor": "middle",
                "font-size": f"{size / (1 + is_page_number):.0f}px",
            }
    return page


def engrave(pieces: Iterable[bytes], format_name: str, paper: str) -> bytes:
    """A ``pdf``, or an ``svg`` with the pages one under another. Each piece's MusicXML starts a page."""
    ElementTree.register_namespace("", _SVG)
    ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")
    width_mm, height_mm = PAPERS_MM[paper]
    width, height = round(width_mm * _UNITS_IN_MM), round(height_mm * _UNITS_IN_MM)
    verovio.enableLog(verovio.LOG_OFF)
    toolkit = verovio.toolkit(False)
    toolkit.setResourcePath(str(files("verovio") / "data"))  # its default is set for the importing thread alone
    toolkit.setOptions(_LAYOUT | {"pageWidth": width, "pageHeight": height})
    pages = []
    for musicxml in pieces:
        if not toolkit.loadData(musicxml.decode()):
            raise ValueError("Verovio refused the MusicXML")
        pages += [_page(toolkit.renderToSVG(number + 1), width) for number in range(toolkit.getPageCount())]
    if format_name == "pdf":
        pictures = {f"{number}.svg": ElementTree.tostring(page) for number, page in enumerate(pages)}
        project: Any = {"main.typ": _BOOK, **pictures}
        sizes = {"pages": str(len(pages)), "width": str(width_mm), "height": str(height_mm)}
        return typst.compile(project, sys_inputs=sizes)

    size = {"width": f"{width_mm:g}mm", "height": f"{height_mm * len(pages):g}mm"}
    sheet = Element(f"{{{_SVG}}}svg", size, viewBox=f"0 0 {width} {height * len(pages)}")
    ElementTree.SubElement(sheet, f"{{{_SVG}}}rect", width="100%", height="100%", fill="white")
    for number, page in enumerate(pages):
        page.attrib |= {"y": str(number * height), "width": str(width), "height": str(height)}
        sheet.append(page)
    return ElementTree.tostring(sheet, "UTF-8", xml_declaration=True)
