"""What the player does with a take once it is made."""

import math
import os
import threading
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.monitor import tasks
from rtamt.monitor.apart import Apart
from rtamt.monitor.jobs import Job, Jobs
from rtamt.monitor.library import SOUND, Library, NoSuchTakeError, live_version, save_refined, sister
from rtamt.monitor.sound import Sound, SoundMemory, as_flac
from rtamt.monitor.summaries import Summaries
from rtamt.monitor.takes import Made, TakeManager
from rtamt.options import LiveOptions, changed
from rtamt.score.options import ScoreOptions

LARGEST_UPLOAD = 10**9
REFINING, KEEPING, TRANSCRIBING = "Refining", "Keeping the sound of", "Transcribing"  # the page knows these too


def refined_notice(name: str, lost_s: float) -> str:
    unheard = f" The notes of its first {math.ceil(lost_s / 60)} min stay as they were heard live: that sound had gone."
    return f"Refined {name}.{unheard * (lost_s > 0)}"


class TakeEditor:
    """For any thread but the worker's."""

    def __init__(self, library: Library, takes: TakeManager, memory: SoundMemory) -> None:
        self._library, self._takes, self._memory = library, takes, memory
        self.apart, self.jobs = Apart(), Jobs()
        self._summaries = Summaries(library, self.apart)
        self._deleted: list[Path] = []
        self._lock = threading.RLock()
        self._changes = 0

    def version(self) -> str:
        """It changes when the listing may have."""
        try:
            folder_changed = self._library.folder.stat().st_mtime_ns
        except OSError:
            folder_changed = 0
        return f"{folder_changed} {self._summaries.changes} {self._changes} {len(self._takes.made)}"

    def listing(self) -> list[dict[str, Any]]:
        """A take that is being recorded is not in it yet."""
        recorder = self._takes.recorder
        entries = [entry for entry in self._library.entries() if not recorder or entry.name != recorder.take.path.stem]
        summaries = self._summaries.of(entries)
        held = {made.take.path.stem for made in self._held()}
        return [entry._asdict() | summaries.get(entry.name, {}) | {"held": entry.name in held} for entry in entries]

    @property
    def last_deleted(self) -> str | None:
        return next((path.stem for path in self._deleted[-1:] if os.path.exists(path)), None)

    def rename(self, name: str, new_name: str) -> str:
        with self._lock:
            take = self._idle(name)
            return self._follow(take, self._library.rename(take, new_name)).stem

    def delete(self, name: str) -> None:
        with self._lock:
            take = self._idle(name)
            self._deleted.append(self._follow(take, self._library.delete(take)))

    def undo_delete(self) -> str:
        with self._lock:
            if not self._deleted:
                raise RtamtError("no take has been deleted since rtamt started")
            deleted = self._deleted.pop()
            return self._follow(deleted, self._library.restore(deleted)).stem

    def refine(self, name: str) -> None:
        def work(job: Job) -> str:
            source: Sound | Path
            if has_file:
                details = self._library.details(take)
                source, lost_s = sister(take, SOUND), float(details.get("sound_from_s", 0))
                options = changed(LiveOptions(), details.get("settings", {}))
            else:
                source, options = self._sound(take)
                lost_s = source.lost_s
            arguments = source, lost_s, live_version(take), options
            save_refined(take, self.apart.run(tasks.on_cpu, tasks.refine, *arguments, report=job.progress))
            return refined_notice(name, lost_s)

        with self._lock:
            take = self._idle(name, by=REFINING)
            if not (has_file := self._has_sound_file(name)):
                self._made(take)
            self.jobs.start(REFINING, name, work)

    def keep_sound(self, name: str) -> None:
        def work(_job: Job) -> str:
            sound, options = self._sound(take)
            content = self.apart.run(as_flac, sound)
            with self._lock:
                self._library.add_details(take, settings=asdict(options), sound_from_s=sound.lost_s)
                write_atomically(sister(take, SOUND), content)
            return f"Kept the sound of {name}."

        with self._lock:
            self._made(take := self._idle(name, by=KEEPING))
            if self._has_sound_file(name):
                raise RtamtError(f"the sound of {name} is kept already")
            self.jobs.start(KEEPING, name, work)

    def add_recording(self, file_name: str, copy: Path) -> Future[None]:
        def work(job: Job) -> str:
            self._library.make_folder()
            try:
                midi, notices = self.apart.run(tasks.on_cpu, tasks.transcribe_upload, copy, report=job.progress)
            except RtamtError as error:
                raise RtamtError(str(error).replace(str(copy), "it")) from error
            with self._lock:
                write_atomically(path := self._library.new_path(Path(file_name).stem), midi)
            job.name = path.stem
            return "; ".join([f"Added {path.stem}", *(notice.replace(str(copy), file_name) for notice in notices)])

        with self._lock:
            return self.jobs.start(TRANSCRIBING, file_name, work)

    def correct_score(self, name: str, options: ScoreOptions) -> None:
        with self._lock:
            self._library.add_details(self._library.file(name), score=asdict(options))

    def score(self, name: str, suffix: str) -> tuple[bytes, dict[str, Any]]:
        """The file, and the metre, key and tempo: those that it has, and those of them that the player gave."""
        path, title = self._library.file(name), name.removesuffix(".live")
        try:
            options = ScoreOptions(**self._library.details(path.with_stem(title)).get("score", {}))
        except (RtamtError, TypeError, AttributeError):  # edited by hand; the next correction replaces it
            options = ScoreOptions()
        content, used = self.apart.run(tasks.on_cpu, tasks.engrave, path, suffix, title, options)
        return content, {"used": used, "given": asdict(options)}

    def _idle(self, name: str, by: str | None = None) -> Path:
        """A take that is not being recorded, and that no job has, or no job of that kind."""
        take, recorder = self._library.file(name), self._takes.recorder
        if recorder and recorder.take.path == take:
            raise RtamtError(f"{name} is still being recorded")
        for job in self.jobs.under_way:
            if job.name == name and by in (None, job.doing):
                raise RtamtError(f"rtamt is still {job.doing.lower()} {name}")
        return take

    def _follow(self, old: Path, new: Path) -> Path:
        for made in self._takes.made:
            if made.take.path == old:
                made.take.path = new
        self._changes += 1
        return new

    def _held(self) -> list[Made]:
        here = (made for made in self._takes.made if made.take.path.parent == self._library.folder)
        return [made for made in here if self._memory.holds(made.span)]

    def _made(self, take: Path) -> Made:
        for made in reversed(self._held()):
            if made.take.path == take:
                return made
        raise RtamtError(f"the sound of {take.stem} was not kept, and is no longer in memory")

    def _sound(self, take: Path) -> tuple[Sound, LiveOptions]:
        made = self._made(take)
        if not (sound := self._memory.sound(made.span)).blocks:
            raise RtamtError(f"no sound came in during {take.stem}")
        return sound, made.options

    def _has_sound_file(self, name: str) -> bool:
        try:
            return bool(self._library.file(name, SOUND))
        except NoSuchTakeError:
            return False
