"""One live run, from its first sample to its last note-off, however it ends."""

import gc
import sys
import time
from contextlib import suppress

from rtamt.errors import RtamtError
from rtamt.live import native, signals
from rtamt.live.switcher import DeviceSwitcher
from rtamt.live.worker import Worker

_POLL_S = 0.05
_SAVE_POLLS = 20
# Counted in polls, not seconds, so that a suspended process does not wake to think its device is dead.
_WATCHDOG_POLLS = 50
_WORKER_EXIT_S = 3.0
_LAST_NOTES_S = 0.1  # for a port to send them


def favour_the_worker() -> None:
    """Call once everything is loaded."""
    gc.freeze()  # or each full collection would walk all of JAX while notes wait
    sys.setswitchinterval(0.001)  # the longest that the callback waits for the interpreter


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
        if worker.suspending:
            _suspend(worker)
        if polls % _SAVE_POLLS == 0:
            if not starved_polls:  # else the audio's server may have died too, and one line is enough
                _drop_a_dead_port(worker, switcher)
            try:
                worker.router.save(worker.engine.time_s)
            except OSError as error:
                if saving:
                    worker.notices.append(f"cannot save the take just now ({error.strerror}); it is kept in memory")
                saving = False


def _suspend(worker: Worker) -> None:
    with worker.router.silenced(worker.engine.time_s):
        with suppress(OSError):
            worker.router.save(worker.engine.time_s)
        time.sleep(_LAST_NOTES_S)
        worker.suspending = False
        signals.suspend()


def _drop_a_dead_port(worker: Worker, switcher: DeviceSwitcher | None) -> None:
    output = worker.router.output
    if (port := output.port) and port.died:
        output.switch(None)
        native.close_in_time(port.close)
        worker.notices.append(reason := f"the server of {port.description} died, so no more notes go there")
        if switcher:
            switcher.port_failed(reason)


def close_devices(worker: Worker) -> None:
    def close() -> None:
        # The port waits for a JACK cycle while it holds the interpreter, which a running callback would need.
        worker.source.close()
        if worker.router.output.port:
            worker.router.output.port.close()

    if not native.hung():
        native.close_in_time(close)
