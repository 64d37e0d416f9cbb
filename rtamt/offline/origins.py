"""Which input each output was made from, so that a batch skips only what it has done.

The records are digests, in one database in the user's own state folder: a CSV file has no room for them, and files
beside the outputs would be litter. An output is known by its content, which survives a move, and by its place, which
survives an edit.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import platformdirs


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def origin(source: Path, *selection: object) -> bytes:
    """``selection`` says which part of the file is meant."""
    return hashlib.sha256(_digest(source) + repr(selection).encode()).digest()


def _keys(output: Path) -> tuple[bytes, bytes]:
    return _digest(output), hashlib.sha256(os.fsencode(output.resolve())).digest()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    folder = platformdirs.user_state_path("rtamt", appauthor=False, ensure_exists=True)
    with closing(sqlite3.connect(folder / "origins.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS origins (output, origin, PRIMARY KEY (output, origin))")
        yield database


def remember(output: Path, made_from: bytes) -> None:
    """Where no record can be kept, the output is none the worse."""
    with suppress(OSError, sqlite3.Error), _database() as database:
        content, place = _keys(output)
        database.execute("DELETE FROM origins WHERE output = ?", [place])
        database.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?)", [(content, made_from), (place, made_from)])


def recall(output: Path) -> set[bytes]:
    """Several inputs may have given the same content. Empty if there is no record."""
    with suppress(OSError, sqlite3.Error), _database() as database:
        for key in _keys(output):
            if found := database.execute("SELECT origin FROM origins WHERE output = ?", [key]).fetchall():
                return {row[0] for row in found}
    return set()
