"""A live model's misses and false notes, sorted by kind. An error counts under the first kind that fits it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from bench.accuracy.delays import REGISTERS
from bench.accuracy.recordings import Recording, replays
from bench.report import Report
from rtamt.metrics import EARLIEST_S, LATEST_S, match_live
from rtamt.models.weights import LiveModel

_LATE_S = 0.2
_CHORD_S = 0.05
_SOFTER = 15  # in velocity: about 5 dB
_INTERVALS = {"octave": (12, 24, 36), "fifth": (7, 19, 31), "semitone": (1,)}


def _miss_kind(note: np.void, truth: np.ndarray, false: np.ndarray) -> str:
    after_s = false["onset_s"][false["pitch"] == note["pitch"]] - note["onset_s"]
    before = truth[(truth["pitch"] == note["pitch"]) & (truth["onset_s"] < note["onset_s"])]
    chord = truth[np.abs(truth["onset_s"] - note["onset_s"]) < _CHORD_S]
    if ((after_s > 0) & (after_s < _LATE_S)).any():
        return "late"
    if (before["offset_s"] >= note["onset_s"]).any():
        return "repeat of a ringing key"
    if np.isin(note["pitch"] - chord["pitch"], (12, 19, 24)).any():
        return "on a lower note's partial"
    return "soft, under a loud note" if chord["velocity"].max() >= note["velocity"] + _SOFTER else "other"


def _false_kind(note: np.void, truth: np.ndarray, missed: np.ndarray) -> str:
    def struck(notes: np.ndarray, within_s: float) -> np.ndarray:
        delay_s = note["onset_s"] - notes["onset_s"]
        return notes["pitch"][(delay_s >= EARLIEST_S) & (delay_s < within_s)]

    if note["pitch"] in struck(missed, _LATE_S):
        return "late"
    if note["pitch"] in struck(truth, _LATE_S):
        return "doubled"
    if note["pitch"] in truth["pitch"][(truth["onset_s"] < note["onset_s"]) & (truth["offset_s"] > note["onset_s"])]:
        return "ringing key, struck anew"
    distances = np.abs(struck(truth, LATEST_S) - note["pitch"])
    for name, intervals in _INTERVALS.items():
        if np.isin(distances, intervals).any():
            return f"{name} ghost"
    return "other, at a strike" if len(distances) else "other, with no strike"


def sort_errors(truth: np.ndarray, heard: np.ndarray) -> Iterator[tuple[str, int]]:
    """Each error's kind and pitch."""
    true, found = match_live(truth, heard).T
    missed, false = np.delete(truth, true), np.delete(heard, found)
    yield from ((f"missed: {_miss_kind(note, truth, false)}", int(note["pitch"])) for note in missed)
    yield from ((f"false: {_false_kind(note, truth, missed)}", int(note["pitch"])) for note in false)


def errors(
    report: Report, models: dict[str, LiveModel], recordings: Sequence[Recording], sensitivity: float, response: str
) -> None:
    for name, model in models.items():
        found: list[tuple[str, int]] = []
        played = Counter[int]()
        for _, truth, replay in replays(model, recordings, half_hops=response in model.decoder.half_hops):
            found += sort_errors(truth, replay.decode(model, sensitivity=sensitivity, response=response).sustained())
            played.update(truth["pitch"].tolist())
        rows = []
        for kind, _ in sorted(Counter(kind for kind, _ in found).most_common(), key=lambda pair: pair[0][0] == "f"):
            pitches = [pitch for each, pitch in found if each == kind]
            shares = {
                f"{register} %": 100 * np.isin(pitches, keys).sum() / max(1, sum(played[pitch] for pitch in keys))
                for register, keys in REGISTERS.items()
            }
            rows.append((kind, shares))
        report.add(f"{name}: errors for each 100 notes played in a register, over all {played.total():,} notes", rows)
