"""Changing a running session's input, its channel and its MIDI port."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from rtamt.audio.file import require_channel
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.live import native, portaudio, routes
from rtamt.live.listing import Listing, fresh_listing
from rtamt.live.microphone import Microphone, channels_to_open
from rtamt.live.ports import open_port
from rtamt.live.sources import Silence, Source
from rtamt.live.worker import Worker


class DeviceSwitcher:
    """Its methods are slow, so they are for any thread but the worker's.

    While there is no input the worker hears ``Silence``, so the clock, the takes and the monitor go on.
    """

    def __init__(self, worker: Worker, *, midi_system: str | None = None, buffer: int | None = None) -> None:
        self.input_error: str | None = None  # why there is no input, while there is none
        self.port_error: str | None = None  # why there is no port, unless none was wanted
        self.on_change: Callable[[], object] = lambda: None  # called when a device has failed by itself
        self._worker, self._midi_system, self._buffer = worker, midi_system, buffer
        self._lock = threading.RLock()

    def listing(self) -> Listing:
        """It leaves the input running."""
        found, source = fresh_listing(), self._worker.source
        if isinstance(source, Microphone) and source.name not in [device.name for device in found.inputs]:
            found.inputs.append(source.device)  # ALSA hides a device that is open
        return found

    def switch_input(self, name: str | None, channel: int | None = None) -> None:
        """None is the system's default. If it cannot be opened, this raises, and the microphone before is back."""
        with self._lock:
            before, channel_before = self._worker.source, self._worker.channel
            self._close_input()
            try:
                self._open_input(name, channel)
            except RtamtError as error:
                self.input_error = str(error)
                if isinstance(before, Microphone):
                    with suppress(RtamtError):
                        self._open_input(before.name, channel_before)
                raise

    def switch_channel(self, channel: int | None) -> None:
        """From 1. None follows the piano."""
        with self._lock:
            source = self._worker.source
            if not isinstance(source, Microphone):
                require_channel(source.name, channel, source.channels)
            elif channels_to_open(source.device, channel) != source.channels:
                return self.switch_input(source.name, channel)
            self._worker.switch(source, self._worker.engine, channel)

    def switch_port(self, name: str | None, *, use_port: bool = True) -> None:
        """None is a new virtual port. If it cannot be opened, this raises, and the port before is back."""
        with self._lock, self._input_paused():
            output = self._worker.router.output
            # First, so that a new virtual port can have the old one's name.
            if before := output.switch(None):
                native.close_in_time(before.close)
            self.port_error = None
            try:
                output.switch(open_port(name, self._midi_system) if use_port else None)
            except RtamtError as error:
                self.port_error = str(error)
                if before:
                    with suppress(RtamtError):
                        output.switch(open_port(before.name, self._midi_system))
                        self.port_error = None
                raise

    def input_failed(self, source: Source, error: RtamtError) -> None:
        """Go on without it, unless another has taken its place."""
        with self._lock:
            if source is self._worker.source:
                self.input_error = str(error)
                self._worker.notices.append(str(error))
                self._close_input()
        self.on_change()

    def port_failed(self, reason: str) -> None:
        self.port_error = reason
        self.on_change()

    def _hear_silence(self) -> None:
        silence = Silence(self._worker.source.sample_rate)
        silence.start()
        self._worker.switch(silence, self._worker.engine, None)

    def _close_input(self) -> None:
        source = self._worker.source
        self._hear_silence()
        native.close_in_time(source.close)

    def _open_input(self, name: str | None, channel: int | None) -> None:
        """With a new engine, since the rate and the scale of velocity are the device's."""
        silence, old = self._worker.source, self._worker.engine
        portaudio.look_again()
        source = Microphone(name, channel, self._buffer)
        engine = StreamingTranscriber(source.sample_rate, old.model, **asdict(old.options))
        source.start()
        self._worker.switch(source, engine, channel)
        silence.close()
        self.input_error = None

    @contextmanager
    def _input_paused(self) -> Iterator[None]:
        """RtMidi holds the interpreter while it waits for JACK's next cycle, which waits for our callback."""
        source, channel = self._worker.source, self._worker.channel
        if not (isinstance(source, Microphone) and source.device.system == routes.JACK and source.is_open):
            yield
            return
        self._close_input()
        try:
            yield
        finally:
            try:
                self._open_input(source.name, channel)
            except RtamtError as error:
                self.input_error = str(error)
