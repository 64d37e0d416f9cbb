"""``rtamt devices``."""

import argparse
from typing import Any

from rtamt.errors import printable
from rtamt.live.routes import Device


def add_commands(commands: Any) -> None:
    commands.add_parser("devices", help="list audio devices and MIDI ports").set_defaults(command=_devices)


def _line(device: Device, way: str) -> str:
    details = f"{device.system}, {device.channels} {way}, {device.sample_rate} Hz"
    return f"{device.number:>2}  {device.name} ({details})" + ", the default" * device.is_default


def _devices(_args: argparse.Namespace) -> None:
    from rtamt.live.listing import listing

    found = listing()
    inputs, outputs = [_line(each, "in") for each in found.inputs], [_line(each, "out") for each in found.outputs]
    ports = [f"{name} ({system})" for system, name in found.ports]
    for title, lines in (
        ("Audio inputs (--device):", inputs or [found.inputs_error or "none: connect a microphone"]),
        ("MIDI ports (--port):", ports or [found.ports_error or "none"]),
        ("Audio outputs (rtamt latency --output):", outputs or ["none"]),
    ):
        print(title, *(f"  {printable(line)}" for line in lines), sep="\n")
