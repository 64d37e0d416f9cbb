"""``rtamt live`` and ``rtamt demo``: putting a run together, and saying what happened."""

import threading
import webbrowser
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError, printable
from rtamt.live import session
from rtamt.live.display import Display
from rtamt.live.microphone import Microphone
from rtamt.live.ports import NoMidiError
from rtamt.live.presets import Preset
from rtamt.live.recorder import TakeRecorder
from rtamt.live.router import MidiRouter
from rtamt.live.sources import FileSource, Silence, Source
from rtamt.live.switcher import DeviceSwitcher
from rtamt.live.take import Take
from rtamt.live.worker import Worker

if TYPE_CHECKING:
    from rtamt.monitor.server import Monitor

_BROWSER_S = 10


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have gone
        print(printable(text), flush=True)


def _open_port(switcher: DeviceSwitcher, name: str | None, *, optional: bool) -> None:
    try:
        switcher.switch_port(name)
    except RtamtError as error:
        if optional:
            _say(f"Going on without a MIDI port, because {error}.")
        elif isinstance(error, NoMidiError):
            raise NoMidiError(f"{error}, or go without a port with --no-port") from error
        else:
            raise


def _open_input(switcher: DeviceSwitcher, name: str | None, channel: int | None) -> None:
    try:
        switcher.switch_input(name, channel)
    except RtamtError as error:
        _say(f"Going on without an input, because {error}.")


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
    has_monitor = monitor_port is not None
    source: Source
    if file:
        source = FileSource(file, channel)
    elif has_monitor:  # the switcher opens the device, and the run goes on if it cannot
        source = Silence()
    else:
        source = Microphone(device, channel)
    engine = StreamingTranscriber(source.sample_rate, settings.model, **asdict(settings.options))
    worker = Worker(source, engine, MidiRouter(), None if isinstance(source, Silence) else channel)
    switcher = DeviceSwitcher(worker, midi_system=midi_system)
    if use_port:
        _open_port(switcher, port_name, optional=has_monitor or (file is not None and port_name is None))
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
        if isinstance(source, Silence):
            _open_input(switcher, device, channel)
        else:
            source.start()
    except BaseException:
        if take:
            take.path.unlink()
        raise
    with session.stop_on_signals(worker):
        source, port = worker.source, worker.router.output.port
        where = engine.backend.upper() + (f", sending to {port.description}" if port else "")
        _say(f"Listening to {source.name} at {source.sample_rate} Hz on the {where}. Ctrl-C stops.")
        display.start()
        try:
            session.run(worker, switcher if monitor else None)
        finally:
            display.close()
            _say(f"Heard {worker.router.notes} notes in {worker.engine.time_s:.1f} s, with {worker.dropouts} dropouts.")
            takes = [take] if take else []
            if monitor:
                monitor.close()
                monitor.controller.takes.stop()
                takes += monitor.controller.takes.finished
            for each in takes:
                if each.saved:
                    _say(f"Saved the take to {each.path}")
            session.close_devices(worker)
