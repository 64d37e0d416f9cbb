"""From the network's outputs, frame by frame, to the starts and ends of notes.

A note starts at the first frame whose onset logit passes a threshold. That threshold moves with the strike's age,
so clear notes leave early and hard ones wait, with no fixed look-ahead. A strike that never passed it gets a second
chance, from an output that has had longer to listen. A note ends by a CUSUM test on its frame logit.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtamt.decoding.pedal import PedalFollower, PedalSettings
from rtamt.decoding.presence import Presence
from rtamt.decoding.velocity import LiveVelocity, VelocityBlend
from rtamt.networks.outputs import ONSET_WINDOW_S, SECOND_CHANCE_S, FrameOutputs
from rtamt.notes import KEYS, PEDAL
from rtamt.options import RESPONSES, LiveOptions

_SENSITIVITY_SPAN = 4.0  # in logits, from sensitivity 0 to 1
_PENDING_LOGIT = -5.0
_PENDING_AGE_S = 0.03
_ANSWERED_S = 0.32  # a key that started this lately is what its second chance speaks of, however that is dated


@dataclass(frozen=True)
class OnsetThresholds:
    """One response's, as logits."""

    early: float = 2.2  # for a strike that has only just happened
    late: float = 0.4  # for one that is ``patience_s`` old
    second_chance: float = 1.0


@dataclass(frozen=True)
class DecoderSettings:
    """Thresholds are logits."""

    fast: OnsetThresholds = OnsetThresholds(-0.65, 2.5)
    balanced: OnsetThresholds = OnsetThresholds()
    accurate: OnsetThresholds = OnsetThresholds(3.7, 0.8)
    half_hops: tuple[str, ...] = ("fast",)  # the responses that look again after half a hop, if an onset is pending
    patience_s: float = 0.06
    rearm_threshold: float = -1.0
    release_threshold: float = -0.8
    release_sum: float = 3.0  # how far under that threshold the frames must fall in all. 0 lets one frame end a note.
    min_repeat_s: float = 0.06
    blend: VelocityBlend = field(default_factory=VelocityBlend)
    pedal: PedalSettings = field(default_factory=PedalSettings)


def threshold_shift(sensitivity: float) -> float:
    """What a sensitivity adds to a threshold, in logits."""
    return (0.5 - sensitivity) * _SENSITIVITY_SPAN


class KeyEvent(NamedTuple):
    time_s: float
    key: int  # from A0, or PEDAL
    velocity: int  # 0 ends the note


