"""``python -m bench.rigs.stand_in``: rtamt live's audio and MIDI path, with a click detector as its model."""

import mido
import numpy as np

from bench.rigs.jack_server import DEVICE
from rtamt.live import session, signals
from rtamt.live.microphone import Microphone
from rtamt.live.output import PortOutput
from rtamt.live.ports import open_port
from rtamt.live.router import MidiRouter
from rtamt.live.worker import Worker

WAIT_S = 0.02
_VELOCITY_S = 0.00025


def own_delay_s(note_on: mido.Message) -> float:
    """``WAIT_S``, and then the rest of that hop. The note's velocity says how long that came to."""
    return note_on.velocity * _VELOCITY_S


class ClickDetector:
    def __init__(self, sample_rate: int) -> None:
        self._sample_rate, self.samples_wanted = sample_rate, round(0.01 * sample_rate)
        self.time_s = 0.0
        self.hops = 0
        self._click_s = np.inf

    def skip(self, samples: int) -> None:
        """A dropout is no part of its own delay."""
        self.time_s += samples / self._sample_rate
        self._click_s += samples / self._sample_rate

    def process(self, samples: np.ndarray) -> list[mido.Message]:
        if samples.max() > 0.5:
            self._click_s = self.time_s + int(samples.argmax()) / self._sample_rate
        self.time_s += len(samples) / self._sample_rate
        self.hops += 1
        if (delay_s := self.time_s - self._click_s) < WAIT_S:
            return []
        self._click_s = np.inf
        velocity = min(127, round(delay_s / _VELOCITY_S))
        return [mido.Message("note_on", note=60, velocity=velocity), mido.Message("note_off", note=60)]


def main() -> None:
    source = Microphone(DEVICE, 1)
    router = MidiRouter(PortOutput(open_port(None, "jack")))
    worker = Worker(source, ClickDetector(source.sample_rate), router, 1)  # type: ignore[arg-type]
    session.favour_the_worker()
    with signals.stop_on_signals(worker):
        source.start()
        session.run(worker)
        session.close_devices(worker)


if __name__ == "__main__":
    main()
