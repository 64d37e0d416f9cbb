"""Recording a take to a MIDI file that is whole on disk at every moment."""

import itertools
import struct
import tempfile
from pathlib import Path

import mido
from mido.midifiles.meta import encode_variable_int

from rtamt.errors import RtamtError
from rtamt.files import write_atomically

_TICKS_PER_BEAT = 960
_TEMPO = mido.MetaMessage("set_tempo", tempo=500_000)
_SETTLED_S = 1.0  # a note-on is dated back, but never by this much


def unused_name(path: Path) -> Path:
    """``take.mid``, or else ``take-2.mid``, and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def _encode(messages: list[mido.Message], tick: int) -> tuple[bytes, int]:
    """Track bytes for messages timed in seconds, after ``tick``; and the last one's tick."""
    encoded = bytearray()
    for message in messages:
        delta = max(0, mido.second2tick(message.time, _TICKS_PER_BEAT, _TEMPO.tempo) - tick)
        encoded += bytes(encode_variable_int(delta) + message.bytes())
        tick += delta
    return bytes(encoded), tick


class Take:
    """Claims a new file at once, and never one that exists.

    Settled events are kept encoded, so saving the third hour takes the worker's CPU
    no longer than saving the first minute.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved = True  # whether the file holds all that it was given
        self._track = bytearray([0, *_TEMPO.bytes()])
        self._tick = 0
        self._recent: list[mido.Message] = []
        try:
            with path.open("xb") as file:
                file.write(self._content([]))
        except FileExistsError as error:
            raise RtamtError(f"{path} exists, and a take is never overwritten: try {unused_name(path)}") from error
        except OSError as error:
            raise RtamtError(f"cannot record to {path}: {error.strerror}") from error

    def save(self, new: list[mido.Message], endings: list[mido.Message]) -> None:
        """Add ``new`` and write the file. ``endings`` close the notes still sounding, in this copy only."""
        self.saved = False
        recent = sorted(self._recent + new, key=lambda message: message.time)
        settled = sum(message.time < recent[-1].time - _SETTLED_S for message in recent)
        encoded, self._tick = _encode(recent[:settled], self._tick)
        self._track += encoded
        self._recent = recent[settled:]
        write_atomically(self.path, self._content(endings))
        self.saved = True

    def rescue(self) -> None:
        """Move the take to the temporary folder, when its own can no longer be written."""
        self.path = Path(tempfile.mkdtemp(prefix="rtamt-"), self.path.name)
        self.save([], [])

    def _content(self, endings: list[mido.Message]) -> bytes:
        tail, _ = _encode(self._recent + endings, self._tick)
        track = self._track + tail + bytes([0, *mido.MetaMessage("end_of_track").bytes()])
        return struct.pack(">4sLHHH4sL", b"MThd", 6, 0, 1, _TICKS_PER_BEAT, b"MTrk", len(track)) + track
