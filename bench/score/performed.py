"""Sheet music from human performances: NAME.mid, beside a NAME.json with its beats, barlines, metre and key."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bench.report import Figures, Rows
from bench.score import readings
from bench.score.readings import Reading
from rtamt.errors import RtamtError
from rtamt.midi.reader import read_midi
from rtamt.score.options import Metre


def annotated(folder: Path) -> list[Path]:
    return sorted(take for take in folder.rglob("*.mid") if take.with_suffix(".json").exists())


def _truth(take: Path) -> Reading:
    try:
        given = json.loads(take.with_suffix(".json").read_text())
        times_s = np.array(given["beats_s"], float), np.array(given["downbeats_s"], float)
        return Reading(*times_s, Metre(*map(int, given["meter"].split("/"))), int(given["key_fifths"]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RtamtError(f"{take.with_suffix('.json')} needs beats_s, downbeats_s, meter and key_fifths") from error


def _means(takes: Sequence[Path], found: Sequence[Reading]) -> Figures:
    rows = [
        readings.figures(_truth(take), each, read_midi(take).notes) for take, each in zip(takes, found, strict=True)
    ]
    ties = sum(each.ties for each in found) / sum(each.notes for each in found)
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]} | {"ties a note": ties}


def compare(takes: Sequence[Path], musescore: str | None) -> Rows:
    """A row for each folder of takes, and each program."""
    rows = []
    for folder in sorted({take.parent for take in takes}):
        group = [take for take in takes if take.parent == folder]
        with tempfile.TemporaryDirectory() as scratch:
            found = {
                "rtamt": [readings.by_rtamt(each, Path(scratch)) for each in tqdm(group, leave=False, disable=None)]
            }
            if musescore:
                found["MuseScore"] = readings.by_musescore(group, Path(scratch), musescore)
        rows += [(f"{folder.name} ({len(group)}), {program}", _means(group, each)) for program, each in found.items()]
    return rows
