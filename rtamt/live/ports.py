"""The MIDI port: finding the system that is running, and opening a port on it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mido

from rtamt.errors import RtamtError
from rtamt.live.native import find_name, hushed

NAME = "rtamt"
_DRAIN_S = 0.15  # JACK sends on its next cycle, so the last note-offs need one before the port goes
# In order of preference. Under PipeWire, ALSA's sequencer reaches JACK programs too.
_SYSTEMS = {
    "CoreMIDI": "API_MACOSX_CORE",
    "Windows": "API_WINDOWS_MM",
    "ALSA": "API_LINUX_ALSA",
    "JACK": "API_UNIX_JACK",
}


class NoMidiError(RtamtError):
    """This machine has nowhere to send MIDI."""


class Port:
    def __init__(self, client: Any, name: str | None, system: str) -> None:
        self._client = client
        self.name = name  # None for the virtual port
        self.description = f"the port {name} ({system})" if name else f"the virtual port {NAME} ({system})"

    def send(self, message: mido.Message) -> None:
        self._client.send_message(message.bytes())

    def close(self) -> None:
        time.sleep(_DRAIN_S)
        self._client.close_port()
        self._client.delete()


@contextmanager
def _running_systems(only: str | None = None) -> Iterator[dict[str, Any]]:
    """A client of each MIDI system that answers. Those left in it are closed: JACK stalls on one that just vanishes."""
    try:
        import rtmidi
    except ImportError as error:
        raise NoMidiError(f"the MIDI library did not load ({error}): on Debian, install libasound2") from error
    clients = {}
    for system, constant in _SYSTEMS.items():
        api = getattr(rtmidi, constant)
        if api in rtmidi.get_compiled_api() and only in (None, system.lower()):
            try:
                with hushed():
                    client = rtmidi.MidiOut(api, NAME)
                    client.get_ports()  # JACK's absence shows only now
                clients[system] = client
            except rtmidi.RtMidiError:
                continue
    if not clients:
        advice = "load ALSA's sequencer (sudo modprobe snd-seq) or start JACK"
        raise NoMidiError(f"no MIDI system is running: {advice if sys.platform == 'linux' else 'restart its service'}")
    try:
        yield clients
    finally:
        for client in clients.values():
            client.delete()


def output_ports() -> list[tuple[str, str]]:
    """The (system, name) of each port that notes can be sent to."""
    with _running_systems() as clients:
        return [(system, name) for system, client in clients.items() for name in client.get_ports()]


def loopback_port(names: list[str]) -> str:
    """Windows has no virtual ports, so use one of loopMIDI's. Never the built-in synth, which is port 0."""
    for hint in (NAME, "loopmidi"):
        for name in names:
            if hint in name.casefold():
                return name
    raise NoMidiError(f"Windows has no virtual MIDI ports: install loopMIDI and add a port named {NAME}")


def open_port(wanted: str | None, only_system: str | None = None) -> Port:
    """The existing port of that name or, with no name, a new virtual port."""
    with _running_systems(only_system) as clients:
        return _open(wanted, clients)


def _open(wanted: str | None, clients: dict[str, Any]) -> Port:
    if wanted is None and "Windows" in clients:
        wanted = loopback_port(clients["Windows"].get_ports())
    import rtmidi

    try:
        if wanted is None:
            system, client = next(iter(clients.items()))
            client.open_virtual_port(NAME)
            return Port(clients.pop(system), None, system)
        ports = [(name, system, place) for system in clients for place, name in enumerate(clients[system].get_ports())]
        name, system, place = ports[find_name(wanted, [port[0] for port in ports], "MIDI port")]
        clients[system].open_port(place, NAME)
        return Port(clients.pop(system), name, system)
    except rtmidi.RtMidiError as error:
        raise RtamtError(
            f"cannot open the MIDI port {wanted or NAME} ({error}): is another program using it?"
        ) from error
