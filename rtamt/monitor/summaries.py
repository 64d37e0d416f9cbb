"""Each take's length and number of notes. Reading a long take is slow, so they are kept in an index."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.monitor import tasks
from rtamt.monitor.apart import Apart
from rtamt.monitor.library import MIDI, Entry, Library

_SAVED_EVERY = 200  # takes


class Summaries:
    """Takes that the index lacks are read apart, the newest first, while the list is already on show."""

    def __init__(self, library: Library, apart: Apart) -> None:
        self._library, self._apart = library, apart
        self._path = library.folder / ".index.json"
        self._known: dict[str, tuple[list[int], float | None, int | None]] = {}  # a stamp, the length and the notes
        with suppress(OSError, ValueError, TypeError, AttributeError):  # it is then made again
            stored = json.loads(self._path.read_bytes())
            self._known = {name: (stamp, length_s, notes) for name, (stamp, length_s, notes) in stored.items()}
        self._reading = threading.Lock()
        self.changes = 0

    def of(self, entries: list[Entry]) -> dict[str, dict[str, Any]]:
        """For those that have been read."""
        found = {
            entry.name: {"length_s": known[1], "notes": known[2]}
            for entry in entries
            if (known := self._known.get(entry.name)) and known[0] == entry.stamp
        }
        if len(found) < len(entries) and self._reading.acquire(blocking=False):
            self._known = {name: self._known[name] for name in found}
            stamps = {entry.name: entry.stamp for entry in entries if entry.name not in found}
            threading.Thread(target=self._read, args=[stamps], name="summaries", daemon=True).start()
        return found

    def _read(self, stamps: dict[str, list[int]]) -> None:
        def learn(path: Path, length_s: float | None, notes: int | None) -> None:
            self._known[path.stem] = stamps[path.stem], length_s, notes
            self.changes += 1
            if self.changes % _SAVED_EVERY == 0:
                self._save()

        try:
            self._apart.run(tasks.summarise, [self._library.folder / (name + MIDI) for name in stamps], report=learn)
            self._save()
        except (RtamtError, OSError):
            return
        finally:
            self._reading.release()
        self.changes += 1  # the page asks again, and so takes that came meanwhile are read too

    def _save(self) -> None:
        with suppress(OSError):
            write_atomically(self._path, json.dumps(self._known).encode())
