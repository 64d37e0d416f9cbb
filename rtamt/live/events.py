"""The notes and the pedal for other programs: as JSON lines, and over OSC."""

import json
import os
import queue
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mido

from rtamt.errors import RtamtError

_LAST_LINES_S = 2.0


def event_of(message: mido.Message) -> dict[str, Any]:
    """Channels count from 1, as a DAW counts them."""
    common = {"time": round(message.time, 4), "channel": message.channel + 1}
    if message.is_cc():
        return {"type": "pedal", **common, "value": message.value}
    return {"type": message.type, **common, "note": message.note, "velocity": message.velocity}


class JsonLines:
    """Writes from a thread of its own, so that a slow reader holds up no note. ``on_end`` is called if it cannot."""

    def __init__(self, descriptor: int, on_end: Callable[[], object]) -> None:
        self.error: OSError | None = None
        self._descriptor, self._on_end = descriptor, on_end
        self._unwritten: queue.SimpleQueue[mido.Message | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="jsonl", daemon=True)
        self._thread.start()

    def send(self, message: mido.Message) -> None:
        if not self.error:
            self._unwritten.put(message)

    def close(self) -> None:
        self._unwritten.put(None)
        self._thread.join(_LAST_LINES_S)

    def _write(self) -> None:
        try:
            while (message := self._unwritten.get()) is not None:
                os.write(self._descriptor, f"{json.dumps(event_of(message))}\n".encode())
        except OSError as error:
            self.error = error
            self._on_end()


class OscSender:
    def __init__(self, host: str, port: int) -> None:
        from pythonosc.udp_client import SimpleUDPClient

        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise RtamtError(f"cannot find the OSC host {host}: check its name, or give its address") from error
        # Looked up once, and not for each note. Max and Pure Data listen on IPv4, though "localhost" may be ::1 first.
        address = max(found, key=lambda each: each[0] == socket.AF_INET)[4][0]
        self._client = SimpleUDPClient(str(address), port)
        self.description = f"OSC port {port} of {host}"

    def send(self, message: mido.Message) -> None:
        event = event_of(message)
        address, names = ("/rtamt/pedal", ["value"]) if message.is_cc() else ("/rtamt/note", ["note", "velocity"])
        with suppress(OSError):  # the network may be down for a moment, and UDP promises nothing
            self._client.send_message(address, [*(event[name] for name in (*names, "channel")), float(event["time"])])
