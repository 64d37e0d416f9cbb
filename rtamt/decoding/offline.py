"""From a recording's evidence to its notes and pedal.

A note ends where the frames before most agree that it sounds, and those after that it does not.
"""

from dataclasses import dataclass, field

import numpy as np

from rtamt.decoding.evidence import Evidence
from rtamt.decoding.online import threshold_shift
from rtamt.decoding.velocity import DB_PER_VELOCITY, PHRASE_NOTES, VelocityBlend
from rtamt.networks.outputs import sigmoid
from rtamt.notes import LOWEST_PITCH, Performance, note_array

_SHORTEST_NOTE_S = 0.03
_CHORD_S, _CHORD_NOTES = 0.04, 3
_SHORTEST_PRESS_S = 0.15
_SHORTEST_LIFT_S = 0.05
_PEDAL_BIAS_S = 5.0


@dataclass(frozen=True)
class FileDecoderSettings:
    """Thresholds are logits."""

    strike_threshold: float = -0.15  # on a candidate's support
    chord_allowance: float = 0.0  # how much lower that is for one that would join a chord
    release_threshold: float = -0.2
    pedal_threshold: float = 0.0
    pedal_bias_share: float = 0.7  # of the logit's mean nearby, which is taken for the room's own ringing
    min_repeat_s: float = 0.06
    blend: VelocityBlend = field(default_factory=VelocityBlend)


def _mean_nearby(values: np.ndarray, reach: int) -> np.ndarray:
    total = np.cumsum(np.pad(values, (reach + 1, reach), mode="symmetric"), dtype=float)
    return (total[2 * reach + 1 :] - total[: len(values)]) / (2 * reach + 1)


def _ends(roll: np.ndarray, threshold: float, hop_s: float, onset_s: np.ndarray, limit_s: np.ndarray) -> np.ndarray:
    """For each of one key's notes, the time up to its limit at which the margin summed so far is greatest."""
    total = np.cumsum(roll - 255 * sigmoid(threshold))
    spans = np.ceil(np.c_[onset_s + _SHORTEST_NOTE_S, limit_s] / hop_s - 1).astype(int).clip(0, len(total) - 1)
    last = [first + total[first : stop + 1].argmax() if first <= stop else first for first, stop in spans.tolist()]
    return np.minimum((np.array(last) + 1.5) * hop_s, limit_s)


def _presses(evidence: Evidence, settings: FileDecoderSettings) -> np.ndarray:
    logits = evidence.pedal_logit
    bias = settings.pedal_bias_share * _mean_nearby(logits, round(_PEDAL_BIAS_S / evidence.hop_s))
    bias += settings.pedal_threshold
    changes = np.flatnonzero(np.diff(np.r_[False, _mean_nearby(logits, 2) > bias, False]))
    edges_s = ((changes + 0.5) * evidence.hop_s).clip(0, evidence.duration_s)
    lifts_s = edges_s[1:-1].reshape(-1, 2)
    lifts_s = lifts_s[lifts_s[:, 1] - lifts_s[:, 0] >= _SHORTEST_LIFT_S]
    presses_s = np.r_[edges_s[:1], lifts_s.ravel(), edges_s[-1:]].reshape(-1, 2)
    return presses_s[presses_s[:, 1] - presses_s[:, 0] >= _SHORTEST_PRESS_S]


def _strikes(candidates: np.ndarray, threshold: float, chord_allowance: float) -> np.ndarray:
    time_s, support = candidates["time_s"], candidates["support"]
    low, high = np.searchsorted(time_s[support > sigmoid(threshold)], [time_s - _CHORD_S, time_s + _CHORD_S])
    return candidates[support > sigmoid(threshold - chord_allowance * (high - low >= _CHORD_NOTES))]


def decode(evidence: Evidence, settings: FileDecoderSettings, sensitivity: float = 0.5) -> Performance:
    threshold = settings.strike_threshold + threshold_shift(sensitivity)
    strikes = _strikes(evidence.candidates, threshold, settings.chord_allowance)
    if not len(strikes):
        return Performance(note_array([]))
    onset_s, keys, by_tone, loudness_db = (strikes[name] for name in ("time_s", "key", "velocity", "loudness_db"))
    damped_s, up_s = np.zeros((2, len(strikes)))
    for key in np.unique(keys):
        own = keys == key
        limit_s = np.r_[onset_s[own][1:], evidence.duration_s]
        damped_s[own] = _ends(evidence.sounding[key], settings.release_threshold, evidence.hop_s, onset_s[own], limit_s)
        up_s[own] = _ends(evidence.held[key], 0, evidence.hop_s, onset_s[own], damped_s[own])

    gain_db = np.mean(loudness_db - DB_PER_VELOCITY * by_tone)
    guess = settings.blend.guess(by_tone, loudness_db - gain_db)
    velocity = settings.blend.velocity(guess, _mean_nearby(guess, PHRASE_NOTES), keys)
    pedal = Performance(note_array([]), _presses(evidence, settings))
    # A note ends when its key comes up, if the pedal carries it on from there.
    offset_s = np.asarray(np.where(pedal.pedal_down(up_s), up_s, damped_s))
    return Performance(note_array(zip(onset_s, offset_s, keys + LOWEST_PITCH, velocity, strict=True)), pedal.pedal_s)
