"""``rtamt live`` and ``rtamt demo``: putting a run together, and saying what happened."""

import gc
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from rtamt.engine import StreamingTranscriber
from rtamt.errors import printable
from rtamt.live import session
from rtamt.live.display import Display
from rtamt.live.microphone import Microphone
from rtamt.live.outlet import Outlet
from rtamt.live.ports import NoMidiError, Port, open_port
from rtamt.live.sources import FileSource
from rtamt.live.take import Take
from rtamt.live.worker import Worker
from rtamt.options import NoteOptions


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have gone
        print(printable(text), flush=True)


def _port(wanted: str | None, system: str | None, *, required: bool) -> Port | None:
    try:
        return open_port(wanted, system)
    except NoMidiError as error:
        if required:
            raise NoMidiError(f"{error}, or go without a port with --no-port") from error
        _say(f"Going on without a MIDI port, because {error}.")
        return None


def live(
    options: NoteOptions,
    *,
    model: str,
    file: Path | None,
    device: str | None,
    channel: int | None,
    use_port: bool,
    port_name: str | None,
    midi_system: str | None,
    record: Path | None,
    list_notes: bool,
) -> None:
    source = FileSource(file, channel) if file else Microphone(device, channel)
    engine = StreamingTranscriber(source.sample_rate, model, **asdict(options))
    port = _port(port_name, midi_system, required=not file or port_name is not None) if use_port else None
    gc.freeze()  # or each full collection would walk all of JAX while notes wait
    sys.setswitchinterval(0.001)  # the longest that the callback waits for the interpreter

    take = Take(record) if record else None
    worker = Worker(source, engine, Outlet(port, take), channel)
    display = Display(worker, list_notes=list_notes)
    with session.stop_on_signals(worker):
        try:
            source.start()
        except BaseException:
            if take:
                take.path.unlink()
            raise
        where = engine.backend.upper() + (f", sending to {port.description}" if port else "")
        _say(f"Listening to {source.name} at {source.sample_rate} Hz on the {where}. Ctrl-C stops.")
        display.start()
        try:
            session.run(worker)
        finally:
            display.close()
            _say(f"Heard {worker.outlet.notes} notes in {engine.time_s:.1f} s, with {worker.dropouts} dropouts.")
            if take and take.saved:
                _say(f"Saved the take to {take.path}")
            session.close_devices(worker)
