"""Where a file's sound lies, when FFmpeg would stop short of it: past a stale header, or in files joined end to end."""

import io
import os
import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple


class Part(NamedTuple):
    """What was once a file of its own. Places are in bytes."""

    start: int
    end: int
    samples_at: int | None = None  # where its samples start, if they must be read without its header
    is_stale: bool = False  # its header says that there are fewer than there are


class _Chunks(NamedTuple):
    """How a format of uncompressed sound is laid out."""

    first: int  # the place of the first chunk
    header: str  # a chunk's name and size, for struct
    align: int
    sound: bytes = b"data"
    preamble: int = 0  # what the sound's chunk holds before its samples
    counts_header: bool = False


_WAV = _Chunks(12, "<4sL", 2)
_CHUNKED = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), _WAV),
    b"RIFX": _Chunks(12, ">4sL", 2),
    b"riff": _Chunks(40, "<4s12xQ", 8, counts_header=True),  # Wave64
    b"FORM": _Chunks(12, ">4sL", 2, b"SSND", 8),
    b"caff": _Chunks(8, ">4sQ", 1, preamble=4),
}
# By a file's first three bytes: what begins such a file, and is as good as never found within one.
_OPENINGS = {
    b"Ogg": re.compile(rb"OggS\0\x02\0{8}"),
    b"fLa": re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    b"\x1aE\xdf": re.compile(rb"\x1aE\xdf\xa3.{1,8}B\x86", re.DOTALL),  # Matroska and WebM
}
_ID3_TAG = re.compile(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}[A-Z\0]", re.DOTALL)
_PADDING = 1024  # so few bytes after the sound are not sound
_BLOCK = 2**20


def find_parts(file: IO[bytes], *, is_mp3: bool) -> list[Part]:
    size, head = file.seek(0, os.SEEK_END), _read(file, 0, 12)
    if head[:4] in _CHUNKED and head[8:] != b"AVI ":
        return list(_chunked_parts(file, size))
    starts = [0]
    if head[4:8] == b"ftyp":
        starts += _movie_starts(file, size)
    elif opening := _ID3_TAG if is_mp3 else _OPENINGS.get(head[:3]):
        found = _places(file, opening, size)
        starts += _first_pages(file, found) if head[:3] == b"Ogg" else found
    starts = sorted(set(starts))
    return [Part(start, end) for start, end in zip(starts, [*starts[1:], size], strict=True)]


def _read(file: IO[bytes], at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)


def _places(file: IO[bytes], pattern: re.Pattern[bytes], size: int) -> list[int]:
    blocks = ((at, _read(file, at, _BLOCK + 32)) for at in range(0, size, _BLOCK))
    return sorted({at + match.start() for at, block in blocks for match in pattern.finditer(block)})


def _page_length(page: bytes) -> int:
    return 27 + page[26] + sum(page[27 : 27 + page[26]]) if len(page) > 26 else 27


def _first_pages(ogg: IO[bytes], opening_pages: list[int]) -> list[int]:
    """Streams that play together have their opening pages side by side."""
    following = {at + _page_length(_read(ogg, at, 282)) for at in opening_pages}
    return [at for at in opening_pages if at not in following]


def ends_on_last_page(ogg: IO[bytes], part: Part) -> bool:
    """An Ogg stream states no length to fall short of, but flags the page that ends it."""
    start = max(part.start, part.end - 2**16)
    page = b"".join(_read(ogg, start, part.end - start).rpartition(b"OggS\0")[1:])
    return len(page) >= _page_length(page) and bool(page[5] & 4)


def _movie_starts(file: IO[bytes], size: int) -> Iterator[int]:
    """An MP4 or QuickTime file is a row of boxes, and begins with its type."""
    at = 0
    while at + 16 <= size:
        length, name, long_length = struct.unpack(">L4sQ", _read(file, at, 16))
        if name == b"ftyp":
            yield at
        at += long_length if length == 1 and long_length else length or size


def _chunks(file: IO[bytes], form: _Chunks, at: int, size: int) -> Iterator[tuple[int, int, bytes]]:
    """Where each one's content starts and ends, and its name, up to the first that has no name."""
    header = struct.calcsize(form.header)
    while at + header <= size:
        name, length = struct.unpack(form.header, _read(file, at, header))
        if not re.fullmatch(rb"[ -~]{4}", name):
            return
        length = max(0, length - header * form.counts_header)
        yield at + header, at + header + length, name
        at += header + length + -length % form.align


def _chunked_parts(file: IO[bytes], size: int) -> Iterator[Part]:
    start: int | None = 0
    while start is not None:
        part = _chunked_part(file, start, size)
        yield part
        start = part.end if part.end < size else None


def _chunked_part(file: IO[bytes], start: int, size: int) -> Part:
    """After the sound may come more chunks, a tag or another file. Anything else is more of the sound."""
    opening = _read(file, start, 36)
    form = _CHUNKED[opening[:4]]
    sounds = (chunk for chunk in _chunks(file, form, start + form.first, size) if chunk[2] == form.sound)
    sound_at, end, _ = next(sounds, (0, size, b""))
    if opening[12:16] == b"ds64" and sound_at:  # RF64 keeps its sizes there
        end = sound_at + int.from_bytes(opening[28:], "little")
    sound_at += form.preamble
    end = max(end, sound_at)
    raw_at = sound_at if opening[:4] == b"RIFX" else None  # FFmpeg takes its bytes in the wrong order
    for at in dict.fromkeys((end + -(end - start) % form.align, end)):  # some writers leave the padding out
        while at < size:
            ahead = _read(file, at, 40)
            if ahead[:4] == opening[:4] and ahead[8:12] == opening[8:12]:
                return Part(start, at, raw_at)
            _, after, name = next(_chunks(file, form, at, size), (0, 0, b""))
            if _ID3_TAG.match(ahead) or ahead.startswith(b"APETAGEX"):
                return Part(start, size, raw_at)
            if not name or after > size:
                break
            at = after + -(after - at) % form.align
        if size - at < _PADDING:
            return Part(start, size, raw_at)
    return Part(start, size, sound_at, is_stale=True)


def mended_opening(file: IO[bytes], part: Part) -> io.BytesIO:
    """The part's header and first samples, saying that it has some, for FFmpeg to learn their encoding from."""
    assert part.samples_at is not None
    opening = bytearray(_read(file, part.start, part.samples_at - part.start + 2**16))
    if opening.startswith(b"riff"):  # only a Wave64 file is refused for having none
        struct.pack_into("<Q", opening, part.samples_at - part.start - 8, 2**16)
    return io.BytesIO(opening)
