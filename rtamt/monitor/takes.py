"""The monitor's takes: those that are recorded, and those saved afterwards from what was just played."""

import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import mido
import platformdirs

from rtamt.errors import RtamtError
from rtamt.live.recorder import TakeRecorder
from rtamt.live.take import Take, unused_name
from rtamt.live.worker import Worker
from rtamt.midi.messages import Voice, message_for, value_of, voice_of

KEPT_S = 600
_LEAD_S = 0.5


class Played(NamedTuple):
    """Much smaller than a message."""

    voice: Voice
    value: int
    time_s: float


class TakeManager:
    """Every take is a file from its first moment, so closing the page or the program loses none."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._history: deque[Played] = deque()
        self.recorder: TakeRecorder | None = None
        self.finished: list[Take] = []

    def remember(self, message: mido.Message) -> None:
        self._history.append(Played(voice_of(message), value_of(message), message.time))
        while self._history[0].time_s < message.time - KEPT_S:
            self._history.popleft()

    @property
    def recording_since_s(self) -> float | None:
        return recorder.take.start_s if (recorder := self.recorder) else None

    def record(self) -> None:
        if not self.recorder:
            self.recorder = TakeRecorder(_new_take(self._worker.engine.time_s))
            self._worker.router.start_recording(self.recorder)

    def stop(self) -> Path | None:
        if not (recorder := self.recorder):
            return None
        self._worker.router.stop_recording(recorder, self._worker.engine.time_s)
        self.recorder = None
        self.finished.append(recorder.take)
        return recorder.take.path

    def keep(self) -> Path:
        """Save the last ``KEPT_S``, from just before its first note."""
        history = self._history.copy()
        now_s = self._worker.engine.time_s
        recent = [played for played in history if played.time_s >= now_s - KEPT_S]
        if not (starts_s := [played.time_s for played in recent if played.value]):
            raise RtamtError("nothing has been played in the last ten minutes")
        take = _new_take(min(starts_s) - _LEAD_S)
        recorder = TakeRecorder(take)
        for played in recent:
            recorder.add(message_for(*played))
        recorder.finish(now_s)
        self.finished.append(take)
        return take.path


def _new_take(start_s: float) -> Take:
    folder = platformdirs.user_data_path("rtamt", appauthor=False) / "takes"
    folder.mkdir(parents=True, exist_ok=True)
    return Take(unused_name(folder / time.strftime("take-%Y-%m-%d-%H%M%S.mid")), start_s)
