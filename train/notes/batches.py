"""From clips to the arrays of a training step: audio, the keys to learn from, and their targets."""

from typing import NamedTuple

import numpy as np

from rtamt.frontend.cqt import CqtSettings
from rtamt.networks.outputs import ONSET_WINDOW_S
from rtamt.notes import KEYS, LOWEST_PITCH
from train.data.clip import SAMPLE_RATE, Clip, ClipSource

WARM_UP_FRAMES = 40  # fill the filters and the room, and are not learned from
_NO_PIANO_WEIGHT = 8  # a false note is worse in a silence than in a chord
_IMPOSTORS = np.array([-24, -19, -12, -12, -7, -2, -1, 1, 2, 7, 12, 12, 12, 19, 19, 24, 28, 31, 36])


class Targets(NamedTuple):
    """Each is (frames, clips, keys)."""

    age_s: np.ndarray  # since the key's last strike; long, if it had none
    sounding: np.ndarray
    velocity: np.ndarray  # 0 where the truth does not give it
    loudness_db: np.ndarray
    held: np.ndarray  # by the finger
    pedal: np.ndarray  # the same for every key; -1 where the truth does not give it


class Batch(NamedTuple):
    hops: np.ndarray  # (WARM_UP_FRAMES + frames, clips, hop)
    keys: np.ndarray  # (clips, keys)
    key_weights: np.ndarray  # (clips, keys)
    targets: Targets


def frame_targets(clip: Clip, frame_ends_s: np.ndarray) -> np.ndarray:
    """The fields of ``Targets``, stacked as (fields, frames, KEYS)."""
    stacked = np.zeros((len(Targets._fields), len(frame_ends_s), KEYS), np.float32)
    targets = Targets(*stacked)
    targets.age_s[:] = 100
    targets.pedal[:] = clip.truth.pedal_down(frame_ends_s)[:, None] if clip.pedal_known else -1
    notes = zip(clip.truth.notes.tolist(), clip.truth.sustained()["offset_s"], clip.loudness_db, strict=True)
    for (onset_s, key_up_s, pitch, velocity), damped_s, loudness_db in notes:
        if 0 <= (key := pitch - LOWEST_PITCH) < KEYS:
            first = np.searchsorted(frame_ends_s, onset_s, side="right")
            after, times_s = np.s_[first:, key], frame_ends_s[first:]
            targets.age_s[after] = times_s - onset_s
            targets.sounding[after], targets.held[after] = times_s <= damped_s, times_s <= key_up_s
            targets.velocity[after], targets.loudness_db[after] = velocity, loudness_db
    return stacked


def choose_keys(rng: np.random.Generator, targets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys with the most to teach: those struck, then those that ring or could be mistaken for them.

    Also returns each one's weight, the inverse of its chance, so that on average the loss is that of all keys.
    """
    if count == KEYS:
        return np.arange(KEYS), np.ones(KEYS)
    struck = (targets[0] < ONSET_WINDOW_S).any(axis=0)
    odds = 1.0 + 15.0 * struck + 4.0 * targets[1].any(axis=0)
    impostors = (np.flatnonzero(struck)[:, None] + _IMPOSTORS).ravel()
    odds += 0.5 * np.bincount(impostors[(impostors >= 0) & (impostors < KEYS)], minlength=KEYS)
    odds[struck.argmax() : KEYS - struck[::-1].argmax()] += 0.5
    # The likeliest keys are certain, and the rest share what is left in proportion to their odds.
    rest = np.cumsum(np.sort(odds))[::-1][:count]
    chance = np.minimum(1, odds * ((count - np.arange(count)) / rest).max())
    order = rng.permutation(KEYS)
    keys = np.sort(order[np.searchsorted(np.cumsum(chance[order]), rng.uniform(1e-6, 1 - 1e-6) + np.arange(count))])
    return keys, 1 / chance[keys]


def draw_batch(
    rng: np.random.Generator, source: ClipSource, front_end: CqtSettings, clips: int, frames: int, keys: int
) -> Batch:
    hop = front_end.hop_samples(SAMPLE_RATE)
    ends_s = (1 + np.arange(WARM_UP_FRAMES + frames)) * hop / SAMPLE_RATE
    hops, chosen, weights, targets = [], [], [], []
    for _ in range(clips):
        clip = source(rng, ends_s[-1])
        every_key = frame_targets(clip, ends_s[WARM_UP_FRAMES:])
        indices, weight = choose_keys(rng, every_key, keys)
        hops.append(clip.audio.reshape(-1, hop))
        chosen.append(indices)
        weights.append(weight if len(clip.truth.notes) else _NO_PIANO_WEIGHT * weight)
        targets.append(every_key[..., indices])
    stacked = Targets(*np.stack(targets, axis=2))
    return Batch(np.stack(hops, axis=1, dtype=np.float32), np.stack(chosen), np.stack(weights), stacked)
