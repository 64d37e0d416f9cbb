"""Noticing that a JACK server has died, which RtMidi does not.

It goes on filling a buffer that nothing empties, and after some 2,300 messages spins for ever, holding the interpreter.
"""

import ctypes

_NO_START_SERVER = 1


class JackWatch:
    """A client with no ports, of the libjack that the library at ``path`` has loaded."""

    def __init__(self, path: str, name: str) -> None:
        self.died = False
        self._jack = ctypes.CDLL(path)
        self._jack.jack_client_open.restype = ctypes.c_void_p
        self._client = ctypes.c_void_p(self._jack.jack_client_open(name.encode(), _NO_START_SERVER, None))
        self._on_shutdown = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: setattr(self, "died", True))
        if self._client:
            self._jack.jack_on_shutdown(self._client, self._on_shutdown, None)

    def close(self) -> None:
        if self._client:
            self._jack.jack_client_close(self._client)
