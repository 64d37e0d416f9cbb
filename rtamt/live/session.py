"""One live run, from its first sample to its last note-off, however it ends."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rtamt.errors import RtamtError
from rtamt.live import native
from rtamt.live.switcher import DeviceSwitcher
from rtamt.live.worker import Worker

_POLL_S = 0.05
_SAVE_POLLS = 20
# Counted in polls, not seconds, so that a suspended process does not wake to think its device is dead.
_WATCHDOG_POLLS = 50
_WORKER_EXIT_S = 3.0
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


def favour_the_worker() -> None:
    """Call once everything is loaded."""
    gc.freeze()  # or each full collection would walk all of JAX while notes wait
    sys.setswitchinterval(0.001)  # the longest that the callback waits for the interpreter


@contextmanager
def stop_on_signals(worker: Worker) -> Iterator[None]:
    """Signals only ask the worker to stop, so a second Ctrl-C cannot cut the note-offs short."""
    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    numbers = [number for number in numbers if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
    before = [signal.signal(number, lambda *_: setattr(worker, "stopping", True)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def run(worker: Worker, switcher: DeviceSwitcher | None = None) -> None:
    """Run a worker whose source has started. On return, or on an error, no note sounds and the take is saved.

    With a ``switcher``, the run outlives its input.
    """
    worker.start()
    try:
        _supervise(worker, switcher)
    finally:
        worker.stopping = True
        worker.join(_WORKER_EXIT_S)
        worker.router.finish(worker.engine.time_s)
    if error := worker.error or worker.source.error:
        if isinstance(error, RtamtError):
            raise error
        raise RtamtError(f"the run stopped on an internal error: {error!r}") from error


def _supervise(worker: Worker, switcher: DeviceSwitcher | None) -> None:
    """Save the take each second, and watch the audio: when its server dies, nothing tells us."""
    polls = starved_polls = 0
    source, written = worker.source, 0
    saving = True
    while worker.is_alive() and not worker.stopping:
        worker.join(_POLL_S)
        polls += 1
        before, source = (source, written), worker.source
        written = source.ring.written
        starved_polls = starved_polls + 1 if (source, written) == before and not source.ended else 0
        if starved_polls >= _WATCHDOG_POLLS:
            advice = "choose an input in the monitor" if switcher else "start again"
            error = RtamtError(f"audio from {source.name} stopped: check its cable or audio server, and {advice}")
            if not switcher:
                raise error
            switcher.input_failed(source, error)
        if polls % _SAVE_POLLS == 0:
            try:
                worker.router.save(worker.engine.time_s)
            except OSError as error:
                if saving:
                    worker.notices.append(f"cannot save the take just now ({error.strerror}); it is kept in memory")
                saving = False


def close_devices(worker: Worker) -> None:
    def close() -> None:
        # The port waits for a JACK cycle while it holds the interpreter, which a running callback would need.
        worker.source.close()
        if worker.router.output.port:
            worker.router.output.port.close()

    if not native.hung():
        native.close_in_time(close)
