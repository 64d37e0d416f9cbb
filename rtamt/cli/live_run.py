"""``rtamt live`` and ``rtamt demo``: putting a run together, and saying what happened."""

import threading
import webbrowser
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import printable
from rtamt.live import session
from rtamt.live.display import Display
from rtamt.live.microphone import Microphone
from rtamt.live.output import PortOutput
from rtamt.live.ports import NoMidiError, Port, open_port
from rtamt.live.presets import Preset
from rtamt.live.recorder import TakeRecorder
from rtamt.live.router import MidiRouter
from rtamt.live.sources import FileSource
from rtamt.live.take import Take
from rtamt.live.worker import Worker

if TYPE_CHECKING:
    from rtamt.monitor.server import Monitor

_BROWSER_S = 10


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


def _monitor(port: int, worker: Worker, model: str) -> "Monitor":
    from rtamt.monitor.controller import Controller  # the web server is slow to import
    from rtamt.monitor.server import Monitor, listen

    return Monitor(listen(port), Controller(worker, model))


def _show(monitor: "Monitor", *, wait: bool) -> None:
    """Open the page. A file can ``wait`` for it, so that its first notes are seen."""

    def open_page() -> None:
        if not webbrowser.open(monitor.url):
            monitor.visited.set()

    threading.Thread(target=open_page, name="browser", daemon=True).start()
    if wait:
        monitor.visited.wait(_BROWSER_S)


def live(
    settings: Preset,
    *,
    file: Path | None,
    device: str | None,
    channel: int | None,
    use_port: bool,
    port_name: str | None,
    midi_system: str | None,
    record: Path | None,
    list_notes: bool,
    monitor_port: int | None,
    open_browser: bool,
) -> None:
    source = FileSource(file, channel) if file else Microphone(device, channel)
    engine = StreamingTranscriber(source.sample_rate, settings.model, **asdict(settings.options))
    port = _port(port_name, midi_system, required=not file or port_name is not None) if use_port else None
    worker = Worker(source, engine, MidiRouter(PortOutput(port)), channel)
    monitor = None if monitor_port is None else _monitor(monitor_port, worker, settings.model)
    session.favour_the_worker()

    if take := Take(record) if record else None:
        worker.router.start_recording(TakeRecorder(take))
    display = Display(worker, list_notes=list_notes)
    try:
        if monitor:
            monitor.start()
            _say(f"The monitor is at {monitor.url}")
            if open_browser:
                _show(monitor, wait=file is not None)
        source.start()
    except BaseException:
        if take:
            take.path.unlink()
        raise
    with session.stop_on_signals(worker):
        where = engine.backend.upper() + (f", sending to {port.description}" if port else "")
        _say(f"Listening to {source.name} at {source.sample_rate} Hz on the {where}. Ctrl-C stops.")
        display.start()
        try:
            session.run(worker)
        finally:
            display.close()
            _say(f"Heard {worker.router.notes} notes in {engine.time_s:.1f} s, with {worker.dropouts} dropouts.")
            takes = [take] if take else []
            if monitor:
                monitor.close()
                monitor.controller.takes.stop()
                takes += monitor.controller.takes.finished
            for each in takes:
                if each.saved:
                    _say(f"Saved the take to {each.path}")
            session.close_devices(worker)
