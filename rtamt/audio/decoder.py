"""One track's packets as samples on the file's own clock: silence stands for what is late, missing or unreadable."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av
import numpy as np

from rtamt.audio.resampler import Resampler

_BARE_STREAMS = ("mp3", "aac")  # these have no timestamps, but a frame's place in the file tells what is missing
_BROADCASTS = ("mpegts", "mpeg")  # whose clocks start anywhere, and start again where two are joined
_FROM_ZERO = ("mov", "matroska")
_ADTS_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350)
_LATEST_START_S = 60.0  # a later one is a clip that kept the clock of what it was cut from
_JITTER_FRAMES = 8  # a timestamp is believed once so many agree with it
_LEAST_GAP_S = 0.01
_LEAST_VORBIS_GAP_S = 0.07  # its timestamps are off by a part of a block, whose length varies
_RESTART_S = 1.0  # a clock that goes back by more has started again
_DAMAGING_GAP_S = 0.25
_WARM_UP_S = 0.5  # a decoder needs some packets before its samples are right


class TrackDecoder:
    """Times are in seconds from the start of the container."""

    def __init__(self, container: av.container.InputContainer, stream: av.AudioStream) -> None:
        self._container, self._stream = container, stream
        self._format = container.format.name.split(",")[0]
        self._origin_s = (container.start_time or 0) / av.time_base
        if self._format in _FROM_ZERO and self._origin_s < _LATEST_START_S:
            self._origin_s = 0
        if self._format == "asf":  # whose start does not allow for what the WMA decoder leaves out
            with suppress(av.FFmpegError):
                stream.codec_context.open(strict=False)
            self._origin_s += stream.codec_context.delay / stream.codec_context.sample_rate
        self.end_s = 0.0  # of the last packet that was read
        self.damaged = False

    def seek(self, time_s: float) -> None:
        """Go to a little before ``time_s``, in a format that can do so exactly."""
        if time_s > _WARM_UP_S and self._format not in _BARE_STREAMS + _BROADCASTS and self._stream.time_base:
            with suppress(av.FFmpegError, OverflowError):  # with no index, its packets are passed over one by one
                place = (self._origin_s + time_s - _WARM_UP_S) / self._stream.time_base
                self._container.seek(int(place), stream=self._stream)

    def blocks(self, sample_rate: int, layout: av.AudioLayout, start_s: float = 0.0) -> Iterator[np.ndarray]:
        """From ``start_s``. What lies before it is hardly decoded."""
        resampler, begun = Resampler(sample_rate, layout), False
        timed = self._counted(start_s) if self._format in _BARE_STREAMS else self._stamped(start_s)
        least_s = _LEAST_VORBIS_GAP_S if "vorbis" in self._stream.codec_context.name else _LEAST_GAP_S
        for frame, gap_s in _gaps(timed, start_s, least_s):
            if gap_s:
                self.damaged |= begun and gap_s > _DAMAGING_GAP_S
                yield from resampler.skip(gap_s)
            begun = True
            yield from resampler.convert(frame)
        yield from resampler.flush()

    def _packets(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux(self._stream):
                self.damaged |= packet.is_corrupt
                yield packet
        except (av.FFmpegError, OSError):
            self.damaged = True

    def _decode(self, packet: av.Packet) -> list[av.AudioFrame] | None:
        try:
            return [frame for frame in self._stream.decode(packet) if frame.samples and frame.sample_rate]
        except av.FFmpegError:
            self.damaged = True
            return None

    def _forget(self) -> None:
        """After a gap, the decoder would play the end of the sound before it, which is heard as a strike."""
        self._stream.codec_context.flush_buffers()

    def _stamped(self, start_s: float) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame and its time. A clock that starts again is made to run on."""
        tick_s, shift_s, last_s = float(self._stream.time_base or 0), -self._origin_s, None
        longest_gap_s = 10 if self._format in _BROADCASTS else 3600
        for packet in self._packets():
            if packet.pts is not None:
                at_s = packet.pts * tick_s + shift_s
                if last_s is not None and not -_RESTART_S < at_s - last_s < longest_gap_s:
                    shift_s, at_s = shift_s + last_s - at_s, last_s
                elif last_s is not None and at_s - last_s > _DAMAGING_GAP_S and packet.duration:
                    self._forget()
                last_s = at_s + (packet.duration or 0) * tick_s
                if last_s < start_s - _WARM_UP_S:
                    self.end_s = last_s
                    continue
            for frame in self._decode(packet) or []:
                at_s = self.end_s if frame.pts is None else frame.pts * tick_s + shift_s
                self.end_s = at_s + frame.samples / frame.sample_rate
                yield at_s, frame

    def _counted(self, start_s: float) -> Iterator[tuple[float, av.AudioFrame]]:
        """Bytes that hold no frame lasted as long as the frames before them would have: exact at a constant rate."""
        frames, frame_bytes, due_at = 0, 0.0, None
        decoded: list[av.AudioFrame] | None
        for packet in self._packets():
            if not packet.size or packet.pos is None:
                continue
            if not (length_s := self._length_s(packet)):
                junk = bytes(packet).strip(b"\0")
                self.damaged |= bool(junk) and not junk.startswith((b"TAG", b"APETAGEX", b"LYRICS"))
                continue
            lost = 0 if due_at is None else max(0, round((packet.pos - due_at) / frame_bytes - 0.25))
            if lost:
                self.damaged = True
                self._forget()
            if self.end_s + (lost + 1) * length_s < start_s - _WARM_UP_S:
                decoded, passed_s = [], length_s
                if self._format == "mp3":  # its first frames hold the encoder's delay
                    passed_s = min(length_s, max(0, (frames + 1) * length_s - self._origin_s))
            elif (decoded := self._decode(packet)) is not None:
                passed_s = 0
            elif frames and not frame_bytes / 3 < packet.size < 3 * frame_bytes:
                continue  # it only began like a frame
            else:
                passed_s = length_s
            frames, due_at = frames + 1, packet.pos + packet.size
            frame_bytes += (packet.size - frame_bytes) / frames
            self.end_s += lost * length_s + passed_s
            for frame in decoded or []:
                yield self.end_s, frame
                self.end_s += frame.samples / frame.sample_rate

    def _length_s(self, packet: av.Packet) -> float:
        """Of a bare stream's packet, or 0 if it does not begin as a frame does."""
        header = bytes(memoryview(packet)[:3])
        if len(header) < 3 or header < b"\xff\xe0":
            return 0
        if self._format == "mp3":
            return float((packet.duration or 0) * (self._stream.time_base or 0))
        return 1024 / _ADTS_RATES[min(header[2] >> 2 & 15, len(_ADTS_RATES) - 1)]


