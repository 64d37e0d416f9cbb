"""Where the engine's messages go, and the guarantee that every note that starts also ends."""

import threading
from collections import deque

import mido

from rtamt.live.ports import Port
from rtamt.live.take import Take


class Outlet:
    """Sends to the port at once, and keeps messages for the take and the terminal.

    It keeps its own account of what sounds, so it can end those notes when the engine cannot.
    """

    def __init__(self, port: Port | None, take: Take | None) -> None:
        self.port, self.take = port, take
        self.notes = 0
        self.unshown: deque[mido.Message] = deque(maxlen=1000)
        self._lock = threading.Lock()
        self._sounding: dict[int, mido.Message] = {}
        self._on_port: set[int] = set()
        self._unsaved: list[mido.Message] = []
        self._closed = False

    def sounding(self) -> list[int]:
        with self._lock:
            return sorted(self._sounding)

    def emit(self, messages: list[mido.Message], *, stale: bool = False) -> None:
        """``stale`` note-ons go to the take alone: on a synth they would land in a heap, long after the keys."""
        with self._lock:
            if self._closed:
                return
            for message in messages:
                if self.take:
                    self._unsaved.append(message)
                if message.type == "note_on":
                    self.notes += 1
                    self._sounding[message.note] = message
                    self.unshown.append(message)
                    if self.port and not stale:
                        self._on_port.add(message.note)
                        self.port.send(message)
                else:
                    if self.port and message.note in self._on_port:
                        self.port.send(message)
                        self._on_port.remove(message.note)
                    del self._sounding[message.note]

    def save(self, now_s: float) -> None:
        """Bring the take on disk up to ``now_s``."""
        with self._lock:
            new, self._unsaved = self._unsaved, []
            endings = self._endings(now_s)
        if self.take and (new or endings or not self.take.saved):
            self.take.save(new, endings)

    def finish(self, now_s: float) -> None:
        """End every note, in the take and on the port, even if one of the two fails."""
        with self._lock:
            self._closed = True
            endings = self._endings(now_s)
            self._sounding.clear()
        try:
            if self.take:
                try:
                    self.take.save(self._unsaved + endings, [])
                except OSError:
                    self.take.rescue()
        finally:
            for message in endings:
                if self.port and message.note in self._on_port:
                    self.port.send(message)

    def _endings(self, now_s: float) -> list[mido.Message]:
        return [
            mido.Message("note_off", channel=start.channel, note=start.note, velocity=0, time=max(now_s, start.time))
            for start in self._sounding.values()
        ]
