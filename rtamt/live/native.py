"""Living with the C libraries under sounddevice and python-rtmidi."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rtamt.errors import RtamtError

_overdue: list[threading.Thread] = []


@contextmanager
def hushed() -> Iterator[None]:
    """ALSA and JACK print pages to stderr when they are merely absent, which would bury our one line."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def close_in_time(close: Callable[[], object], timeout_s: float = 1.5) -> None:
    """Do not wait for ever: a stream and a port both hang once their server has died."""
    closer = threading.Thread(target=close, name="closer", daemon=True)
    closer.start()
    closer.join(timeout_s)
    if closer.is_alive():
        _overdue.append(closer)


def hung() -> bool:
    """Whether a device will not close, so that PortAudio would hang or abort if it were shut down."""
    return any(closer.is_alive() for closer in _overdue)


def find_name(wanted: str, names: Sequence[str], kind: str) -> int:
    """The place of the name that is ``wanted`` or, failing that, of the only name that contains it."""
    if wanted in names:
        return names.index(wanted)
    matches = [name for name in dict.fromkeys(names) if wanted.casefold() in name.casefold()]
    if not matches:
        raise RtamtError(f"no {kind} is named '{wanted}': `rtamt devices` lists them")
    if len(matches) > 1:
        raise RtamtError(f"'{wanted}' fits more than one {kind}, so give more of the name: {'; '.join(matches)}")
    return names.index(matches[0])
