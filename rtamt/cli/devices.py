"""``rtamt devices``."""

import argparse
from typing import Any

from rtamt.errors import RtamtError, printable
from rtamt.live.microphone import input_devices
from rtamt.live.ports import output_ports


def add_commands(commands: Any) -> None:
    commands.add_parser("devices", help="list audio inputs and MIDI ports").set_defaults(command=_devices)


def _devices(_args: argparse.Namespace) -> None:
    def inputs() -> list[str]:
        return [
            f"{device.number:>2}  {device.name} ({device.system}, {device.channels} in, {device.sample_rate} Hz)"
            + ", the default" * device.is_default
            for device in input_devices()
        ] or ["none: connect a microphone"]

    def ports() -> list[str]:
        return [f"{name} ({system})" for system, name in output_ports()] or ["none"]

    for title, listing in (("Audio inputs (--device):", inputs), ("MIDI ports (--port):", ports)):
        try:
            lines = listing()
        except RtamtError as error:
            lines = [str(error)]
        print(title, *(f"  {printable(line)}" for line in lines), sep="\n")
