"""The scores to learn from, and those that are held out."""

import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rtamt.errors import RtamtError
from rtamt.score.networks import METRES
from train.score.kern import read_kern
from train.score.mxl import read_mxl
from train.score.sections import Section
from train.score.sequenced import read_sequenced

_READERS = {".krn": read_kern, ".mxl": read_mxl, ".mid": read_sequenced, ".midi": read_sequenced}
_SHARES = {"sequenced": 0.32, "lieder": 0.33, "chopin": 0.17, "kern": 0.18}  # of the examples
_HELD_OUT = 10  # one work in so many
# The pieces of piano-midi.de that are, or may be, among the performances that `python -m bench score` scores.
_SCORED = re.compile(
    r"bach_846|br_im2|chpn_op25_e11|chpn_op35_\d|chpn_op53|deb_prel|liz_et6|liz_et_trans5|mz_331_\d|mz_332_2"
    r"|schubert_d935_3|schumm-1|scn16_[26]"
)


def _work(path: Path) -> str:
    """Chopin's first editions are named opus-edition-publisher-number, and the editions of one opus stay together."""
    if path.suffix.lower() == ".krn":
        return f"chopin/{opus[0]}" if (opus := re.match(r"\d{3}(?=-)", path.stem)) else f"kern/{path.stem}"
    return f"{'lieder' if path.suffix.lower() == '.mxl' else 'sequenced'}/{path.stem}"


def is_held_out(work: str) -> bool:
    return zlib.crc32(work.encode()) % _HELD_OUT == 0


def _files(path: Path) -> Iterator[tuple[Path, bytes]]:
    if path.is_dir():
        yield from ((file, file.read_bytes()) for file in path.rglob("*") if file.suffix.lower() in _READERS)
        return
    try:
        with tarfile.open(path) as archive:
            yield from ((Path(each.name), file.read()) for each in archive if (file := archive.extractfile(each)))
    except (OSError, tarfile.TarError, EOFError) as error:
        raise RtamtError(f"cannot read {path} as a folder or a tar archive") from error


def read_corpus(paths: Sequence[Path], *, held_out_only: bool = False) -> list[Section]:
    """From folders or tar archives of .krn, .mxl and sequenced .mid files: the sections in a metre that is guessed."""
    files = sorted(
        (_work(name), name.name, _READERS[name.suffix.lower()], content)
        for path in paths
        for name, content in _files(path)
        if name.suffix.lower() in _READERS and name.name[0] != "." and not _SCORED.fullmatch(name.stem)
    )
    sections = [
        section
        for work, _, read, content in tqdm(files, unit="score", leave=False, disable=None)
        if is_held_out(work) or not held_out_only
        for section in read(work, content)
        if (section.metre.beats, section.metre.is_compound) in METRES
    ]
    if not sections:
        kind = "held-out score" if held_out_only else "score"
        raise RtamtError(f"found no {kind}: give .krn or .mxl files, or MIDI with a track named 'left'")
    return sections


def odds(sections: Sequence[Section]) -> np.ndarray:
    """How often to draw each. Every source has its share, and a long section a little more than a short one.

    So has a slow one: the sources are mostly songs and dances, and have fewer slow movements than pianists play.
    """
    sources = [section.work.partition("/")[0] for section in sections]
    sizes = np.array([len(section.notes) ** 0.6 for section in sections])
    sizes *= np.clip([section.quarter_s * float(section.metre.beat) / 0.6 for section in sections], 1, 3)
    totals: Counter[str] = Counter()
    for source, size in zip(sources, sizes, strict=True):
        totals[source] += size
    shares = sizes * [_SHARES[source] / totals[source] for source in sources]
    return shares / shares.sum()
