"""The terminal during a live run."""

import math
import shutil
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from statistics import median

import mido

from rtamt.errors import printable
from rtamt.live.worker import Worker
from rtamt.notes import note_name

_REFRESH_S = 0.08
_LOGGED_STATUS_S = 5.0
_METER_WIDTH = 12
_METER_RANGE_DB = 60


def status_line(worker: Worker) -> str:
    peak = max(worker.peaks.copy())
    level_db = max(-99, 20 * math.log10(peak + 1e-9))
    bar = "#" * min(_METER_WIDTH, round(_METER_WIDTH * (1 + level_db / _METER_RANGE_DB)))
    level = "  CLIP" if peak >= 0.999 else f"{level_db:3.0f} dB"
    compute_ms = 1000 * median(worker.compute_s.copy())
    notes = " ".join(map(note_name, worker.router.sounding())) + " (pedal)" * worker.router.pedal_down()
    return (
        f"in {worker.picker.channel + 1} [{bar:<{_METER_WIDTH}}] {level} | "
        f"{compute_ms:.1f} ms/hop | dropouts {worker.dropouts} | {notes}"
    )


class Display(threading.Thread):
    """A thread of its own, so that a paused or closed terminal holds up neither the notes nor the take.

    On a terminal the status line is redrawn in place. In a pipe it is printed now and then.
    ``notices_only`` is for a run whose notes go to stdout as JSON.
    """

    def __init__(self, worker: Worker, *, list_notes: bool, notices_only: bool = False) -> None:
        super().__init__(name="display", daemon=True)
        self._worker = worker
        self._redraws = sys.stdout.isatty() and not notices_only
        self._logs = not self._redraws and not notices_only
        self._unshown: deque[mido.Message] = deque(maxlen=1000)
        if self._logs or (list_notes and self._redraws):
            worker.router.listeners.append(self._queue)
        self._closed = threading.Event()
        self._logged = time.monotonic()

    def run(self) -> None:
        with suppress(OSError):
            while not self._closed.wait(_REFRESH_S):
                self._draw(status_line(self._worker))
            self._draw("")

    def close(self) -> None:
        self._closed.set()
        self.join(timeout=1)

    def _queue(self, message: mido.Message) -> None:
        if message.type == "note_on":
            self._unshown.append(message)

    def _draw(self, status: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        unshown, notices = self._unshown, self._worker.notices
        if self._redraws and (notices or unshown):
            print(" " * width, end="\r", flush=True)
        while unshown:
            note = unshown.popleft()
            print(f"{note.time:8.2f} s  {note_name(note.note):<4} velocity {note.velocity}", flush=True)
        while notices:
            print(f"rtamt: {printable(notices.popleft())}", file=sys.stderr, flush=True)
        if self._redraws:
            print(f"{status:<{width}.{width}}", end="\r", flush=True)
        elif self._logs and status and time.monotonic() - self._logged >= _LOGGED_STATUS_S:
            self._logged = time.monotonic()
            print(status, flush=True)
