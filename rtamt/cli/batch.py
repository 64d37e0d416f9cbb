"""``rtamt transcribe``: working through a plan, and saying what happened."""

import functools
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from rtamt import backend
from rtamt.errors import RtamtError, printable
from rtamt.midi.smf import MidiFile
from rtamt.notes import Performance
from rtamt.offline import formats, origins
from rtamt.offline.inputs import is_midi, open_input, span
from rtamt.offline.plan import Job, Plan
from rtamt.offline.transcription import Transcription, transcribe
from rtamt.score.arrange import require_notatable
from rtamt.score.options import ScoreOptions

_MOST_AT_ONCE = 8
_COMPARED_S = 30.0
_SAME_TAKE_F1 = 0.75  # two models' notes for one take are above it, and two takes of one piece far below


@dataclass(frozen=True)
class Request:
    """What is to be done with every input."""

    musical: dict[str, Any]  # those of NoteOptions' fields that were given
    model: str
    backend: str
    channel: int | None
    start_s: float | None
    end_s: float | None
    notation: ScoreOptions
    quantize: bool
    title: str | None
    truth: Path | None
    overwrite: bool


def _say(line: str) -> None:
    tqdm.write(printable(line))


def _warn(*lines: str) -> None:
    for line in lines:
        tqdm.write(printable(f"rtamt: {line}"), sys.stderr)


