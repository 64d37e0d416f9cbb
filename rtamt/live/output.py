"""What reaches the MIDI port, and OSC."""

import threading

import mido

from rtamt.live.events import OscSender
from rtamt.live.ports import Port
from rtamt.midi.messages import ActiveVoices, message_for, value_of
from rtamt.notes import PEDAL

_ALL_NOTES_OFF = 123


class PortOutput:
    """A port and an OSC address, if there are any, that can be muted. Each start that they get is ended."""

    def __init__(self, port: Port | None, osc: OscSender | None = None) -> None:
        self.port, self.osc = port, osc
        self.muted = False
        self._lock = threading.RLock()
        self._active = ActiveVoices()

    def send(self, message: mido.Message, *, stale: bool = False) -> None:
        with self._lock:
            withheld = value_of(message) and (stale or self.muted)
            if not withheld and self._active.admit(message):
                if self.port:
                    self.port.send(message)
                if self.osc:
                    self.osc.send(message)

    def switch(self, port: Port | None) -> Port | None:
        """End what sounds on the port before, and return it."""
        with self._lock:
            self.release_all(0)
            before, self.port = self.port, port
            return before

    def mute(self, muted: bool) -> None:
        with self._lock:
            self.muted = muted
            if muted:
                self.release_all(0)

    def release_all(self, now_s: float) -> None:
        with self._lock:
            for message in self._active.endings(now_s):
                self.send(message)

    def reset_channels(self) -> None:
        """A pedal lift and All Notes Off on each, for what other programs left sounding too."""
        with self._lock:
            if self.port:
                for channel in range(16):
                    self.port.send(message_for((channel, PEDAL), 0, 0))
                    self.port.send(mido.Message("control_change", channel=channel, control=_ALL_NOTES_OFF))
