"""How well an estimate matches the truth. Both are ``NOTE`` arrays, already lengthened by the pedal.

File metrics are mir_eval's at its default tolerances, and frame F1 over 10 ms frames up to the
truth's last note end. For live metrics the estimate's times are when each message came out: a
note-on is right if it has a true note's pitch and comes from 20 ms before to 100 ms after that
strike, matched one to one.
"""

from typing import NamedTuple

import mir_eval
import numpy as np

from rtamt.notes import Performance

FRAME_S = 0.01
EARLIEST_S = -0.02
LATEST_S = 0.1
SECOND_CHANCE_LATEST_S = 0.25
_CHORD_S, _CHORD_NOTES = 0.04, 4
_LONG_NOTE_S, _JUDGED_S = 0.4, 1.5
_ROUNDING_S = 1e-9
_UNRELATED_S = 0.06  # more than mir_eval's tolerance


class Share(float):
    """A share that knows what it is a share of, so that several can be pooled. NaN if that is nothing."""

    total: int

    @classmethod
    def of(cls, cases: np.ndarray | list[bool]) -> "Share":
        share = cls(np.mean(cases) if len(cases) else np.nan)
        share.total = len(cases)
        return share


class LiveScore(NamedTuple):
    precision: float
    recall: float
    f1: float
    frame_f1: float
    delay_median_ms: float
    delay_p90_ms: float
    velocity_correlation: float


class FileScore(NamedTuple):
    onset_f1: float
    offset_f1: float
    velocity_f1: float
    frame_f1: float


def match_live(truth: np.ndarray, estimate: np.ndarray, latest_s: float = LATEST_S) -> np.ndarray:
    """The most (true, estimated) index pairs that the window allows: each takes the earliest free strike."""
    pairs = []
    for pitch in np.unique(estimate["pitch"]):
        strikes = list(np.flatnonzero(truth["pitch"] == pitch))
        for index in np.flatnonzero(estimate["pitch"] == pitch):
            out_s = estimate["onset_s"][index]
            while strikes and out_s - truth["onset_s"][strikes[0]] > latest_s + _ROUNDING_S:
                strikes.pop(0)
            if strikes and out_s - truth["onset_s"][strikes[0]] >= EARLIEST_S - _ROUNDING_S:
                pairs.append((strikes.pop(0), index))
    return np.array(pairs, int).reshape(-1, 2)


def f1_score(truth: np.ndarray, estimate: np.ndarray, pairs: np.ndarray) -> float:
    return 2 * len(pairs) / max(len(truth) + len(estimate), 1)


def whole_chords(truth: np.ndarray, pairs: np.ndarray) -> Share:
    """A chord is four or more strikes within 40 ms of its first. It is whole if they are all in ``pairs``."""
    matched, whole, first = np.isin(np.arange(len(truth)), pairs[:, 0]), [], 0
    ends = np.searchsorted(truth["onset_s"], truth["onset_s"] + _CHORD_S + _ROUNDING_S)
    while first < len(truth):
        if ends[first] - first >= _CHORD_NOTES:
            whole.append(bool(matched[first : ends[first]].all()))
        first = ends[first]
    return Share.of(whole)


def cut_notes(truth: np.ndarray, estimate: np.ndarray, pairs: np.ndarray) -> Share:
    """Of the matched true notes of 0.4 s or more, those that last under half of their first 1.5 s."""
    true_s, found_s = (each["offset_s"] - each["onset_s"] for each in (truth[pairs[:, 0]], estimate[pairs[:, 1]]))
    return Share.of((found_s < np.minimum(true_s, _JUDGED_S) / 2)[true_s >= _LONG_NOTE_S])


def frame_f1(truth: np.ndarray, estimate: np.ndarray) -> float:
    frames = round(truth["offset_s"].max(initial=0) / FRAME_S)
    rolls = np.zeros((2, 128, frames), bool)
    for roll, notes in zip(rolls, (truth, estimate), strict=True):
        for onset_s, offset_s, pitch, _ in notes.tolist():
            roll[pitch, round(onset_s / FRAME_S) : round(offset_s / FRAME_S)] = True
    return float(2 * (rolls[0] & rolls[1]).sum() / max(rolls.sum(), 1))


