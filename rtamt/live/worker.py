"""The thread that takes each hop from the ring, through the engine, to the router."""

import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from rtamt.audio.blocks import sanitise
from rtamt.audio.channels import ChannelPicker
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.live.router import MidiRouter
from rtamt.live.sources import Source

_BEHIND_S = 0.2
_STALE_S = 0.5
_CATCH_UP_S = 0.75
_ZEROS_HINT_S = 3.0
_METER_HOPS = 30


class Worker(threading.Thread):
    """Its public attributes are for the terminal and the monitor, which read them from other threads."""

    def __init__(self, source: Source, engine: StreamingTranscriber, router: MidiRouter, channel: int | None) -> None:
        super().__init__(name="worker", daemon=True)
        self.source, self.engine, self.router = source, engine, router
        self._turn = threading.RLock()  # held for each block, so that a switch falls between two
        self._pick_channel(channel)
        self.stopping = self.suspending = False
        self.error: BaseException | None = None
        self.notices: deque[str] = deque(maxlen=100)
        self.peaks: deque[float] = deque([0.0], maxlen=_METER_HOPS)
        self.compute_s: deque[float] = deque([0.0], maxlen=_METER_HOPS)
        self.dropouts = 0
        self.after_hop: Callable[[], object] = lambda: None
        # Given each hop's mono audio before the gain, the stream's time at its start, and its sample rate.
        self.audio_listeners: list[Callable[[np.ndarray, float, int], object]] = []
        self._position = 0
        self._hop_compute_s = 0.0
        self._hop_audio: list[np.ndarray] = []
        self._behind_since: float | None = None
        self._worst_backlog_s = 0.0
        self._backlog_to_halve_s = 0.0
        self._zeros_s = 0.0

    def _pick_channel(self, channel: int | None) -> None:
        self.channel = channel  # the one that was asked for, from 1. None follows the piano.
        self.picker = ChannelPicker(self.source.channels, None if channel is None else channel - 1)

    def switch(self, source: Source, engine: StreamingTranscriber, channel: int | None) -> None:
        """End what sounds, and go on from another source's newest sample. The clock counts the time between them."""
        with self._turn:
            self.router.emit(self.engine.process([]) + self.engine.flush())  # the first takes up a ``configure``
            (old_end, old_at), (new_end, new_at) = self.source.ring.last_write, source.ring.last_write
            unheard_s = (old_end - self._position) / self.source.sample_rate
            between_s = (new_at if new_end else time.monotonic()) - old_at if old_end else 0
            now_s = self.engine.time_s + max(0, unheard_s + between_s)
            engine.skip(round((now_s - engine.time_s) * source.sample_rate))
            self.source, self.engine, self._position = source, engine, new_end
            self._pick_channel(channel)
            self._hop_audio, self._behind_since, self._zeros_s = [], None, 0.0

    def run(self) -> None:
        try:
            while not (self.stopping or self.source.ended):
                self.source.ring.wait(self._position + self.engine.samples_wanted, timeout_s=0.05)
                self._take_block_before(self.source.ring.written)
            end = self.source.ring.written
            while self._take_block_before(end):
                pass
        except BaseException as error:
            self.error = error

    def _take_block_before(self, end: int) -> bool:
        with self._turn:
            if ready := self._position + self.engine.samples_wanted <= min(end, self.source.ring.written):
                self._take_block()
            return ready

    def _take_block(self) -> None:
        started = time.perf_counter()
        if lost := self.source.lost_samples():
            self._drop(lost, "the audio system dropped")
        backlog_s = (self.source.ring.written - self._position) / self.source.sample_rate
        block = self.source.ring.read(self._position, self.engine.samples_wanted)
        if self._cannot_catch_up(backlog_s, started) or block is None:
            skipped = self.source.ring.written - self._position
            self._position += skipped
            self._behind_since = None
            self._drop(skipped, "could not keep up, and skipped")
            return
        self._position += len(block)
        audio = self.picker.pick(sanitise(block))
        hops = self.engine.hops
        self.router.emit(self.engine.process(audio), stale=backlog_s > _STALE_S)
        self._hop_compute_s += time.perf_counter() - started
        self._hop_audio.append(audio)
        if self.engine.hops > hops:  # else it was half a hop, which counts with the other half
            self.compute_s.append(self._hop_compute_s)
            hop, rate = np.concatenate(self._hop_audio), self.source.sample_rate
            self._meter(hop)
            for listener in self.audio_listeners:
                listener(hop, self.engine.time_s - len(hop) / rate, rate)
            self._hop_compute_s, self._hop_audio = 0.0, []
            self.after_hop()

    def _cannot_catch_up(self, backlog_s: float, now: float) -> bool:
        if backlog_s > _BEHIND_S:
            if self._behind_since is None:
                self._behind_since, self._worst_backlog_s = now, 0.0
            self._worst_backlog_s = max(self._worst_backlog_s, backlog_s)
            # Half the backlog gone buys more time, so a long stall loses nothing on a slow machine either.
            if backlog_s < self._backlog_to_halve_s / 2 or self._behind_since == now:
                self._behind_since, self._backlog_to_halve_s = now, backlog_s
            return now - self._behind_since > _CATCH_UP_S
        if self._behind_since is not None:
            self._behind_since = None
            withheld = "; notes that late were not sent to the port" if self._worst_backlog_s > _STALE_S else ""
            self.notices.append(f"fell {self._worst_backlog_s:.2f} s behind and caught up{withheld}")
        return False

    def _drop(self, samples: int, cause: str) -> None:
        self.engine.skip(samples)
        self.dropouts += 1
        self.notices.append(f"dropout: {cause} {samples / self.source.sample_rate:.2f} s of audio")

    def _meter(self, audio: np.ndarray) -> None:
        peak = float(np.abs(audio).max())
        self.peaks.append(peak)
        before_s = self._zeros_s
        self._zeros_s = 0.0 if peak else before_s + len(audio) / self.source.sample_rate
        if self.source.silence_hint and before_s < _ZEROS_HINT_S <= self._zeros_s:
            self.notices.append(self.source.silence_hint)
