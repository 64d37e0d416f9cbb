"""Reading the sound of any file that FFmpeg's libraries know, in blocks."""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import av
import numpy as np

from rtamt.audio.decoder import TrackDecoder
from rtamt.audio.parts import Part, ends_on_last_page, find_parts, mended_opening
from rtamt.errors import RtamtError
from rtamt.options import require_range

SILENCE = 1e-4  # -80 dBFS, which is above the dither of 16 bits
# Tags are often not UTF-8. PyAV 19, which needs Python 3.12, no longer minds.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_SHORTFALL_S = 0.3  # encoders pad and trim by less than this
_PLAYLISTS = (b"ffconcat", b"#EXTM3U", b"[playlist]")

Container = av.container.InputContainer


def require_channel(name: str, channel: int | None, channels: int) -> None:
    if channel is not None and (
        isinstance(channel, bool) or not isinstance(channel, Integral) or not 1 <= channel <= channels
    ):
        raise RtamtError(f"{name} has no input channel {channel!s:.40}: it has {channels}, counted from 1")


def require_sample_rate(name: str, sample_rate: float) -> None:
    require_range(f"the sample rate of {name}", sample_rate, 4000, 768000)


class AudioFile:
    """A file's default sound track, or else the first that decodes and has sound. ``name`` is for messages."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name = path, name or str(path)
        self._format = ""
        self.damaged = False  # known once the blocks have been read
        if os.path.exists(path) and not path.is_file():
            raise self._unreadable("it is a folder or a pipe, not a file")
        with self._open() as container:
            self._format = container.format.name
            self.tracks = len(container.streams.audio)
            default_first = sorted(enumerate(container.streams.audio), key=lambda each: not _is_default(each[1]))
            readable = [track for track, stream in default_first if _is_readable(stream)]
            if not readable:
                unknown = self._unreadable("it is damaged, or in an unknown encoding")
                raise unknown if self.tracks else RtamtError(f"{self.name} holds no sound")
            self.track = next(filter(self._has_sound, readable), readable[0]) if readable[1:] else readable[0]
            stream = container.streams.audio[self.track]
            self.sample_rate: int = stream.codec_context.sample_rate
            self.channels: int = stream.codec_context.channels
            self._layout = stream.codec_context.layout
            self.stated_s = _stated_s(container, stream)
        require_sample_rate(self.name, self.sample_rate)

    def blocks(self, sample_rate: int | None = None, start_s: float = 0.0) -> Iterator[np.ndarray]:
        """Float32 blocks (samples, channels), from ``start_s`` on the file's own clock."""
        rate = sample_rate or self.sample_rate
        for part in self._parts:
            with ExitStack() as stack:
                try:
                    container = stack.enter_context(self._open(part))
                    stream = container.streams.audio[min(self.track, len(container.streams.audio) - 1)]
                except (RtamtError, IndexError):
                    if len(self._parts) == 1:
                        raise
                    self.damaged |= self._format != "mp3"  # where a part may be just a tag
                    continue
                decoder = TrackDecoder(container, stream)
                if len(self._parts) == 1:
                    decoder.seek(start_s)
                for block in decoder.blocks(rate, self._layout, start_s):
                    self.damaged |= decoder.damaged or part.is_stale
                    yield block
                self.damaged |= decoder.damaged or self._is_cut_short(part, container, stream, decoder.end_s)
                start_s = max(0.0, start_s - decoder.end_s)

    @functools.cached_property
    def _parts(self) -> list[Part]:
        with self._reading(), self.path.open("rb") as file:
            return find_parts(file, is_mp3=self._format == "mp3")

    def _has_sound(self, track: int) -> bool:
        with self._open() as container:
            stream = container.streams.audio[track]
            blocks = TrackDecoder(container, stream).blocks(
                stream.codec_context.sample_rate, stream.codec_context.layout
            )
            return any(len(block) and np.ptp(block, axis=0).max() > 2 * SILENCE for block in blocks)

    def _is_cut_short(self, part: Part, container: Container, stream: av.AudioStream, end_s: float) -> bool:
        if self._format == "ogg":
            with self._reading(), self.path.open("rb") as file:
                return not ends_on_last_page(file, part)
        # The length may be a video's, or only a guess from the file's size and first bit rate.
        stated_s = _stated_s(container, stream)
        guessed = math.isclose(stated_s * (stream.codec_context.bit_rate or 0) / 8, container.size or 0, rel_tol=0.01)
        return (
            not guessed and (bool(stream.duration) or len(container.streams) == 1) and end_s < stated_s - _SHORTFALL_S
        )

    @contextmanager
    def _open(self, part: Part | None = None) -> Iterator[Container]:
        """FFmpeg gets an open file and may open no other, or else gets a name and is told what format that holds."""
        with ExitStack() as stack:
            with self._reading():
                file = stack.enter_context(self.path.open("rb"))
                head = file.read(64)
                if head.removeprefix(b"\xef\xbb\xbf").startswith(_PLAYLISTS):
                    raise self._unreadable("it is a playlist: name the recordings themselves")
                if part is None and head.startswith(b"riff") and self._parts[0].is_stale:
                    part = self._parts[0]  # FFmpeg cannot even open such a Wave64 file
                source: Any = file
                format_name, options = None, {"protocol_whitelist": "none"}
                if part and part.samples_at is not None:
                    with av.open(mended_opening(file, part), "r", container_options=options, **_ANY_TAGS) as opening:
                        format_name, unbounded = _to_the_end(opening, part.samples_at, swapped=head.startswith(b"RIFX"))
                    options |= unbounded
                elif part and len(self._parts) > 1:
                    source = f"subfile,,start,{part.start},end,{part.end},,:{self.path.absolute()}"
                    format_name, options = self._format.split(",")[0], {}
                if head.startswith(b"RIFF"):
                    options["max_probe_packets"] = "4"  # a longer search for DTS in the samples costs 25 ms an opening
                if part and self._format == "aac":
                    options["fflags"] = "+noparse"  # the parser hides where its frames lie
                file.seek(0)
                container = av.open(source, "r", format_name, container_options=options, **_ANY_TAGS)
            with container:
                yield container

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError, ValueError, IndexError) as error:
            unopened = isinstance(error, OSError) and not isinstance(error, av.FFmpegError) and error.filename
            cause = getattr(error, "strerror", "") if unopened else "it is not audio, or too much of it is missing"
            raise self._unreadable(cause) from error

    def _unreadable(self, cause: str) -> RtamtError:
        return RtamtError(f"cannot read {self.name} as audio: {cause}")


def _is_default(stream: av.AudioStream) -> bool:
    return bool(stream.disposition & av.stream.Disposition.default)


def _is_readable(stream: av.AudioStream) -> bool:
    return stream.codec_context is not None and bool(stream.codec_context.sample_rate and stream.codec_context.channels)


def _stated_s(container: Container, stream: av.AudioStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def _to_the_end(opening: Container, samples_at: int, *, swapped: bool) -> tuple[str, dict[str, str]]:
    """The format and options with which FFmpeg reads a file's samples whatever its header says of their number."""
    codec = opening.streams.audio[0].codec_context
    if not codec.name.startswith("pcm_"):
        return opening.format.name, {"ignore_length": "1"}
    form = {"sample_rate": str(codec.sample_rate), "ch_layout": f"{codec.channels}C"}
    name = codec.name.replace("le", "be") if swapped else codec.name
    return name.removeprefix("pcm_"), form | {"skip_initial_bytes": str(samples_at)}
