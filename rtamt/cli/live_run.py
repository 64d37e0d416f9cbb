"""``rtamt live`` and ``rtamt demo``: putting a run together, and saying what happened."""

import threading
import time
import webbrowser
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rtamt.cli import streams
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError, printable
from rtamt.live import session, signals
from rtamt.live.display import Display
from rtamt.live.events import JsonLines, OscSender
from rtamt.live.microphone import Microphone
from rtamt.live.output import PortOutput
from rtamt.live.ports import NoMidiError
from rtamt.live.presets import Preset
from rtamt.live.recorder import TakeRecorder
from rtamt.live.router import MidiRouter
from rtamt.live.sources import FileSource, Silence, Source
from rtamt.live.switcher import DeviceSwitcher
from rtamt.live.take import Take
from rtamt.live.worker import Worker
from rtamt.monitor.secret import forwarding_page

if TYPE_CHECKING:
    from rtamt.monitor.server import Monitor

_BROWSER_POLLS = 100
_FORWARDING_S = 60


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _open_port(switcher: DeviceSwitcher, name: str | None, *, optional: bool) -> None:
    try:
        switcher.switch_port(name)
    except NoMidiError as error:
        if not optional:
            raise NoMidiError(f"{error}, or go without a port with --no-port") from error
    except RtamtError:
        if not optional:
            raise


def _say_what_is_open(worker: Worker, switcher: DeviceSwitcher) -> None:
    output = worker.router.output
    receivers = " and ".join(each.description for each in (output.port, output.osc) if each)
    where = worker.engine.backend.upper() + (f", sending to {receivers}" if receivers else "")
    _say(f"Listening to {worker.source.description}, on the {where}. Ctrl-C stops.")
    for missing, reason in (("an input", switcher.input_error), ("a MIDI port", switcher.port_error)):
        if reason:
            _say(f"Going on without {missing}, because {reason}.")


def _json_lines(descriptor: int, worker: Worker) -> JsonLines:
    def on_end() -> None:
        """With its reader gone, the run goes on only for a take."""
        worker.stopping = worker.stopping or not worker.router.recorders

    lines = JsonLines(descriptor, on_end)
    worker.router.listeners.append(lines.send)
    return lines


def _say_what_came_of_it(worker: Worker, take: Take | None, monitor: "Monitor | None") -> None:
    _say(f"Heard {worker.router.notes} notes in {worker.engine.time_s:.1f} s, with {worker.dropouts} dropouts.")
    paths = [take.path] if take and take.saved else []
    if monitor:
        monitor.close()
        paths += monitor.controller.finish()
    for path in paths:
        _say(f"Saved the take to {path}")


def _monitor(port: int, worker: Worker, model: str, switcher: DeviceSwitcher) -> "Monitor":
    from rtamt.monitor.controller import Controller  # the web server is slow to import
    from rtamt.monitor.server import Monitor, listen

    return Monitor(listen(port), Controller(worker, model, switcher))


def _show(monitor: "Monitor", worker: Worker, ending: ExitStack) -> None:
    """Open the page. A file waits for it, so that its first notes are seen."""
    forwarding = ending.enter_context(ExitStack())
    try:
        address = forwarding.enter_context(forwarding_page(monitor.url))
    except OSError:  # the address has been printed
        return

    def open_page() -> None:
        if webbrowser.open(address):
            time.sleep(_FORWARDING_S)
        monitor.visited.set()
        forwarding.close()

    threading.Thread(target=open_page, name="browser", daemon=True).start()
    for _ in range(_BROWSER_POLLS if isinstance(worker.source, FileSource) else 0):
        if worker.stopping or monitor.visited.wait(0.1):
            return


def live(
    settings: Preset,
    *,
    file: Path | None,
    device: str | None,
    channel: int | None,
    buffer: int | None,
    use_port: bool,
    port_name: str | None,
    midi_system: str | None,
    record: Path | None,
    refine: bool,
    jsonl: bool,
    osc: tuple[str, int] | None,
    list_notes: bool,
    monitor_port: int | None,
    open_browser: bool,
) -> None:
    json_descriptor = streams.reserve_stdout() if jsonl else None
    has_monitor = monitor_port is not None
    if refine or has_monitor:
        from rtamt.cli import refining  # a plain run starts sooner without it
    if record and refine:
        refining.require_refinable(record)
    source: Source
    if file:
        source = FileSource(file, channel)
    elif has_monitor:  # the switcher opens the device, and the run goes on if it cannot
        source = Silence()
    else:
        source = Microphone(device, channel, buffer)
    engine = StreamingTranscriber(source.sample_rate, settings.model, **asdict(settings.options))
    router = MidiRouter(PortOutput(None, OscSender(*osc) if osc else None))
    worker = Worker(source, engine, router, None if isinstance(source, Silence) else channel)
    switcher = DeviceSwitcher(worker, midi_system=midi_system, buffer=buffer)
    monitor = None if monitor_port is None else _monitor(monitor_port, worker, settings.model, switcher)
    memory = refining.hold_sound(worker, monitor.controller.memory if monitor else None) if refine else None
    session.favour_the_worker()
    lines = None if json_descriptor is None else _json_lines(json_descriptor, worker)

    # What comes ``afterwards`` is slow, so Ctrl-C may cut it short.
    with ExitStack() as afterwards, signals.stop_on_signals(worker), ExitStack() as ending:
        ending.callback(session.close_devices, worker)
        if monitor:
            afterwards.callback(refining.finish_jobs, monitor.controller.editor, _say)
        if use_port:
            has_another_use = bool(file or jsonl or osc) and port_name is None
            _open_port(switcher, port_name, optional=has_monitor or has_another_use)
        with ExitStack() as unless_it_starts:
            if take := Take(record) if record else None:
                unless_it_starts.callback(take.path.unlink)
                router.start_recording(TakeRecorder(take))
            if monitor:
                monitor.start()
                _say(f"The monitor is at {monitor.url}")
                if open_browser:
                    _show(monitor, worker, ending)
            if isinstance(source, Silence):
                with suppress(RtamtError):
                    switcher.switch_input(device, channel)
            else:
                source.start()
            if worker.stopping:
                raise KeyboardInterrupt
            unless_it_starts.pop_all()
        _say_what_is_open(worker, switcher)
        if take and memory:
            afterwards.callback(refining.refine, take, memory, worker, _say)
        ending.callback(_say_what_came_of_it, worker, take, monitor)
        display = Display(worker, list_notes=list_notes, notices_only=jsonl)
        display.start()
        ending.callback(display.close)
        if lines:
            ending.callback(lines.close)
        session.run(worker, switcher if monitor else None)
    streams.require_written(lines.error if lines else None)
