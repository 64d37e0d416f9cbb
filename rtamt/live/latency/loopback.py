"""From a strike leaving an output, through a cable or the air, to its MIDI message.

One stream both plays and listens, so the round trip and the model's delay are counted in samples of one clock.
"""

from typing import Any, NamedTuple

import numpy as np

from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.live.latency.paced import timed_run
from rtamt.live.latency.round_trip import LONGEST_S, round_trip_s
from rtamt.live.latency.stopwatch import NoteTimes
from rtamt.live.microphone import Microphone
from rtamt.live.portaudio import Playback
from rtamt.live.router import MidiRouter
from rtamt.live.routes import Device
from rtamt.live.worker import Worker

_LEVEL = 0.5  # the clip then peaks at -12 dBFS
_SETTLING_S = 0.3  # drivers report an underflow as they start


class Loop(Microphone):
    """A microphone that plays ``audio`` as it listens, and ends once the last of that can have come back."""

    def __init__(
        self, device: Device, channel: int | None, buffer: int | None, output: Device, audio: np.ndarray
    ) -> None:
        super().__init__(device, channel, buffer)
        self.audio, self.output = _LEVEL * audio, output
        self.length = len(audio) + round(LONGEST_S * self.sample_rate)
        self.dropouts = 0
        self._playback = Playback(output, self._play)

    def _play(self, block: np.ndarray, dropped_out: bool) -> None:
        position = self.ring.written
        samples = self.audio[position : position + len(block), None]
        block[: len(samples)], block[len(samples) :] = samples, 0
        self.dropouts += dropped_out and _SETTLING_S * self.sample_rate < position < self.length
        self.ended = position >= self.length

    def lost_samples(self) -> int:
        """The output stood still for as long, so the engine's clock is left on the stream's."""
        self.dropouts += bool(super().lost_samples())
        return 0


class Trial(NamedTuple):
    block: int  # 0 is the driver's own
    played: int
    dropouts: int
    round_trip_s: float
    notes: NoteTimes

    def totals_s(self) -> np.ndarray:
        return self.round_trip_s + self.notes.model_s + self.notes.compute_s

    def figures(self) -> dict[str, Any]:
        parts_s = {"total": self.totals_s(), "model": self.notes.model_s, "compute": self.notes.compute_s}
        return {
            "buffer": self.block or None,
            "played": self.played,
            "heard": len(self.notes.pitch),
            "dropouts": self.dropouts,
            "round_trip_ms": 1000 * self.round_trip_s,
            **{
                f"{part}_p{point}_ms": 1000 * float(np.percentile(times_s, point))
                for part, times_s in parts_s.items()
                for point in (50, 90)
            },
        }


def trial(loop: Loop, truth: np.ndarray, engine: StreamingTranscriber, channel: int | None) -> Trial:
    worker, heard = Worker(loop, engine, MidiRouter(), channel), np.zeros(loop.length, np.float32)

    def keep(hop: np.ndarray, start_s: float, sample_rate: int) -> None:
        place = heard[round(start_s * sample_rate) :][: len(hop)]
        place[:] = hop[: len(place)]

    worker.audio_listeners.append(keep)
    stopwatch = timed_run(worker)
    late_s = round_trip_s(loop.audio, heard, loop.sample_rate)
    if late_s is None:
        advice = "join them with a cable, or turn the speaker up" if heard.any() else loop.silence_hint
        raise RtamtError(f"heard nothing of what {loop.output.name} played on {loop.name}: {advice}")
    notes = stopwatch.note_times(truth, late_s)
    if not len(notes.pitch):
        raise RtamtError(f"the sound came back after {1000 * late_s:.1f} ms, but too faint or broken up for any note")
    return Trial(loop.block, len(truth), loop.dropouts + worker.dropouts, late_s, notes)


def smallest_safe(trials: list[Trial]) -> Trial | None:
    return min((each for each in trials if not each.dropouts), key=lambda each: each.block, default=None)
