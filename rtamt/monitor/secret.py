"""The secret in the monitor's address, which keeps the machine's other accounts out."""

import html
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from rtamt.errors import RtamtError


def secret_path() -> Path:
    return platformdirs.user_state_path("rtamt", appauthor=False) / "monitor-secret"


def load_secret() -> str:
    """The same from run to run. One that is missing, damaged or open to other accounts is replaced."""
    path = secret_path()
    with suppress(OSError, ValueError):
        private = os.name == "nt" or not path.stat().st_mode & 0o077  # Windows keeps the whole folder private
        if private and re.fullmatch(r"[0-9a-f]{32}", stored := path.read_text().strip()):
            return stored
    secret = secrets.token_hex(16)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:  # only its owner may read it
            file.write(secret + "\n")
        os.replace(file.name, path)
    except OSError as error:
        raise RtamtError(f"cannot keep the monitor's secret in {path.parent}: {error.strerror}") from error
    return secret


@contextmanager
def forwarding_page(url: str) -> Iterator[str]:
    """The address of a private file that leads to ``url``, since any account can read a browser's command line.

    It lies in plain sight in the home folder, which is all that a browser from a Snap package may read.
    """
    with tempfile.TemporaryDirectory(prefix="rtamt-monitor-", dir=Path.home(), ignore_cleanup_errors=True) as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">')
        yield page.as_uri()
