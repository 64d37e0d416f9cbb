"""From MusicXML to A4 pages. Verovio engraves them, and Typst binds them into a PDF."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import typst
import verovio

_SVG = "http://www.w3.org/2000/svg"
_WIDTH, _HEIGHT = 2310, 3267  # A4, at the scale that gives a staff of 6.5 mm
_MARGIN = 130
_LAYOUT = {
    "pageWidth": _WIDTH,
    "pageHeight": _HEIGHT,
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
#set page(paper: "a4", margin: 0pt)
#for number in range(int(sys.inputs.pages)) { page(image(str(number) + ".svg", width: 100%, height: 100%)) }
"""


def _page(svg: str) -> Element:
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
                "x": str(5 * _WIDTH - 10 * _MARGIN),
                "y": "200",
                "text-anchor": "middle",
                "font-size": f"{size / (1 + is_page_number):.0f}px",
            }
    return page


def engrave(musicxml: bytes, format_name: str) -> bytes:
    """A ``pdf``, or an ``svg`` with the pages one under another."""
    ElementTree.register_namespace("", _SVG)
    ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")
    verovio.enableLog(verovio.LOG_OFF)
    toolkit = verovio.toolkit()
    toolkit.setOptions(_LAYOUT)
    if not toolkit.loadData(musicxml.decode()):
        raise ValueError("Verovio refused the MusicXML")
    pages = [_page(toolkit.renderToSVG(number + 1)) for number in range(toolkit.getPageCount())]
    if format_name == "pdf":
        files = {f"{number}.svg": ElementTree.tostring(page) for number, page in enumerate(pages)}
        project: Any = {"main.typ": _BOOK, **files}
        return typst.compile(project, sys_inputs={"pages": str(len(pages))})

    size = {"width": "210mm", "height": f"{297 * len(pages)}mm", "viewBox": f"0 0 {_WIDTH} {_HEIGHT * len(pages)}"}
    sheet = Element(f"{{{_SVG}}}svg", size)
    ElementTree.SubElement(sheet, f"{{{_SVG}}}rect", width="100%", height="100%", fill="white")
    for number, page in enumerate(pages):
        page.attrib |= {"y": str(number * _HEIGHT), "width": str(_WIDTH), "height": str(_HEIGHT)}
        sheet.append(page)
    return ElementTree.tostring(sheet, "UTF-8", xml_declaration=True)