def live_score(truth: np.ndarray, estimate: np.ndarray) -> LiveScore:
    """Delay and correlation are NaN where the matched notes are too few or too alike to give one."""
    pairs = match_live(truth, estimate)
    played, heard = truth[pairs[:, 0]], estimate[pairs[:, 1]]
    delay_ms = 1000 * (heard["onset_s"] - played["onset_s"])
    median_ms, p90_ms = np.percentile(delay_ms, [50, 90]) if len(pairs) else (np.nan, np.nan)
    varied = len(pairs) > 1 and played["velocity"].std() > 0 and heard["velocity"].std() > 0
    return LiveScore(
        precision=len(pairs) / max(len(estimate), 1),
        recall=len(pairs) / max(len(truth), 1),
        f1=f1_score(truth, estimate, pairs),
        frame_f1=frame_f1(truth, estimate),
        delay_median_ms=float(median_ms),
        delay_p90_ms=float(p90_ms),
        velocity_correlation=float(np.corrcoef(played["velocity"], heard["velocity"])[0, 1]) if varied else np.nan,
    )


def _columns(notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intervals and frequencies, as mir_eval takes them. It refuses a note of no length."""
    offset_s = np.maximum(notes["offset_s"], notes["onset_s"] + 1e-3)
    return np.stack([notes["onset_s"], offset_s], axis=1), mir_eval.util.midi_to_hz(notes["pitch"])


def match_onsets(truth: np.ndarray, estimate: np.ndarray, *, offsets: bool = False) -> np.ndarray:
    """mir_eval's (true, estimated) index pairs.

    Its memory grows with the square of the notes, so it is given each key's runs of close strikes in turn.
    """
    both = np.concatenate([truth, estimate])
    order = np.lexsort([both["onset_s"], both["pitch"]])
    apart = (np.diff(both["pitch"][order]) != 0) | (np.diff(both["onset_s"][order]) > _UNRELATED_S)
    pairs = []
    for run in np.split(order, np.flatnonzero(apart) + 1):
        true, found = np.sort(run[run < len(truth)]), np.sort(run[run >= len(truth)]) - len(truth)
        if len(true) and len(found):
            columns = *_columns(truth[true]), *_columns(estimate[found])
            matches = mir_eval.transcription.match_notes(*columns, offset_ratio=0.2 if offsets else None)
            pairs += [(true[one], found[other]) for one, other in matches]
    return np.array(pairs, int).reshape(-1, 2)


def _velocity_hits(truth: np.ndarray, estimate: np.ndarray, pairs: np.ndarray) -> int:
    """mir_eval's rule: with the truth scaled to 0..1 and the estimate fitted to it, within 0.1."""
    if not len(pairs):
        return 0
    true = (truth["velocity"][pairs[:, 0]] - truth["velocity"].min()) / max(1, np.ptp(truth["velocity"]))
    found = np.c_[estimate["velocity"][pairs[:, 1]], np.ones(len(pairs))]
    return int((np.abs(found @ np.linalg.lstsq(found, true)[0] - true) < 0.1).sum())


def file_score(truth: np.ndarray, estimate: np.ndarray) -> FileScore:
    pairs = match_onsets(truth, estimate)
    hits = len(pairs), len(match_onsets(truth, estimate, offsets=True)), _velocity_hits(truth, estimate, pairs)
    onset, offset, velocity = (2 * count / max(1, len(truth) + len(estimate)) for count in hits)
    return FileScore(onset, offset, velocity, frame_f1(truth, estimate))


def pedal_accuracy(truth: Performance, estimate: Performance) -> float:
    """The mean of the shares of pedal-up and pedal-down frames that are right. NaN if the truth lacks either."""
    times_s = np.arange(0, truth.sustained()["offset_s"].max(initial=0), FRAME_S)
    down, guessed = truth.pedal_down(times_s), estimate.pedal_down(times_s)
    return float(guessed[down].mean() + (~guessed[~down]).mean()) / 2 if 0 < down.sum() < len(down) else np.nan
