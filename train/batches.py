"""From clips to the arrays of a training step: audio, the keys to learn from, and their targets."""

from typing import NamedTuple

import numpy as np

from rtamt.cqt import CqtSettings
from rtamt.network import STRIKE_WINDOW_S
from rtamt.notes import KEYS, LOWEST_PITCH
from train.clip import SAMPLE_RATE, Clip, ClipSource

WARM_UP_FRAMES = 40  # fill the filters and the room, and are not learned from
_IMPOSTORS = np.array([-24, -19, -12, -12, -7, -2, -1, 1, 2, 7, 12, 12, 12, 19, 19, 24, 28, 31, 36])


class Targets(NamedTuple):
    """Each is (frames, clips, keys)."""

    age_s: np.ndarray  # since the key's last strike; long, if it had none
    sounding: np.ndarray
    velocity: np.ndarray  # 0 where the truth does not give it
    loudness_db: np.ndarray


class Batch(NamedTuple):
    hops: np.ndarray  # (WARM_UP_FRAMES + frames, clips, hop)
    keys: np.ndarray  # (clips, keys)
    targets: Targets


def frame_targets(clip: Clip, frame_ends_s: np.ndarray) -> np.ndarray:
    """The fields of ``Targets``, stacked as (4, frames, KEYS)."""
    targets = np.zeros((len(Targets._fields), len(frame_ends_s), KEYS), np.float32)
    targets[0] = 100
    for (onset_s, offset_s, pitch, velocity), loudness_db in zip(
        clip.truth.sustained().tolist(), clip.loudness_db, strict=True
    ):
        if 0 <= (key := pitch - LOWEST_PITCH) < KEYS:
            first = np.searchsorted(frame_ends_s, onset_s, side="right")
            after = targets[:, first:, key]
            after[0], after[1] = frame_ends_s[first:] - onset_s, frame_ends_s[first:] <= offset_s
            after[2], after[3] = velocity, loudness_db
    return targets


def choose_keys(rng: np.random.Generator, targets: np.ndarray, count: int) -> np.ndarray:
    """Keys with the most to teach: those struck, then those that ring or could be mistaken for them."""
    struck = (targets[0] < STRIKE_WINDOW_S).any(axis=0)
    odds = 0.4 + 1000.0 * struck + 6.0 * targets[1].any(axis=0)
    impostors = (np.flatnonzero(struck)[:, None] + _IMPOSTORS).ravel()
    odds += 0.7 * np.bincount(impostors[(impostors >= 0) & (impostors < KEYS)], minlength=KEYS)
    return np.sort(rng.choice(KEYS, count, replace=False, p=odds / odds.sum()))


def draw_batch(
    rng: np.random.Generator, source: ClipSource, front_end: CqtSettings, clips: int, frames: int, keys: int
) -> Batch:
    hop = front_end.hop_samples(SAMPLE_RATE)
    ends_s = (1 + np.arange(WARM_UP_FRAMES + frames)) * hop / SAMPLE_RATE
    hops, chosen, targets = [], [], []
    for _ in range(clips):
        clip = source(rng, ends_s[-1])
        every_key = frame_targets(clip, ends_s[WARM_UP_FRAMES:])
        hops.append(clip.audio.reshape(-1, hop))
        chosen.append(choose_keys(rng, every_key, keys))
        targets.append(every_key[..., chosen[-1]])
    return Batch(np.stack(hops, axis=1, dtype=np.float32), np.stack(chosen), Targets(*np.stack(targets, axis=2)))
