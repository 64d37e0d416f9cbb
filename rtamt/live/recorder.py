"""Holding a take's newest messages in memory, so that no note waits for the disk."""

import threading

import mido

from rtamt.live.take import Take
from rtamt.midi.messages import ActiveVoices


class TakeRecorder:
    """One thread may ``add`` while others save."""

    def __init__(self, take: Take) -> None:
        self.take = take
        self._lock = threading.Lock()
        self._disk = threading.Lock()
        self._active = ActiveVoices()
        self._unsaved: list[mido.Message] = []
        self._finished = False

    def add(self, message: mido.Message) -> None:
        """The end of a voice that began before the take is left out."""
        with self._lock:
            if not self._finished and self._active.admit(message):
                self._unsaved.append(message)

    def save(self, now_s: float) -> None:
        """Bring the file up to ``now_s``."""
        with self._disk:
            with self._lock:
                new, self._unsaved = self._unsaved, []
                endings = self._active.endings(now_s)
            if new or endings or not self.take.saved:
                self.take.save(new, endings)

    def finish(self, now_s: float) -> None:
        """End every voice, and save: in the temporary folder, if the take's own cannot be written.

        If neither can, the ``RtamtError`` says what was lost and what was kept.
        """
        with self._lock:
            self._finished = True
            self._unsaved += self._active.endings(now_s)
            self._active.clear()
        try:
            self.save(now_s)
        except OSError:
            with self._disk:
                self.take.rescue()