def _ahead(hear: Callable[[Job], Transcription], jobs: Iterable[Job]) -> Iterator[tuple[Job, Future[Transcription]]]:
    """The jobs in order, each already begun. A short recording keeps only two cores busy, so several go at once."""
    at_once = min(1 + backend.cores() // 2, _MOST_AT_ONCE)
    pool, begun = ThreadPoolExecutor(at_once), deque[tuple[Job, Future[Transcription]]]()
    try:
        for job in jobs:
            begun.append((job, pool.submit(hear, job)))
            if len(begun) > at_once:
                yield begun.popleft()
        yield from begun
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C waits for none of them


class Batch:
    def __init__(self, plan: Plan, request: Request) -> None:
        tqdm.set_lock(threading.RLock())  # its own is a semaphore, which is reported as leaked after Ctrl-C
        self._plan, self._request = plan, request
        self._span_s = span(request.start_s, request.end_s)
        self._notated = formats.needs_score(plan.jobs[0].target, request.notation, quantize=request.quantize)
        self._truth = self._read_truth(request.truth) if request.truth else None
        self._model: Any = request.model
        if not all(is_midi(job.source) for job in plan.jobs):
            backend.prepare(request.backend)
            from rtamt.models.weights import load_model  # JAX takes a second to import, and MIDI needs none of it

            self._model = load_model(request.model)
        self._lengths_s: dict[Job, float] = {}  # of the jobs that are to be done, for the progress bar
        self._skipped = self._failures = 0

    def run(self) -> None:
        """Every job is checked before any is done, so that what is wrong is said at once."""
        _warn(*self._plan.notices)
        for job in self._plan.jobs:
            self._try(self._check, job)
        if self._skipped:
            line = f"Skipped {self._skipped} of {len(self._plan.jobs)}, already transcribed"
            _say(f"{line} (--overwrite does them again).")
        shape, total_s = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}", sum(self._lengths_s.values()) + 1e-3
        with tqdm(total=total_s, bar_format=shape, leave=False, disable=None) as bar:
            for job, hearing in _ahead(functools.partial(self._hear, bar), self._lengths_s):
                self._try(functools.partial(self._save, hearing), job)
        if self._failures:
            raise RtamtError(f"{self._failures} of {len(self._plan.jobs)} recordings failed")

    def _read_truth(self, path: Path) -> Performance:
        if len(self._plan.jobs) > 1:
            raise RtamtError("--truth is for one recording: `python -m bench accuracy` scores a folder")
        if not isinstance(open_input(path).content, MidiFile):
            raise RtamtError(f"--truth needs a MIDI file, and {path} is a recording")
        truth = transcribe(path, note_range=(0, 127))
        _warn(*truth.notices)
        return truth.between(*self._span_s)

    def _try(self, step: Callable[[Job], None], job: Job) -> None:
        """A bad file is named, and the rest go on, even where the fault is rtamt's or a library's."""
        try:
            step(job)
        except Exception as error:
            fault = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            cause = (
                str(error) if isinstance(error, RtamtError) else f"cannot make {job.target} from {job.source}: {fault}"
            )
            if len(self._plan.jobs) == 1:
                raise RtamtError(cause) from error
            _warn(cause)
            self._failures += 1

    def _check(self, job: Job) -> None:
        length_s = 0.0
        if not is_midi(job.source):
            stated_s = getattr(open_input(job.source).content, "stated_s", 0.0)
            length_s = max(0.0, min(stated_s, self._span_s[1]) - self._span_s[0])
        if self._plan.is_batch and job.target.is_file() and not self._request.overwrite:
            self._require_done(job)
            self._skipped += 1
            return
        if self._notated:
            require_notatable(job.source, length_s)
        if self._plan.is_batch:
            try:
                job.target.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise RtamtError(f"cannot make the folder {job.target.parent}: {error.strerror}") from error
        formats.require_writable(job.target, overwrite=self._request.overwrite)
        self._lengths_s[job] = 1 + length_s

    def _origin(self, job: Job) -> bytes:
        return origins.origin(job.source, self._request.channel, self._span_s)

    def _require_done(self, job: Job) -> None:
        origin, known = self._origin(job), origins.recall(job.target)
        if origin not in known and (known or not self._has_its_notes(job)):
            clash = "was made from another input or span than" if known else "exists, and is not known to be made from"
            raise RtamtError(f"{job.target} {clash} {job.source}: rename one, or replace it with --overwrite")
        if not known:
            origins.remember(job.target, origin)

    def _has_its_notes(self, job: Job) -> bool:
        """Whether an output that there is no record of ends with the notes that its input ends with."""
        if (saved := formats.saved_notes(job.target)) is None:
            return False
        from rtamt.metrics import match_onsets  # mir_eval takes a second to import

        start_s = max(self._span_s[0], saved.notes["onset_s"].max(initial=0) - _COMPARED_S)
        try:
            heard = self._transcribe(job, start_s).notes
        except RtamtError:  # it ends before the output does
            return False
        notes = saved.between(start_s, np.inf).notes
        return 2 * len(match_onsets(notes, heard)) >= _SAME_TAKE_F1 * (len(notes) + len(heard))

    def _transcribe(
        self, job: Job, start_s: float, progress: Callable[[float], None] = lambda _: None
    ) -> Transcription:
        request = self._request
        selection: dict[str, Any] = {"channel": request.channel, "start_s": start_s, "end_s": request.end_s}
        return transcribe(job.source, self._model, progress=progress, **selection, **request.musical)

    def _hear(self, bar: tqdm, job: Job) -> Transcription:
        shown = 0.0

        def progress(share: float) -> None:
            nonlocal shown
            with bar.get_lock():
                bar.update(min((share - shown) * self._lengths_s[job], bar.total - bar.n))
            shown = share

        try:
            return self._transcribe(job, self._span_s[0], progress)
        finally:
            progress(1)

    def _save(self, hearing: Future[Transcription], job: Job) -> None:
        request, result = self._request, hearing.result()
        score = result.save(
            job.target,
            **asdict(request.notation),
            title=request.title,
            quantize=request.quantize,
            truth=self._truth,
            overwrite=request.overwrite,
        )
        with suppress(OSError):
            origins.remember(job.target, self._origin(job))
        self._report(job, result)
        for line in f"Score: {score}".splitlines() if score else ():
            _say(line)

    def _report(self, job: Job, result: Transcription) -> None:
        _warn(*result.notices)
        line = f"{job.source} -> {job.target}: {len(result.notes)} notes in {result.duration_s:.1f} s"
        if len(result.notes) and result.recording:
            line += f", A4 = {result.tuning_hz:.1f} Hz{' (estimated)' * ('tuning_hz' not in self._request.musical)}"
        _say(line)
        if self._truth is not None:
            from rtamt.metrics import file_score

            score = file_score(self._truth.sustained(), result.sustained())
            _say("F1: onset {:.3f}, with offset {:.3f}, with velocity {:.3f}, frame {:.3f}".format(*score))
