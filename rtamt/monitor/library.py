"""The takes folder. A take is ``NAME.mid``, with any of its sisters, which are renamed and deleted with it."""

import json
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError

MIDI, LIVE, SOUND, DETAILS = SUFFIXES = ".mid", ".live.mid", ".flac", ".json"
LONGEST_NAME = 60  # in four bytes a letter, that still fits a file's name
DELETED_DAYS = 7
_DELETED = ".deleted"
_DATED_NAME = "take-%Y-%m-%d-%H%M%S"
_FORBIDDEN = r'[/\\:*?"<>|]'
_RESERVED = r"\..*|.*\.live|(con|prn|aux|nul|com\d|lpt\d) *(\..*)?"  # hidden, a live version, or a device of Windows


class NoSuchTakeError(RtamtError):
    pass


class Entry(NamedTuple):
    name: str
    date: float  # in seconds since 1970
    stamp: list[int]  # changes when the MIDI file does
    refined: bool
    has_sound: bool


def sister(take: Path, suffix: str) -> Path:
    return take.with_name(take.stem + suffix)


def live_version(take: Path) -> Path:
    """The file that holds what was heard live."""
    return live if (live := sister(take, LIVE)).is_file() else take


def save_refined(take: Path, content: bytes) -> None:
    """The take becomes the refined version, once the live one is safe beside it. Both keep the take's date."""
    status = take.stat()
    for path, new in ((sister(take, LIVE), live_version(take).read_bytes()), (take, content)):
        write_atomically(path, new)
        os.utime(path, (status.st_atime, status.st_mtime))


def _date(name: str, modified: float) -> float:
    """A name that rtamt gave holds the date, which outlasts a copy to another disk."""
    if parts := re.match(r"take-(\d{4})-(\d\d)-(\d\d)-(\d\d)(\d\d)(\d\d)", name):
        with suppress(ValueError, OSError, OverflowError):
            return datetime.fromisoformat("{}-{}-{} {}:{}:{}".format(*parts.groups())).timestamp()
    return modified


def _require_name(name: str) -> None:
    """One that every system can hold."""
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise RtamtError(f"a take's name needs 1 to {LONGEST_NAME} printable characters")
    if re.search(_FORBIDDEN, name):
        raise RtamtError("a take's name cannot hold any of / \\ : * ? \" < > |")
    if re.fullmatch(_RESERVED, name, re.IGNORECASE):
        raise RtamtError(f"'{name}' has a meaning of its own as a file's name: choose another")


class Library:
    """No name that it is given reaches outside its folder, and it follows no link out of it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or platformdirs.user_data_path("rtamt", appauthor=False) / "takes"

    def make_folder(self) -> None:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            blocked = isinstance(error, FileExistsError | NotADirectoryError)
            cause = "a file or a broken link is in its way" if blocked else (error.strerror or "").lower()
            raise RtamtError(f"cannot make the takes folder {self.folder}: {cause}") from error

    def make_private(self) -> None:
        """For a folder that is there already. One that the user has linked to another place is theirs to manage."""
        with suppress(OSError):
            if self.folder.is_dir() and not self.folder.is_symlink():
                self.folder.chmod(0o700)

    def entries(self) -> list[Entry]:
        """The newest first. No take is opened."""
        try:
            files = {each.name: each for each in os.scandir(self.folder) if each.is_file(follow_symlinks=False)}
        except (FileNotFoundError, NotADirectoryError):
            return []
        entries = []
        for file_name, file in files.items():
            name = file_name.removesuffix(MIDI)
            is_sister = file_name.endswith(LIVE) and file_name.removesuffix(LIVE) + MIDI in files
            if name != file_name and not is_sister and not file_name.startswith("."):
                with suppress(FileNotFoundError):
                    status = file.stat()
                    stamp, refined = [status.st_size, status.st_mtime_ns // 1000], name + LIVE in files
                    date = _date(name, status.st_mtime)
                    entries.append(Entry(name, date, [*stamp, refined], refined, name + SOUND in files))
        return sorted(entries, key=lambda entry: (entry.date, entry.stamp[1]), reverse=True)

    def file(self, name: str, suffix: str = MIDI) -> Path:
        """One that exists. ``NAME.live`` names a refined take's live version."""
        path = self.folder / (name + suffix)
        inside = path.name == name + suffix and not path.name.startswith(".")
        if not (inside and os.path.isfile(path)) or path.is_symlink():
            raise NoSuchTakeError(f"there is no take '{name[:LONGEST_NAME]}' in {self.folder}")
        return path

    def new_path(self, wish: str | None = None) -> Path:
        """An unused one, named after ``wish`` as nearly as it can be, or else after the time."""
        self.make_folder()
        name = re.sub(_FORBIDDEN, "_", wish or "")[: LONGEST_NAME - 4].strip(" .")
        try:
            _require_name(name)
        except RtamtError:
            name = time.strftime(_DATED_NAME)
        number, path = 1, self.folder / (name + MIDI)
        while self._files_of(path):
            number += 1
            path = self.folder / f"{name}-{number}{MIDI}"
        return path

    def details(self, take: Path) -> dict[str, Any]:
        """What is noted of a take beside its notes: the corrections of its score, and how to refine its sound."""
        with suppress(RtamtError, ValueError):
            if isinstance(content := json.loads(self.file(take.stem, DETAILS).read_bytes()), dict):
                return content
        return {}

    def add_details(self, take: Path, **details: Any) -> None:
        content = {"version": 1, **self.details(take), **details}
        write_atomically(sister(take, DETAILS), json.dumps(content, indent=2).encode())

    def rename(self, take: Path, name: str) -> Path:
        _require_name(name)
        new = self.folder / (name + MIDI)
        if self._files_of(new) and not (new.exists() and new.samefile(take)):  # some disks ignore the case
            raise RtamtError(f"there is a take named '{name}' already")
        os.utime(take, (date := _date(take.stem, take.stat().st_mtime), date))
        return self._move(take, new)

    def delete(self, take: Path) -> Path:
        """Into a hidden folder of its own, from which ``restore`` brings it back."""
        (self.folder / _DELETED).mkdir(exist_ok=True)
        return self._move(take, Path(tempfile.mkdtemp(dir=self.folder / _DELETED), take.name))

    def restore(self, deleted: Path) -> Path:
        if not deleted.is_file():
            raise RtamtError(f"the take '{deleted.stem}' is no longer in {self.folder / _DELETED}")
        path = self.folder / deleted.name
        path = self._move(deleted, self.new_path(deleted.stem) if self._files_of(path) else path)
        shutil.rmtree(deleted.parent, ignore_errors=True)
        return path

    def purge(self) -> None:
        """Remove for good what was deleted more than ``DELETED_DAYS`` ago."""
        with suppress(OSError):
            for folder in (self.folder / _DELETED).iterdir():
                if folder.stat().st_mtime < time.time() - DELETED_DAYS * 86400:
                    shutil.rmtree(folder, ignore_errors=True)

    @staticmethod
    def _files_of(take: Path) -> list[str]:
        return [suffix for suffix in SUFFIXES if os.path.lexists(sister(take, suffix))]

    def _move(self, take: Path, new: Path) -> Path:
        for suffix in self._files_of(take):
            sister(take, suffix).rename(sister(new, suffix))
        return new
