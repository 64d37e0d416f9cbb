"""What the user or the system asks of a run: to stop, or to be suspended."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rtamt.live.worker import Worker

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_MAY_BE_IGNORED = ("SIGHUP", "SIGTSTP")  # as nohup does
_CTRL_CLOSE_EVENT = 2  # it and those after it end the process; the two before it are signals
_CLOSING_S = 4.5  # Windows allows five


@contextmanager
def stop_on_signals(worker: Worker) -> Iterator[None]:
    """Signals only set a flag, so a second Ctrl-C cannot cut the note-offs short."""
    flags = dict.fromkeys(_STOP_SIGNALS, "stopping") | {"SIGTSTP": "suspending"}
    with ExitStack() as stack:
        for name, flag in flags.items():
            number = getattr(signal, name, None)
            if number and not (name in _MAY_BE_IGNORED and signal.getsignal(number) == signal.SIG_IGN):
                stack.callback(signal.signal, number, signal.signal(number, _setter(worker, flag)))
        if sys.platform == "win32":
            stack.enter_context(_on_console_close(_setter(worker, "stopping")))
        yield


def _setter(worker: Worker, flag: str) -> Callable[..., None]:
    return lambda *_: setattr(worker, flag, True)


def suspend() -> None:
    """Do what Ctrl-Z does by default. It returns when the process is resumed."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)


@contextmanager
def _on_console_close(stop: Callable[[], object]) -> Iterator[None]:
    """Windows ends the process as soon as this handler returns, so it waits for the end of the ``with``."""
    windows: Any = ctypes
    finished = threading.Event()

    @windows.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
    def handler(event: int) -> bool:
        if event >= _CTRL_CLOSE_EVENT:
            stop()
            finished.wait(_CLOSING_S)
        return event >= _CTRL_CLOSE_EVENT

    windows.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        finished.set()
        windows.windll.kernel32.SetConsoleCtrlHandler(handler, False)
