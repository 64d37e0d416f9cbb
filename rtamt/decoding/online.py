"""From the network's outputs, frame by frame, to the starts and ends of notes.

A note starts at the first frame where the network is sure enough. Just after a strike it must
be very sure, since waiting is cheap and brings more evidence; the bar falls as the strike ages.
So clear notes leave early and hard ones wait, with no fixed look-ahead. A response may set other bars.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtamt.decoding.pedal import PedalFollower, PedalSettings
from rtamt.decoding.presence import Presence
from rtamt.decoding.velocity import LiveVelocity, VelocityBlend
from rtamt.networks.outputs import ONSET_WINDOW_S, FrameOutputs
from rtamt.notes import KEYS, PEDAL
from rtamt.options import RESPONSES, LiveOptions

_SENSITIVITY_SPAN = 4.0  # in logits, from sensitivity 0 to 1
_HINT = -5.0  # a logit
_YOUNG_S = 0.03


@dataclass(frozen=True)
class DecoderSettings:
    """Thresholds are logits."""

    early_threshold: float = 2.2  # for a strike that has only just happened
    late_threshold: float = 0.4  # for one that is ``patience_s`` old
    patience_s: float = 0.06
    rearm_threshold: float = -1.0
    release_threshold: float = -0.8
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
        self._sounding = np.zeros(KEYS, bool)
        self._armed = np.ones(KEYS, bool)
        self._struck_s = np.full(KEYS, -np.inf)
        self._ended_s = np.zeros(KEYS)
        self.velocity = LiveVelocity()
        self.gated_s = -np.inf
        self._pedal, self._presence = PedalFollower(), Presence()
        self._last: FrameOutputs | None = None

    @property
    def onset_pending(self) -> bool:
        """Whether the last frame hinted at a young strike, on a key that has not started."""
        last = self._last
        return last is not None and bool((self._armed & (last.onset_logit > _HINT) & (last.age_s < _YOUNG_S)).any())

    def change_model(self, settings: DecoderSettings) -> None:
        self.settings = settings
        self._pedal.usual = 0

    def step(self, outputs: FrameOutputs, now_s: float, gated: Callable[[], bool] = lambda: False) -> list[KeyEvent]:
        """The events of the frame that ends at ``now_s``. While ``gated()``, notes end but none starts."""
        self._last = outputs
        events = self._notes(outputs, now_s, gated)
        damped = not all(self._sounding[key] for _, key, _ in events)
        ringing = bool(self._sounding.any())
        if self._pedal.step(self.settings.pedal, float(outputs.pedal_logit[0]), now_s, ringing=ringing, damped=damped):
            events.append(KeyEvent(now_s, PEDAL, 127 * self._pedal.down))
        return events

    def _notes(self, outputs: FrameOutputs, now_s: float, gated: Callable[[], bool]) -> list[KeyEvent]:
        settings, response = self.settings, RESPONSES[self.options.response]
        early, late = response.thresholds or (settings.early_threshold, settings.late_threshold)
        struck = np.asarray(outputs.onset_logit) - threshold_shift(self.options.sensitivity)
        self._armed |= struck < settings.rearm_threshold
        faded = self._sounding & self._armed & (np.asarray(outputs.frame_logit) < settings.release_threshold)
        playing = self._presence.playing(struck, now_s)
        if struck.max() <= min(early, late) or not playing:  # as in most frames
            return [self._end(key, now_s) for key in faded.nonzero()[0]]

        age_s = np.asarray(outputs.age_s, float).clip(0, ONSET_WINDOW_S)
        waited = np.minimum(age_s / settings.patience_s, 1)
        threshold = early + (late - early) * waited
        strike_s = now_s - age_s
        # In a fast repeat "struck" never falls, but the strike that it speaks of is a later one.
        is_new = strike_s - self._struck_s > np.where(self._armed, settings.min_repeat_s, ONSET_WINDOW_S)
        starts = (struck > threshold) & is_new & (age_s >= response.wait_s)
        if starts.any() and gated():
            starts[:], self.gated_s = False, now_s

        ending = np.flatnonzero(faded | (self._sounding & starts))
        events = [self._end(key, strike_s[key] if starts[key] else now_s) for key in ending]
        for key in np.flatnonzero(starts):
            self._sounding[key], self._armed[key] = True, False
            self._struck_s[key] = max(strike_s[key], self._ended_s[key])
            strike = float(self._struck_s[key]), int(key)
            force = float(outputs.velocity[key]), float(outputs.loudness_db[key])
            events.append(KeyEvent(*strike, self.velocity.of_strike(settings.blend, self.options, *strike, *force)))
        return events

    def release_all(self, now_s: float) -> list[KeyEvent]:
        lift = [KeyEvent(now_s, PEDAL, 0)] if self._pedal.down else []
        self._pedal = PedalFollower()
        return [self._end(key, now_s) for key in np.flatnonzero(self._sounding)] + lift

    def _end(self, key: np.intp, time_s: float) -> KeyEvent:
        self._sounding[key] = False
        self._ended_s[key] = time_s
        return KeyEvent(float(time_s), int(key), 0)
