"""The audio devices and MIDI ports that there are now."""

import json
import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from rtamt.errors import RtamtError
from rtamt.live import portaudio
from rtamt.live.ports import output_ports
from rtamt.live.routes import Device, one_of_each

_PATIENCE_S = 20

_Entry = TypeVar("_Entry")


class Listing(NamedTuple):
    inputs: list[Device]
    inputs_error: str | None  # why there are none
    ports: list[tuple[str, str]]  # each one's system and name
    ports_error: str | None
    outputs: list[Device]


def _attempt(action: Callable[[], list[_Entry]]) -> tuple[list[_Entry], str | None]:
    try:
        return action(), None
    except RtamtError as error:
        return [], str(error)


def listing() -> Listing:
    inputs = _attempt(lambda: one_of_each(portaudio.devices("input")))
    outputs, _ = _attempt(lambda: one_of_each(portaudio.devices("output")))
    return Listing(*inputs, *_attempt(output_ports), outputs)


def fresh_listing() -> Listing:
    """Made by another process, because PortAudio can look for new devices only by closing its streams."""
    try:
        answer = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_PATIENCE_S,
        )
    except subprocess.SubprocessError as error:
        raise RtamtError("the system did not list its audio and MIDI devices: check that its sound works") from error
    inputs, inputs_error, ports, ports_error, outputs = json.loads(answer.stdout.splitlines()[-1])
    inputs, outputs = ([Device(*each) for each in devices] for devices in (inputs, outputs))
    return Listing(inputs, inputs_error, list(map(tuple, ports)), ports_error, outputs)


if __name__ == "__main__":
    print(json.dumps(listing()))
