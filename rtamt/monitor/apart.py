"""Running a function in a process of its own at the lowest priority, so that it holds up no note.

The call, its reports and its result go through pipes as pickles, so no sound touches the disk.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from rtamt.errors import RtamtError

LOW_PRIORITY = True

_Result = TypeVar("_Result")


def explain(error: Exception) -> str:
    """One line for the player."""
    if isinstance(error, RtamtError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot use {error.filename or 'the disk'}: {error.strerror.lower()}"
    return f"rtamt met an internal error: {error!r}"


class Apart:
    """Any thread may ``run``, and waits for the result."""

    def __init__(self) -> None:
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def run(self, function: Callable[..., _Result], *args: Any, report: Callable[..., object] | None = None) -> _Result:
        """With ``report``, the function gets one more argument, whose calls come back to it. It may raise to cancel."""
        command = [sys.executable, "-P", "-m", __name__, *["low"] * LOW_PRIORITY]
        # In a group of its own, the process is not sent the terminal's Ctrl-C.
        group: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            group = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.IDLE_PRIORITY_CLASS}
        pipe = subprocess.PIPE
        with (
            suppress(BrokenPipeError, EOFError, pickle.UnpicklingError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, **group) as process,
        ):
            assert process.stdin and process.stdout
            self._processes.add(process)
            try:
                if self._closed:
                    raise RtamtError("rtamt is stopping")
                pickle.dump((function, args, report is not None), process.stdin)
                process.stdin.close()
                while True:
                    match pickle.load(process.stdout):
                        case "report", values if report:
                            report(*values)
                        case "result", result:
                            return result
                        case _, cause:
                            raise RtamtError(cause)
            finally:
                process.kill()
                self._processes.discard(process)
        raise RtamtError("the work was stopped before it was done: the machine may be short of memory")

    def close(self) -> None:
        self._closed = True
        for process in self._processes.copy():
            process.kill()


def _lower_priority() -> None:
    """Before any library starts its threads, which inherit it."""
    with suppress(OSError):
        if sys.platform != "win32":
            os.nice(19)
        if sys.platform == "linux":  # even an idle task can keep the worker waiting for a slice, so one core stays free
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[1:] or os.sched_getaffinity(0))
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer

    def answer(kind: str, value: object) -> None:
        pickle.dump((kind, value), answers)
        answers.flush()

    function, args, reports = pickle.load(sys.stdin.buffer)
    try:
        answer("result", function(*args, *[lambda *values: answer("report", values)] * reports))
    except Exception as error:
        answer("error", explain(error))


if __name__ == "__main__":
    if "low" in sys.argv[1:]:
        _lower_priority()
    _serve()
