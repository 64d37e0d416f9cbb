"""Where the engine's messages go, and the guarantee that every note or press of the pedal that starts also ends."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack

import mido

from rtamt.live.ports import Port
from rtamt.live.take import Take
from rtamt.voices import PEDAL, Voice, force_of, message_for, voice_of

_ALL_NOTES_OFF = 123


class Outlet:
    """Sends to the port at once, and keeps messages for the take and the terminal.

    It keeps its own account of what sounds, so it can end those notes when the engine cannot.
    """

    def __init__(self, port: Port | None, take: Take | None) -> None:
        self.port, self.take = port, take
        self.branch: Outlet | None = None  # for a take begun in mid-run; it is saved and finished with this one
        self.tap: Callable[[mido.Message], object] = lambda _message: None
        self.notes = 0
        self.muted = False
        self.unshown: deque[mido.Message] = deque(maxlen=1000)
        self._lock = threading.RLock()
        self._disk = threading.Lock()  # apart, so that no note waits for a file
        self._sounding: dict[Voice, mido.Message] = {}
        self._on_port: set[Voice] = set()
        self._unsaved: list[mido.Message] = []
        self._closed = False

    def sounding(self) -> list[int]:
        with self._lock:
            return sorted(note for _, note in self._sounding if note != PEDAL)

    def pedal_down(self) -> bool:
        with self._lock:
            return any(note == PEDAL for _, note in self._sounding)

    def emit(self, messages: list[mido.Message], *, stale: bool = False) -> None:
        """``stale`` starts go to the take alone: on a synth they would land in a heap, long after the keys."""
        with self._lock:
            if self._closed:
                return
            for message in messages:
                voice, starts = voice_of(message), force_of(message) > 0
                if not (starts or voice in self._sounding):  # it began before this take, or a panic ended it
                    continue
                if self.take:
                    self._unsaved.append(message)
                if starts:
                    self._sounding[voice] = message
                    if message.type == "note_on":
                        self.notes += 1
                        self.unshown.append(message)
                    if self.port and not (stale or self.muted):
                        self._on_port.add(voice)
                        self.port.send(message)
                else:
                    if self.port and voice in self._on_port:
                        self.port.send(message)
                        self._on_port.remove(voice)
                    del self._sounding[voice]
                self.tap(message)
            if branch := self.branch:
                branch.emit(messages)

    def mute(self, muted: bool) -> None:
        """While muted the port is silent, and takes go on."""
        with self._lock:
            self.muted = muted
            if muted:
                self._clear_port(0)

    def panic(self, now_s: float) -> None:
        """End every note, then tell each channel to lift its pedal and end any others."""
        with self._lock:
            self.emit(self._endings(now_s))
            if self.port and not self._closed:
                for channel in range(16):
                    self.port.send(message_for((channel, PEDAL), 0, now_s))
                    self.port.send(mido.Message("control_change", channel=channel, control=_ALL_NOTES_OFF))

    def save(self, now_s: float) -> None:
        """Bring the takes on disk up to ``now_s``."""
        with ExitStack() as also, self._disk:
            if branch := self.branch:
                also.callback(branch.save, now_s)
            with self._lock:
                new, self._unsaved = self._unsaved, []
                endings = self._endings(now_s)
            if self.take and (new or endings or not self.take.saved):
                self.take.save(new, endings)

    def finish(self, now_s: float) -> None:
        """End every voice, in the takes and on the port, even if one of them fails."""
        with ExitStack() as also, self._disk:
            with self._lock:
                self._closed = True
                last, self._unsaved = self._unsaved + self._endings(now_s), []
                self._sounding.clear()
            also.callback(self._clear_port, now_s)
            if branch := self.branch:
                also.callback(branch.finish, now_s)
            if self.take:
                try:
                    self.take.save(last, [])
                except OSError:
                    self.take.rescue()

    def _clear_port(self, now_s: float) -> None:
        with self._lock:
            while self.port and self._on_port:
                self.port.send(message_for(self._on_port.pop(), 0, now_s))

    def _endings(self, now_s: float) -> list[mido.Message]:
        return [message_for(voice, 0, max(now_s, start.time)) for voice, start in self._sounding.items()]
