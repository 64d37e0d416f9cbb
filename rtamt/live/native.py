"""Living with the C libraries under sounddevice and python-rtmidi."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rtamt.errors import RtamtError

hung = threading.Event()  # a device would not close, so PortAudio would hang or abort in a normal exit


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
