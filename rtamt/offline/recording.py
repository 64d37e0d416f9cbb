"""A recording as the network needs it. One quick pass finds its length, level and tuning, and how to mix it to mono."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rtamt.audio import tuning
from rtamt.audio.array import AudioArray
from rtamt.audio.blocks import regroup
from rtamt.audio.file import SILENCE, AudioFile, require_channel
from rtamt.errors import RtamtError

SAMPLE_RATE = 16000  # the weights' own, and one compiled shape for every file
LONGEST_S = 10 * 3600
_QUIET_CHANNEL = 0.01  # of the strongest channel's power
_USUAL_LEVELS = (1e-3, 2.0)  # within which the networks do not depend on gain
_HEADROOM = 16  # a sample that is more times the recording's level is a glitch
_MOST_GLITCHES = 8  # in blocks
_FIRST_BLOCKS, _LATER_STRIDE = 120, 5  # the tuning is taken from all of half a minute, and then from one block in five


class Recording:
    """The audio from ``start_s`` until ``end_s``. ``channel`` counts from 1: without it, those with sound are mixed."""

    def __init__(
        self, audio: AudioFile | AudioArray, channel: int | None = None, start_s: float = 0.0, end_s: float = math.inf
    ) -> None:
        self._audio, self.start_s, self._end_s = audio, start_s, end_s
        require_channel(audio.name, channel, audio.channels)
        self._refuse_past_limit(min(audio.stated_s, end_s) - start_s)
        # The sums are kept apart by each block's power of two, so that a glitch's can be left out afterwards.
        covariance = defaultdict[int, np.ndarray](lambda: np.zeros((audio.channels, audio.channels)))
        detuning = defaultdict[int, np.ndarray](lambda: np.zeros(audio.channels, complex))
        samples, peaks = 0, []
        for block in self._blocks(round(tuning.WINDOW_S * SAMPLE_RATE)):
            samples += len(block)
            self._refuse_past_limit(samples / SAMPLE_RATE)
            centred = np.array(block.T, np.float64, order="C")
            centred -= centred.mean(axis=1, keepdims=True)
            if peak := np.abs(centred if channel is None else centred[channel - 1]).max():
                peaks.append(peak)
                covariance[math.frexp(peak)[1]] += centred @ centred.T
                if len(peaks) % (stride := 1 if len(peaks) <= _FIRST_BLOCKS else _LATER_STRIDE) == 0:
                    detuning[math.frexp(peak)[1]] += stride * tuning.detuning(centred.T, SAMPLE_RATE)
        self.duration_s = samples / SAMPLE_RATE
        self.damaged = audio.damaged
        level = sorted(peaks)[-1 - min(len(peaks) // 4, _MOST_GLITCHES)] if peaks else 0.0
        if peaks and max(peaks) <= _USUAL_LEVELS[1] and level > SILENCE / _HEADROOM:
            level = max(peaks)  # within full scale, the loudest may well be the only note
        self.has_sound = level > SILENCE
        self._gain = 1.0 if not level or _USUAL_LEVELS[0] <= level <= _USUAL_LEVELS[1] else 0.25 / level
        heard = [power for power in covariance if 2.0**power <= 2 * _HEADROOM * level] or [0]
        self._mix = _mix(np.sum([covariance[power] for power in heard], axis=0))
        if channel is not None:
            self._mix = np.eye(audio.channels)[channel - 1]
        self.tuning_hz = tuning.a4_hz(sum(detuning[power][self._mix != 0].sum() for power in heard))

    def mono(self, size: int) -> Iterator[np.ndarray]:
        """Blocks of ``size`` samples, but for a shorter last one."""
        mixed = (block @ (self._gain * self._mix) for block in self._blocks(size))
        return (np.where(np.abs(block) <= 2 * _HEADROOM, block, 0).astype(np.float32) for block in mixed)

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        wanted = (self._end_s - self.start_s) * SAMPLE_RATE
        for block in regroup(self._audio.blocks(SAMPLE_RATE, self.start_s), size):
            block = block[: math.ceil(min(wanted, size))]
            yield np.where(np.isfinite(block), block, 0)
            if (wanted := wanted - size) <= 0:
                return

    def _refuse_past_limit(self, length_s: float) -> None:
        if length_s > LONGEST_S:
            raise RtamtError(f"{self._audio.name} is longer than {LONGEST_S // 3600} hours: take a span, or split it")


def _mix(covariance: np.ndarray) -> np.ndarray:
    """Equal weights, but none for a nearly empty channel, and negative for one in opposite phase."""
    power = covariance.diagonal()
    strongest = power.argmax()
    opposite = covariance[strongest] < -0.3 * np.sqrt(power * power[strongest])
    used = power >= _QUIET_CHANNEL * power[strongest]
    return np.where(opposite, -1, 1) * used / used.sum()