class NoteDecoder:
    """Follows the 88 keys and the pedal. Every start is matched by one end, before that key starts again."""

    def __init__(self, settings: DecoderSettings, options: LiveOptions) -> None:
        self.settings, self.options = settings, options
        self.velocity = LiveVelocity()
        self.gated_s = -np.inf
        self._sounding = np.zeros(KEYS, bool)
        self._armed = np.ones(KEYS, bool)
        self._struck_s = np.full(KEYS, -np.inf)
        self._ended_s = np.zeros(KEYS)
        self._shortfall, self._fading_s = np.zeros(KEYS), np.zeros(KEYS)
        self._pedal, self._presence = PedalFollower(), Presence()
        self._last: FrameOutputs | None = None

    @property
    def wants_half_hop(self) -> bool:
        """Whether the response takes them, and the last frame hinted at a young strike that has not started."""
        if (last := self._last) is None or self.options.response not in self.settings.half_hops:
            return False
        return bool((self._armed & (last.onset_logit > _PENDING_LOGIT) & (last.age_s < _PENDING_AGE_S)).any())

    def change_model(self, settings: DecoderSettings) -> None:
        self.settings = settings
        self._pedal.usual = 0

    def step(self, outputs: FrameOutputs, now_s: float, gated: Callable[[], bool] = lambda: False) -> list[KeyEvent]:
        """The events of the frame that ends at ``now_s``. While ``gated()``, notes end but none starts."""
        self._last = outputs
        strikes = self._strikes(outputs, now_s)
        if strikes and gated():
            strikes, self.gated_s = {}, now_s
        faded = self._faded(outputs, now_s)
        ending = sorted({*faded, *(key for key in strikes if self._sounding[key])})
        events = [self._end(key, strikes.get(key, self._fading_s[key])) for key in ending]
        events += [self._start(key, strike_s, outputs) for key, strike_s in strikes.items()]
        damped, ringing = any(key not in strikes for key in faded), bool(self._sounding.any())
        if self._pedal.step(self.settings.pedal, float(outputs.pedal_logit[0]), now_s, ringing=ringing, damped=damped):
            events.append(KeyEvent(now_s, PEDAL, 127 * self._pedal.down))
        return events

    def release_all(self, now_s: float) -> list[KeyEvent]:
        lift = [KeyEvent(now_s, PEDAL, 0)] if self._pedal.down else []
        self._pedal = PedalFollower()
        return [self._end(key, now_s) for key in np.flatnonzero(self._sounding).tolist()] + lift

    def _strikes(self, outputs: FrameOutputs, now_s: float) -> dict[int, float]:
        """The keys that start now, each with the time of its strike."""
        settings, shift = self.settings, threshold_shift(self.options.sensitivity)
        thresholds: OnsetThresholds = getattr(settings, self.options.response)
        onset = outputs.onset_logit - shift
        self._armed |= onset < settings.rearm_threshold
        if not self._presence.playing(onset, now_s):
            return {}
        strikes = {}
        for key in (outputs.second_chance_logit > thresholds.second_chance + shift).nonzero()[0].tolist():
            if now_s - self._struck_s[key] > _ANSWERED_S and outputs.frame_logit[key] > 0:
                strikes[key] = now_s - min(
                    max(float(outputs.second_chance_age_s[key]), ONSET_WINDOW_S), SECOND_CHANCE_S
                )
        for key in (onset > min(thresholds.early, thresholds.late)).nonzero()[0].tolist():
            # In a fast repeat the onset logit never falls, but the strike that it speaks of is a later one.
            age_s = min(max(float(outputs.age_s[key]), 0), ONSET_WINDOW_S)
            if now_s - age_s - self._struck_s[key] > (settings.min_repeat_s if self._armed[key] else ONSET_WINDOW_S):
                threshold = thresholds.early + (thresholds.late - thresholds.early) * min(
                    age_s / settings.patience_s, 1
                )
                if onset[key] > threshold and age_s >= RESPONSES[self.options.response]:
                    strikes[key] = now_s - age_s
        return strikes

    def _faded(self, outputs: FrameOutputs, now_s: float) -> list[int]:
        """A key that is not armed has only just been struck, and its frame logit may not have risen yet."""
        # An end is dated back to the change point, though never by long, since a take settles.
        self._fading_s = np.where(self._shortfall, np.maximum(self._fading_s, now_s - SECOND_CHANCE_S), now_s)
        below = self.settings.release_threshold - outputs.frame_logit
        self._shortfall = np.maximum(self._shortfall + below, 0) * (self._sounding & self._armed)
        return (self._shortfall > self.settings.release_sum).nonzero()[0].tolist()

    def _start(self, key: int, strike_s: float, outputs: FrameOutputs) -> KeyEvent:
        self._sounding[key], self._armed[key], self._shortfall[key] = True, False, 0
        self._struck_s[key] = time_s = float(max(strike_s, self._ended_s[key]))
        force = float(outputs.velocity[key]), float(outputs.loudness_db[key])
        return KeyEvent(time_s, key, self.velocity.of_strike(self.settings.blend, self.options, time_s, key, *force))

    def _end(self, key: int, time_s: float) -> KeyEvent:
        self._sounding[key] = False
        self._ended_s[key] = time_s
        return KeyEvent(float(time_s), key, 0)
