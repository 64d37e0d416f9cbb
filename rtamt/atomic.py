"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import time
from pathlib import Path

_WAITS_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.3)


def scratch_beside(path: Path) -> Path:
    return path.with_name(f".rtamt-{os.urandom(6).hex()}.part")


def write_atomically(path: Path, content: bytes) -> None:
    scratch = scratch_beside(path)
    try:
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def _replace(scratch: Path, path: Path) -> None:
    """Windows refuses while another program has either file open, as scanners and indexers do for a moment."""
    for wait_s in _WAITS_S:
        try:
            return os.replace(scratch, path)
        except PermissionError:
            time.sleep(wait_s)
    os.replace(scratch, path)
