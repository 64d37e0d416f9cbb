"""How well an estimate matches the truth. Both are ``NOTE`` arrays, already lengthened by the pedal.

File metrics are mir_eval's at its default tolerances, and frame F1 over 10 ms frames up to the
truth's last note end. For live metrics the estimate's times are when each message came out: a
note-on is right if it has a true note's pitch and comes from 20 ms before to 100 ms after that
strike, matched one to one.
"""

from typing import NamedTuple

import mir_eval
import numpy as np

FRAME_S = 0.01
EARLIEST_S = -0.02
LATEST_S = 0.1
_ROUNDING_S = 1e-9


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


def match_live(truth: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """The most (true, estimated) index pairs that the window allows: each takes the earliest free strike."""
    pairs = []
    for pitch in np.unique(estimate["pitch"]):
        strikes = list(np.flatnonzero(truth["pitch"] == pitch))
        for index in np.flatnonzero(estimate["pitch"] == pitch):
            out_s = estimate["onset_s"][index]
            while strikes and out_s - truth["onset_s"][strikes[0]] > LATEST_S + _ROUNDING_S:
                strikes.pop(0)
            if strikes and out_s - truth["onset_s"][strikes[0]] >= EARLIEST_S - _ROUNDING_S:
                pairs.append((strikes.pop(0), index))
    return np.array(pairs, int).reshape(-1, 2)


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
        f1=2 * len(pairs) / max(len(truth) + len(estimate), 1),
        frame_f1=frame_f1(truth, estimate),
        delay_median_ms=float(median_ms),
        delay_p90_ms=float(p90_ms),
        velocity_correlation=float(np.corrcoef(played["velocity"], heard["velocity"])[0, 1]) if varied else np.nan,
    )


def file_score(truth: np.ndarray, estimate: np.ndarray) -> FileScore:
    if not len(truth) or not len(estimate):
        return FileScore(0.0, 0.0, 0.0, 0.0)

    def columns(notes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        offset_s = np.maximum(notes["offset_s"], notes["onset_s"] + 1e-3)  # mir_eval refuses a note of no length
        frequency_hz = mir_eval.util.midi_to_hz(notes["pitch"])
        return np.stack([notes["onset_s"], offset_s], axis=1), frequency_hz, notes["velocity"].astype(float)

    true, found = columns(truth), columns(estimate)
    notes = mir_eval.transcription.precision_recall_f1_overlap
    return FileScore(
        onset_f1=notes(*true[:2], *found[:2], offset_ratio=None)[2],
        offset_f1=notes(*true[:2], *found[:2])[2],
        velocity_f1=mir_eval.transcription_velocity.precision_recall_f1_overlap(*true, *found, offset_ratio=None)[2],
        frame_f1=frame_f1(truth, estimate),
    )
