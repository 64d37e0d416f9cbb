"""From a recording's evidence to the inputs of the networks that read it in context.

The scales and shifts here are part of the weights format.
"""

import numpy as np

from rtamt.decoding.evidence import Evidence
from rtamt.decoding.velocity import DB_PER_VELOCITY, VelocityBlend
from rtamt.networks.proposals import STEP_FRAMES
from rtamt.notes import KEYS

_ROLL_EDGES_S = np.array([-0.4, -0.1, -0.02, 0.02, 0.1, 0.3, 1])
_KEY_MEMORY_S = np.array([1, 8])
_PARTIALS = np.array([-12, 0, 12, 19, 24, 28])
_PARTIAL_STEPS = np.array([-1, 1, 3])
_BANDS = 71  # the scene's first columns. The last of them is the level, and each semitone's follows.
_REGISTERS = 4


def mean_nearby(values: np.ndarray, reach: int) -> np.ndarray:
    """Along the first axis."""
    padded = np.pad(values, [(reach + 1, reach)] + [(0, 0)] * (values.ndim - 1), mode="symmetric")
    total = np.cumsum(padded, axis=0, dtype=float)
    return (total[2 * reach + 1 :] - total[: len(values)]) / (2 * reach + 1)


def _sums_within(time_s: np.ndarray, values: np.ndarray, reach_s: float) -> np.ndarray:
    """Of the others' ``values``."""
    low, high = np.searchsorted(time_s, [time_s - reach_s, time_s + reach_s])
    total = np.pad(np.cumsum(values, axis=0), ((1, 0), (0, 0)))
    return total[high] - total[low] - values


def _neighbourhood(time_s: np.ndarray, chance: np.ndarray, traits: np.ndarray, reach_s: float) -> np.ndarray:
    """How many notes are near each candidate, and how its traits differ from theirs."""
    sums = _sums_within(time_s, chance[:, None] * np.c_[np.ones(len(time_s)), traits], reach_s).clip(
        min=[0, -1e9, -1e9]
    )
    return np.c_[np.log1p(sums[:, 0]), (traits * sums[:, :1] - sums[:, 1:]) / (sums[:, :1] + 1)]


def _of_one_key(evidence: Evidence, key: int, time_s: np.ndarray, chance: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """How the key sounds round each of its candidates, and how they stand to its other strikes."""
    columns = []
    edges = np.round((time_s[:, None] + _ROLL_EDGES_S) / evidence.hop_s).astype(int).clip(0, evidence.held.shape[1])
    for roll in (evidence.sounding, evidence.held):
        total = np.r_[0, np.cumsum(roll[key], dtype=int)]
        columns.append(np.diff(total[edges]) / np.diff(edges).clip(min=1) / 128 - 1)
    likely_s = np.r_[-np.inf, time_s[chance > 0.4], np.inf]
    before, after = likely_s.searchsorted(time_s) - 1, likely_s.searchsorted(time_s, "right")
    gaps_s = np.c_[time_s - likely_s[before], likely_s[after] - time_s]
    columns += [2 * np.exp(-gaps_s / span_s) for span_s in (0.1, 0.4, 2)]
    return np.column_stack(columns + [_neighbourhood(time_s, chance, traits, reach_s) for reach_s in _KEY_MEMORY_S])


def candidate_rows(evidence: Evidence) -> np.ndarray:
    """The rescorer's input, for a recording that has some candidates."""
    candidates = evidence.candidates
    time_s, keys, chance = candidates["time_s"], candidates["key"], candidates["support"].clip(max=0.98)
    logit, by_tone = np.log(chance / (1 - chance)), candidates["velocity"]
    offset_db = candidates["loudness_db"] - DB_PER_VELOCITY * by_tone
    gain_db = np.average(offset_db, weights=chance**2)
    guess = VelocityBlend(tone_share=0.25).guess(by_tone, candidates["loudness_db"] - gain_db)
    traits = np.c_[(guess - 64) / 12, (offset_db - gain_db) / 4]

    by_key = np.zeros((len(keys), 2 * (len(_ROLL_EDGES_S) - 1) + 6 + 3 * len(_KEY_MEMORY_S)))
    for key in np.unique(keys):
        own = keys == key
        by_key[own] = _of_one_key(evidence, key, time_s[own], chance[own], traits[own])
    by_class = np.zeros((len(keys), 3))
    for pitch_class in np.unique(keys % 12):
        own = keys % 12 == pitch_class
        by_class[own] = _neighbourhood(time_s[own], chance[own], traits[own], 3)

    scene = evidence.scene
    steps = (time_s[:, None] / evidence.hop_s // STEP_FRAMES + _PARTIAL_STEPS).astype(int).clip(0, len(scene) - 1)
    level_db = 20 * scene[steps, _BANDS - 1].astype("f4") - 45 - gain_db - 64 * DB_PER_VELOCITY
    semitones = _BANDS + (keys[:, None] + _PARTIALS).clip(0, 97)
    partials = scene[steps[:, :, None], semitones[:, None]] + level_db[:, :, None] / 13 - 1.5

    features = [logit / 2, candidates["logit"] / 4, (by_tone - 64) / 15, traits, level_db / 10, by_key, by_class]
    features += [np.cos(np.outer(keys / (KEYS - 1), np.pi * np.arange(1, 9))), partials.reshape(len(keys), -1)]
    features += [_neighbourhood(time_s, chance, traits, reach_s) for reach_s in (0.035, 0.5, 3)]
    return np.column_stack([time_s, keys, logit, guess, *features, evidence.key_features])


def pedal_rows(evidence: Evidence) -> np.ndarray:
    """The pedal network's input, for each step."""
    steps = len(evidence.scene)
    sounding, held = (
        roll.reshape(_REGISTERS, -1, steps, STEP_FRAMES)[..., -1] for roll in (evidence.sounding, evidence.held)
    )
    damped = np.diff(sounding.astype("i2"), prepend=0).clip(max=0)
    counts = np.concatenate([each.sum(axis=1).T / 255 for each in (sounding, held, -damped)], axis=1)
    struck, candidates = np.zeros((steps, _REGISTERS)), evidence.candidates
    step = (candidates["time_s"] / evidence.hop_s // STEP_FRAMES).astype(int).clip(max=steps - 1)
    np.add.at(struck, (step, candidates["key"] * _REGISTERS // KEYS), candidates["support"])
    summary = np.c_[2 * np.log1p(np.c_[counts, struck]), evidence.pedal_logit[::STEP_FRAMES] / 2]
    return np.concatenate([summary, mean_nearby(summary, 200), evidence.scene], axis=1, dtype=np.float16)
