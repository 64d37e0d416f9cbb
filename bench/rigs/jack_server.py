"""A real JACK server with no sound card: audio goes into ``rtamt live``, and its port is read back.

One client plays the audio and stamps the MIDI, so both are on one clock.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import mido
import numpy as np

from rtamt.errors import RtamtError
from rtamt.live.native import hushed

DEVICE = "piano"
_PATIENCE_S = 60


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = _PATIENCE_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise RtamtError(f"gave up waiting for {what}")
        time.sleep(0.02)


class Rig:
    """An audio device named ``DEVICE``, and a MIDI input named ``DEVICE:notes``."""

    def __init__(self, server: subprocess.Popen[bytes], name: str, environment: dict[str, str]) -> None:
        import jack

        self.server = server
        self.environment = environment
        self.client = jack.Client(DEVICE, servername=name, no_start_server=True)
        self.sample_rate: int = self.client.samplerate
        self._outputs = [self.client.outports.register(f"out_{number}") for number in (1, 2)]
        self._input = self.client.midi_inports.register("notes")
        self._return = self.client.inports.register("in")
        self._delay_line: np.ndarray | None = None
        self._audio = np.zeros((0, 2), np.float32)
        self._frames = self._start = 0
        self._queued: tuple[np.ndarray, bool] | None = None
        self._looped = False
        self._received: list[tuple[int, bytes]] = []
        self.client.set_process_callback(self._process)
        self.client.activate()

    def _process(self, frames: int) -> None:
        if self._queued is not None:
            self._audio, self._looped = self._queued
            self._start, self._received, self._queued = self._frames, [], None
        position = self._frames - self._start
        wanted = np.arange(position, position + frames)
        block = self._audio.take(wanted, 0, mode="wrap") if self._looped else self._audio[position:][:frames]
        for port, samples in zip(self._outputs, block.T, strict=True):
            buffer = port.get_array()
            buffer[: len(samples)], buffer[len(samples) :] = samples, 0
        if self._delay_line is not None:
            line = np.concatenate([self._delay_line, self._return.get_array()])
            self._outputs[1].get_array()[:], self._delay_line = line[:frames], line[frames:]
        self._received += [(position + offset, bytes(data)) for offset, data in self._input.incoming_midi_events()]
        self._frames += frames

    def play(self, audio: np.ndarray, channel: int = 1, *, looped: bool = False) -> None:
        """Start mono audio on one channel. Its first sample is time 0 for ``messages``."""
        stereo = np.zeros((len(audio), 2), np.float32)
        stereo[:, channel - 1] = audio
        self._queued = stereo, looped
        wait_until(lambda: self._queued is None, "JACK's next cycle")

    def loop_back(self, delay_frames: int) -> None:
        """Be a cable from this device's output to its channel 2. JACK adds one period to the delay, as to any loop."""
        self._delay_line = np.zeros(delay_frames, np.float32)

    def wait_played(self, seconds: float) -> None:
        wait_until(
            lambda: self._frames - self._start >= seconds * self.sample_rate, "the audio", _PATIENCE_S + 2 * seconds
        )

    def messages(self) -> list[tuple[float, mido.Message]]:
        return [(frame / self.sample_rate, mido.Message.from_bytes(data)) for frame, data in list(self._received)]

    def live(
        self, options: Sequence[str] = (), module: str = "rtamt", **popen: Any
    ) -> AbstractContextManager[subprocess.Popen[str]]:
        """``rtamt live``, listening to this rig, with its port connected back."""
        command = [sys.executable, "-m", module, "live", "--device", DEVICE, "--midi-system", "jack", *options]
        return self.running(command, **popen)

    @contextmanager
    def running(self, command: Sequence[str], **popen: Any) -> Iterator[subprocess.Popen[str]]:
        """The same for any program that listens to ``DEVICE`` and opens rtamt's port."""
        with subprocess.Popen(command, env=self.environment, text=True, **popen) as process:
            try:
                wait_until(lambda: self._outputs[0].connections or process.poll() is not None, "rtamt live to listen")
                if process.poll() is not None:
                    raise RtamtError("rtamt live did not start")
                if not self._input.connections:
                    self._input.connect("rtamt:rtamt")
                yield process
            finally:
                process.terminate()
                try:
                    process.wait(10)
                finally:
                    process.kill()


@contextmanager
def jack_rig(sample_rate: int = 48000, period: int = 256, name: str = "rtamt-bench") -> Iterator[Rig]:
    """JACK allows eight servers and forgets a killed one only when its name is reused, so names are fixed."""
    environment = {
        **os.environ,
        "JACK_DEFAULT_SERVER": name,
        "JACK_NO_START_SERVER": "1",
        "JACK_NO_AUDIO_RESERVATION": "1",
    }
    command = ["jackd", "-n", name, "-r", "-S", "-d", "dummy", "-r", str(sample_rate), "-p", str(period)]
    quiet: dict[str, Any] = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet) as server:
        try:
            if subprocess.run(["jack_wait", "-w", "-t", "20"], check=False, **quiet).returncode:
                raise RtamtError("jackd did not start")
            rig = Rig(server, name, environment)
            try:
                yield rig
            finally:
                with hushed():
                    rig.client.close()
        finally:
            server.terminate()
