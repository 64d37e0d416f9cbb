"""Recording a take to a MIDI file that is whole on disk at every moment."""

import itertools
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import mido

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.midi.writer import TrackWriter

_SETTLED_S = 1.0  # a note-on is dated back, but never by this much


def unused_name(path: Path) -> Path:
    """``take.mid``, or else ``take-2.mid``, and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


class Take:
    """Claims a new file at once, and never one that exists."""

    def __init__(self, path: Path, start_s: float = 0.0) -> None:
        self.path = path
        self.start_s = start_s  # the time in the stream at which the file begins
        self.saved = True  # whether the file holds all that it was given
        self._notes = self._saved_notes = 0
        self._track = TrackWriter(start_s=start_s)
        self._recent: list[mido.Message] = []
        try:
            with path.open("xb") as file:
                file.write(self._track.content())
        except FileExistsError as error:
            raise RtamtError(f"{path} exists, and a take is never overwritten: try {unused_name(path)}") from error
        except OSError as error:
            raise RtamtError(f"cannot record to {path}: {error.strerror}") from error

    def save(self, new: list[mido.Message], endings: list[mido.Message]) -> None:
        """Add ``new`` and write the file. ``endings`` close the notes still sounding, in this copy only."""
        self.saved = False
        self._notes += sum(message.type == "note_on" for message in new)
        recent = sorted(self._recent + new, key=lambda message: message.time)
        settled = sum(message.time < recent[-1].time - _SETTLED_S for message in recent)
        self._track.extend(recent[:settled])
        self._recent = recent[settled:]
        write_atomically(self.path, self._track.content(self._recent + endings))
        self.saved, self._saved_notes = True, self._notes

    def rescue(self) -> None:
        """Move the take to the temporary folder, when its own can no longer be written."""
        own = self.path
        try:
            self.path = Path(tempfile.mkdtemp(prefix="rtamt-"), own.name)
            self.save([], [])
        except OSError as error:
            if self.path != own:
                with suppress(OSError):
                    self.path.parent.rmdir()
            self.path = own
            raise RtamtError(
                f"cannot save the take in its own folder or the temporary one ({error.strerror}): {self._loss()}"
            ) from error

    def _loss(self) -> str:
        kept = self._saved_notes
        if not os.path.exists(self.path):
            return f"lost its {self._notes} notes, as {self.path} is gone; it held the first {kept}"
        return f"lost its last {self._notes - kept} notes, and {self.path} holds the first {kept}"
