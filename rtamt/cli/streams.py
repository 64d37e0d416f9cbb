"""Standard output and error. A command's work does not depend on anyone reading them."""

import errno
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

from rtamt.errors import RtamtError


class _Forgiving:
    """A stream that drops what it cannot write."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


def forgive() -> None:
    """Call first. A closed descriptor is filled, or the next file opened would get what C libraries print."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        stream = getattr(sys, name) or os.fdopen(descriptor, "w", closefd=False)
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, _Forgiving(stream))


def reserve_stdout() -> int:
    """A descriptor for JSON alone. All else that is printed, by libraries and child processes too, goes to stderr."""
    sys.stdout.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return descriptor


def require_written(error: OSError | None) -> None:
    """A reader that has left, as ``head`` does, is no failure. A full disk is."""
    if error and error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # the last is how Windows says the first
        raise RtamtError(f"cannot write the JSON: {error.strerror}") from error
