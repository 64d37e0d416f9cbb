"""Choosing the input channel that holds the piano."""

import numpy as np

_WINDOW_HOPS = 300
_SMOOTHING = 0.2
_SWITCH_RATIO = 4.0  # 6 dB, so that two microphones on one piano do not take turns


class ChannelPicker:
    """Follows the channel whose power has risen and fallen most in the last seconds.

    Music swings, while hum, hiss and DC do not, however loud they are. Channels are never
    summed: that would add an empty input's noise, and cancel a pair in opposite phase.
    """

    def __init__(self, channels: int, fixed: int | None = None) -> None:
        self.channel = fixed or 0
        self._automatic = fixed is None and channels > 1
        self._power = np.zeros((channels, _WINDOW_HOPS))
        self._hops = 0

    def pick(self, hop: np.ndarray) -> np.ndarray:
        """One hop (samples, channels) as mono."""
        before = self.channel
        if self._automatic:
            last = self._power[:, (self._hops - 1) % _WINDOW_HOPS]
            self._power[:, self._hops % _WINDOW_HOPS] = last + _SMOOTHING * (hop.T.copy().var(axis=1) - last)
            self._hops += 1
            swing = np.ptp(self._power, axis=1)
            if swing.max() > _SWITCH_RATIO * swing[before]:
                self.channel = int(swing.argmax())
        if self.channel == before:
            return hop[:, before]
        fade = np.linspace(0, 1, len(hop), dtype=np.float32)
        return (1 - fade) * hop[:, before] + fade * hop[:, self.channel]
