"""Making takes: those that are recorded, and those saved afterwards from what was just played."""

import math
import os
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import mido

from rtamt.errors import RtamtError
from rtamt.live.recorder import TakeRecorder
from rtamt.live.take import Take
from rtamt.live.worker import Worker
from rtamt.midi.messages import Voice, message_for, value_of, voice_of
from rtamt.monitor.library import Library, NoSuchTakeError
from rtamt.monitor.sound import RECENT_S, SoundMemory, Span
from rtamt.options import LiveOptions

_LEAD_S = 0.5
_SLIP_S = 1.0  # a second press this soon was not meant


class Played(NamedTuple):
    """Much smaller than a message."""

    voice: Voice
    value: int
    time_s: float


class Made(NamedTuple):
    """A take of this run, with what refining it needs."""

    take: Take
    span: Span
    options: LiveOptions


class TakeManager:
    """Every take is a file from its first moment, so closing the page or the program loses none."""

    def __init__(self, worker: Worker, library: Library, memory: SoundMemory) -> None:
        self._worker, self._library, self._memory = worker, library, memory
        self._history: deque[Played] = deque()
        self._struck_s = -math.inf
        self._span = Span(0)
        self._kept: Made | None = None
        self._had_folder = False
        self.recorder: TakeRecorder | None = None
        self.made: list[Made] = []
        self.warning: str | None = None

    def remember(self, message: mido.Message) -> None:
        self._history.append(Played(voice_of(message), value_of(message), message.time))
        if message.type == "note_on":
            self._struck_s = max(self._struck_s, message.time)
        while self._history[0].time_s < message.time - RECENT_S:
            self._history.popleft()

    def record(self) -> None:
        if not self.recorder:
            self._span = Span(self._worker.engine.time_s)
            self.recorder = TakeRecorder(self._new_take(self._span))
            self._worker.router.start_recording(self.recorder)

    def stop(self) -> Path | None:
        """A moment with no note in it leaves no take."""
        if not (recorder := self.recorder):
            return None
        span, engine = self._span, self._worker.engine
        span.end_s = engine.time_s
        self._worker.router.stop_recording(recorder, span.end_s)
        self.recorder = None
        if span.end_s - span.start_s < _SLIP_S and self._struck_s < span.start_s:
            recorder.take.path.unlink(missing_ok=True)
            return None
        self.made.append(Made(recorder.take, span, engine.options))
        return recorder.take.path

    def keep(self) -> Path:
        """Save the last ``RECENT_S``, from just before its first note. The same playing is not saved twice."""
        history, engine = self._history.copy(), self._worker.engine
        now_s = engine.time_s
        if (kept := self._kept) and (self._struck_s < kept.span.end_s or now_s - kept.span.end_s < _SLIP_S):
            with suppress(NoSuchTakeError):
                return self._library.file(kept.take.path.stem)
        recent = [played for played in history if played.time_s >= now_s - RECENT_S]
        if not (starts_s := [played.time_s for played in recent if played.value]):
            raise RtamtError("nothing has been played in the last ten minutes")
        span = Span(min(starts_s) - _LEAD_S, now_s)
        recorder = TakeRecorder(self._new_take(span))
        for played in recent:
            recorder.add(message_for(*played))
        recorder.finish(now_s)
        self._kept = Made(recorder.take, span, engine.options)
        self.made.append(self._kept)
        return recorder.take.path

    def watch_folder(self) -> None:
        """Call now and then. If the folder has gone, make it again, so that a running take has somewhere to go."""
        folder, recorder = self._library.folder, self.recorder
        if self._had_folder and not os.path.isdir(folder):
            try:
                self._library.make_folder()
                self.warning = f"The takes folder {folder} was moved or deleted. New takes go to a new one there."
                if recorder:
                    recorder.take.saved = False  # so it is written again, whole
            except RtamtError as error:
                self.warning = f"The takes folder has gone, and rtamt {error}. A running take is held in memory."
        self._had_folder = self._had_folder or os.path.isdir(folder)

    def _new_take(self, span: Span) -> Take:
        self.watch_folder()
        take = Take(self._library.new_path(), span.start_s)
        self._had_folder = True
        self._memory.hold(span)
        return take