def _gaps(
    timed: Iterable[tuple[float, av.AudioFrame]], start_s: float, least_s: float
) -> Iterator[tuple[av.AudioFrame, float]]:
    """Each frame, and the silence that should come before it. Below 0, that much of it has been heard already."""
    waiting = deque[av.AudioFrame]()
    drifts_s = deque[float]()  # of their timestamps, from the count of samples
    counted_s, mended_s, first = 0.0, start_s, True
    for entry in itertools.chain(timed, [None]):
        if entry:
            waiting.append(entry[1])
            drifts_s.append(entry[0] - counted_s)
            counted_s += entry[1].samples / entry[1].sample_rate
        while len(waiting) > (_JITTER_FRAMES if entry else 0):
            late_s, early_s = min(drifts_s) - mended_s, mended_s - max(drifts_s)
            if first and start_s:  # a span starts within a frame, and exactly
                gap_s = sorted(drifts_s)[len(drifts_s) // 2] - mended_s
            elif len(waiting) <= _JITTER_FRAMES // 2 and not first:
                gap_s = 0
            else:
                gap_s = late_s if late_s > least_s else -early_s if early_s > 3 * least_s else 0
            mended_s, first = mended_s + gap_s, False
            drifts_s.popleft()
            yield waiting.popleft(), gap_s
