"""Advice on the input's level. It judges the input itself, since gain mends neither clipping nor noise."""

import math

_SILENT_DB = -85
_QUIET_DB = -45
_SILENT_S = 2.0
_CLIP_SHOWN_S = 2.0
_ATTACK_S = 0.3  # in which a strike reaches its peak
_SOFT_S = 5.0  # a soft passage must last this long, and have this many strikes, to outweigh a loud one
_SOFT_STRIKES = 4


class LevelAdvice:
    """Only strikes are judged, so a rest changes nothing. The worker tells it of hops and strikes."""

    def __init__(self, now_s: float) -> None:
        self._now_s = self._sound_s = now_s
        self._clipped_s = self._struck_s = self._loud_s = -math.inf
        self._soft_strikes = 0
        self._verdict = "waiting"

    def strike(self, time_s: float) -> None:
        self._struck_s = max(self._struck_s, time_s)
        self._soft_strikes += 1

    def hop(self, peak: float, now_s: float) -> None:
        self._now_s = now_s
        if peak >= 0.999:
            self._clipped_s = now_s
        if peak > 10 ** (_SILENT_DB / 20):
            self._sound_s = now_s
        elif now_s - self._sound_s > _SILENT_S:
            self._verdict, self._soft_strikes = "waiting", 0
        first_is_soft = self._soft_strikes and self._verdict == "waiting" and now_s - self._struck_s > _ATTACK_S / 3
        if now_s - self._struck_s < _ATTACK_S and peak > 10 ** (_QUIET_DB / 20):
            self._verdict, self._loud_s, self._soft_strikes = "good", now_s, 0
        elif first_is_soft or (self._soft_strikes >= _SOFT_STRIKES and self._struck_s - self._loud_s > _SOFT_S):
            self._verdict = "quiet"

    @property
    def advice(self) -> str:
        """``waiting`` for a first note, ``good``, ``quiet``, ``clipping`` or ``silent``."""
        if self._now_s - self._clipped_s < _CLIP_SHOWN_S:
            return "clipping"
        return "silent" if self._now_s - self._sound_s > _SILENT_S else self._verdict
