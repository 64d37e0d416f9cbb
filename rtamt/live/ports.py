"""The MIDI port: finding the system that is running, and opening a port on it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import mido

from rtamt.errors import RtamtError
from rtamt.live.jack_watch import JackWatch
from rtamt.live.native import find_name, hushed

NAME = "rtamt"
_DRAIN_S = 0.15  # JACK sends on its next cycle, so the last note-offs need one before the port goes
# By RtMidi's names, in order of preference. Under PipeWire, ALSA's sequencer reaches JACK programs too.
_SYSTEMS = {"core": "CoreMIDI", "winmm": "Windows", "alsa": "ALSA", "jack": "JACK"}
_WINDOWS_LOOPBACK = "Default App Loopback"  # Windows MIDI Services' pair: what goes into A comes out of B
# python-rtmidi has no wheels past Python 3.12. Linux compiles it, since the other cannot reach every JACK server.
_SUPRIYA = sys.platform in ("darwin", "win32") and sys.version_info >= (3, 13)


class NoMidiError(RtamtError):
    """This machine has nowhere to send MIDI."""


class Port:
    """An open MIDI output. It is closed by ``close``, or at the end of a ``with``."""

    def __init__(self, client: Any, name: str | None, system: str) -> None:
        self._client = client
        self._watch = JackWatch(_rtmidi()._rtmidi.__file__, f"{NAME}-watch") if system == "JACK" else None
        self.name = name  # None for the virtual port
        self.description = describe_port(name, system)

    @property
    def died(self) -> bool:
        """Whether its server has. Nothing is sent from then on."""
        return bool(self._watch and self._watch.died)

    def send(self, *messages: mido.Message) -> None:
        for message in messages:
            if not self.died:
                self._client.send_message(message.bytes())

    def close(self) -> None:
        time.sleep(_DRAIN_S)
        self._client.close_port()
        self._client.delete()
        if self._watch:
            self._watch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def describe_port(name: str | None, system: str) -> str:
    if name is None:
        return f"the virtual port {NAME} ({system})"
    advice = f"; listen on {_WINDOWS_LOOPBACK} (B)" if f"{_WINDOWS_LOOPBACK} (A)" in name else ""
    return f"the port {name} ({system}{advice})"


def _rtmidi() -> Any:
    try:
        if _SUPRIYA:
            import supriya_midi as library
        else:
            import rtmidi as library
    except ImportError as error:
        raise NoMidiError(f"the MIDI library did not load ({error}): on Debian, install libasound2") from error
    return library


def _port_names(client: Any) -> list[str]:
    return client.get_ports() if _SUPRIYA else client.get_ports(encoding="utf-8")


def _no_system(only: str | None) -> NoMidiError:
    if only == "jack":
        advice = "start JACK (PipeWire's is out of reach, so there leave out --midi-system jack)"
    elif sys.platform == "linux":
        advice = "load ALSA's sequencer (sudo modprobe snd-seq) or start JACK"
    else:
        advice = "restart its service"
    return NoMidiError(f"no MIDI system is running: {advice}")


@contextmanager
def _running_systems(only: str | None = None) -> Iterator[dict[str, Any]]:
    """A client of each MIDI system that answers. Those left in it are closed: JACK stalls on one that just vanishes."""
    library = _rtmidi()
    compiled = library.get_compiled_apis() if _SUPRIYA else library.get_compiled_api()
    apis = {library.get_api_name(api): api for api in compiled}
    clients = {}
    for api, system in _SYSTEMS.items():
        if api in apis and only in (None, api):
            try:
                with hushed():
                    client = library.MidiOut(apis[api], NAME)
                    _port_names(client)  # JACK's absence shows only now
                clients[system] = client
            except library.RtMidiError:
                continue
    if not clients:
        raise _no_system(only)
    try:
        yield clients
    finally:
        for client in clients.values():
            client.delete()


def output_ports() -> list[tuple[str, str]]:
    """The (system, name) of each port that notes can be sent to."""
    with _running_systems() as clients:
        return [(system, name) for system, client in clients.items() for name in _port_names(client)]


def loopback_port(names: list[str]) -> str:
    """Windows has no virtual ports, so use one that loops back. Never the built-in synth, which is port 0."""
    for hint in (NAME, "loopmidi", f"{_WINDOWS_LOOPBACK} (A)"):
        for name in names:
            if hint.casefold() in name.casefold():
                return name
    raise NoMidiError(f"Windows has no virtual MIDI ports: install loopMIDI and add a port named {NAME}")


def open_port(name: str | None = None, system: str | None = None) -> Port:
    """Open the MIDI port that has ``name`` in its name or, with none, a new virtual port named rtamt.

    On Linux, ``system`` may be ``alsa`` or ``jack``. Otherwise it is the first of them that runs.
    """
    with _running_systems(system) as clients:
        if name is None and "Windows" in clients:
            name = loopback_port(_port_names(clients["Windows"]))
        try:
            return _open(name, clients)
        except _rtmidi().RtMidiError as error:
            raise RtamtError(
                f"cannot open the MIDI port {name or NAME} ({error}): is another program using it?"
            ) from error


def _open(wanted: str | None, clients: dict[str, Any]) -> Port:
    if wanted is None:
        system, client = next(iter(clients.items()))
        client.open_virtual_port(NAME)
        return Port(clients.pop(system), None, system)
    ports = [(name, system, place) for system in clients for place, name in enumerate(_port_names(clients[system]))]
    name, system, place = ports[find_name(wanted, [port[0] for port in ports], "MIDI port")]
    clients[system].open_port(place, NAME)
    return Port(clients.pop(system), name, system)
