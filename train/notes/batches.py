"""From streams of audio to the arrays of training steps: windows of samples, the keys to learn from, and targets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jax.sharding import PartitionSpec

from rtamt.frontend.cqt import CqtSettings
from rtamt.networks.outputs import SECOND_CHANCE_S
from rtamt.notes import KEYS, LOWEST_PITCH
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.loop.config import TrainConfig
from train.loop.trainer import BATCH_AXIS

_UNKNOWN_S = 0.24  # of a stream, which starts in mid-music: the network cannot know what came just before
_FRESH_KEY_S = 0.08  # the same for a key that was left out of the last window
_NO_PIANO_WEIGHT = 5  # a false note is worse in a silence than in a chord
_RAREST_PEDAL = 0.15
_IMPOSTORS = np.array([-24, -19, -12, -12, -7, -2, -1, 1, 2, 7, 12, 12, 12, 19, 19, 24, 28, 31, 36])


class Targets(NamedTuple):
    """Each is (frames, clips, keys), in the smallest type that holds it, since a GPU takes gigabytes a minute."""

    age_s: np.ndarray  # since the key's last strike; long, if it had none
    sounding: np.ndarray
    velocity: np.ndarray  # 0 where the truth does not give it
    loudness_db: np.ndarray
    held: np.ndarray  # by the finger
    pedal: np.ndarray  # (frames, clips, 1): the frame's weight if it is down, minus that if up, and 0 if unknown


class Batch(NamedTuple):
    hops: np.ndarray  # (frames, clips, hop)
    keys: np.ndarray  # (clips, keys)
    key_weights: np.ndarray  # (clips, keys)
    first_frames: np.ndarray  # (clips, keys): the first that counts in the loss
    targets: Targets


_FIRST, _SECOND = PartitionSpec(BATCH_AXIS), PartitionSpec(None, BATCH_AXIS)
BATCH_AXES = Batch(_SECOND, _FIRST, _FIRST, _FIRST, _SECOND)  # type: ignore[arg-type]


def frame_targets(clip: Clip, frame_ends_s: np.ndarray) -> Targets:
    """Of (frames, KEYS)."""
    shape = KEYS, len(frame_ends_s)
    age_s, loudness_db, velocity = np.full(shape, 100, "f2"), np.zeros(shape, "f2"), np.zeros(shape, "u1")
    sounding, held = np.zeros((2, *shape), bool)
    notes = zip(clip.truth.notes.tolist(), clip.truth.sustained()["offset_s"], clip.loudness_db, strict=True)
    for (onset_s, key_up_s, pitch, touch), damped_s, level_db in notes:
        if 0 <= (key := pitch - LOWEST_PITCH) < KEYS:
            first, up, damped, old = np.searchsorted(
                frame_ends_s, [onset_s, key_up_s, damped_s, onset_s + 0.5], "right"
            )
            young = np.s_[key, first:old]
            age_s[young], velocity[young], loudness_db[young] = frame_ends_s[first:old] - onset_s, touch, level_db
            sounding[key, first:damped] = held[key, first : min(up, damped)] = True
    down = clip.truth.pedal_down(frame_ends_s)
    # A dab in dry playing, or a lift in a wash, counts for more: those are what a listener notices.
    share = np.where(down, down.mean(), 1 - down.mean()).clip(_RAREST_PEDAL, 0.5)
    pedal = (clip.pedal_known * np.where(down, 0.5, -0.5) / share).astype("f2")
    return Targets(age_s.T, sounding.T, velocity.T, loudness_db.T, held.T, pedal[:, None])


def choose_keys(rng: np.random.Generator, targets: Targets, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Importance sampling of the keys: those struck, then those that ring or could be mistaken for them.

    Also returns each one's weight, the inverse of its chance, so that on average the loss is that of all keys.
    """
    struck = targets.age_s.min(axis=0) < SECOND_CHANCE_S
    odds = 1.0 + 15.0 * struck + 12.0 * targets.sounding.any(axis=0)
    impostors = (np.flatnonzero(struck)[:, None] + _IMPOSTORS).ravel()
    odds += 0.7 * np.bincount(impostors[(impostors >= 0) & (impostors < KEYS)], minlength=KEYS)
    odds[struck.argmax() : KEYS - struck[::-1].argmax()] += 0.5
    # The likeliest keys are certain, and the rest share what is left in proportion to their odds.
    rest = np.cumsum(np.sort(odds))[::-1][:count]
    chance = np.minimum(1, odds * ((count - np.arange(count)) / rest).max())
    order = rng.permutation(KEYS)
    keys = np.sort(order[np.searchsorted(np.cumsum(chance[order]), rng.uniform(1e-6, 1 - 1e-6) + np.arange(count))])
    return keys, 1 / chance[keys]


@dataclass(frozen=True)
class WindowDrawer:
    """Renders a batch of streams, and cuts it into the batches of ``config.windows`` steps."""

    source: ClipSource
    front_end: CqtSettings
    keys: int
    every_state: bool = False  # the network keeps the state of a key that is left out

    def __call__(self, rng: np.random.Generator, config: TrainConfig) -> list[Batch]:
        streams = [self._windows(rng, config) for _ in range(config.clips)]
        batches = []
        for clips in zip(*streams, strict=True):
            hops, keys, weights, first_frames, targets = zip(*clips, strict=True)
            stacked = Targets(*(np.stack(field, axis=1) for field in zip(*targets, strict=True)))
            by_key = np.array(keys, "i4"), np.array(weights, "f4"), np.array(first_frames, "i4")
            batches.append(Batch(np.stack(hops, axis=1, dtype="f4"), *by_key, stacked))
        return batches

    def _windows(self, rng: np.random.Generator, config: TrainConfig) -> list[Batch]:
        """One stream's, with no axis for the clips."""
        hop, hop_s = self.front_end.hop_samples(SAMPLE_RATE), self.front_end.hop_s
        ends_s = (1 + np.arange(config.windows * config.frames)) * hop / SAMPLE_RATE
        clip = self.source(rng, ends_s[-1])
        hops, every_key = clip.audio.reshape(-1, hop), frame_targets(clip, ends_s)
        windows, known = [], np.zeros(KEYS, bool)
        for start in range(0, len(ends_s), config.frames):
            targets = Targets(*(field[start : start + config.frames] for field in every_key))
            keys, weights = np.arange(KEYS), np.ones(KEYS)
            if self.keys < KEYS:
                keys, weights = choose_keys(rng, targets, self.keys)
                targets = Targets(*(field[:, keys] for field in targets[:-1]), pedal=targets.pedal)  # type: ignore[misc]
            first = np.maximum(_FRESH_KEY_S / hop_s * ~known[keys], _UNKNOWN_S / hop_s - start).round()
            known = (np.bincount(keys, minlength=KEYS) > 0) | self.every_state
            weights *= 1 if len(clip.truth.notes) else _NO_PIANO_WEIGHT
            windows.append(Batch(hops[start : start + config.frames], keys, weights, first, targets))
        return windows
