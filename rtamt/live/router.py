"""Where the engine's messages go, and the guarantee that every note or press of the pedal that starts also ends."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import mido

from rtamt.errors import RtamtError
from rtamt.live.output import PortOutput
from rtamt.live.recorder import TakeRecorder
from rtamt.midi.messages import ActiveVoices
from rtamt.notes import PEDAL


class MidiRouter:
    """Hands each message to the port first, and then to the recorders and the listeners.

    It keeps its own account of what sounds, so it can end those notes when the engine cannot.
    """

    def __init__(self, output: PortOutput | None = None) -> None:
        self.output = output or PortOutput(None)
        self.recorders: tuple[TakeRecorder, ...] = ()  # replaced whole, so that any thread may read it
        self.listeners: list[Callable[[mido.Message], object]] = []  # called by the worker, so they must be quick
        self.notes = 0
        self._lock = threading.RLock()
        self._active = ActiveVoices()
        self._closed = False

    def sounding(self) -> list[int]:
        with self._lock:
            return sorted(note for _, note in self._active if note != PEDAL)

    def pedal_down(self) -> bool:
        with self._lock:
            return any(note == PEDAL for _, note in self._active)

    def emit(self, messages: list[mido.Message], *, stale: bool = False) -> None:
        """``stale`` starts skip the port: on a synth they would land in a heap, long after the keys."""
        with self._lock:
            for message in messages:
                if self._closed or not self._active.admit(message):  # a panic has ended it already
                    continue
                self.output.send(message, stale=stale)
                self.notes += message.type == "note_on"
                for recorder in self.recorders:
                    recorder.add(message)
                for listener in self.listeners:
                    listener(message)

    def panic(self, now_s: float) -> None:
        """End every note, then tell each channel to lift its pedal and end any others."""
        with self._lock:
            self.emit(self._active.endings(now_s))
            if not self._closed:
                self.output.reset_channels()

    @contextmanager
    def silenced(self, now_s: float) -> Iterator[None]:
        """End every voice, and let none start meanwhile."""
        with self._lock:
            self.emit(self._active.endings(now_s))
            yield

    def start_recording(self, recorder: TakeRecorder) -> None:
        with self._lock:
            self.recorders += (recorder,)

    def stop_recording(self, recorder: TakeRecorder, now_s: float) -> None:
        recorder.finish(now_s)
        with self._lock:
            self.recorders = tuple(each for each in self.recorders if each is not recorder)

    def save(self, now_s: float) -> None:
        """Bring every take on disk up to ``now_s``, even if one of them fails."""
        with ExitStack() as each:
            for recorder in self.recorders:
                each.callback(recorder.save, now_s)

    def finish(self, now_s: float) -> None:
        """End every voice, for the takes, the listeners and the port, even if one of them fails."""
        with self._lock:
            self._closed = True
            endings = self._active.endings(now_s)
            self._active.clear()
        losses = []
        try:
            for recorder in self.recorders:
                try:
                    recorder.finish(now_s)
                except RtamtError as error:
                    losses.append(str(error))
            for message in endings:
                for listener in self.listeners:
                    listener(message)
        finally:
            self.output.release_all(now_s)  # last, because a port whose server has died can hang
        if losses:
            raise RtamtError("; and ".join(losses))
