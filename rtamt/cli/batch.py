"""``rtamt transcribe``: working through a plan, and saying what happened."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rtamt.audio.file import AudioFile
from rtamt.errors import RtamtError, printable
from rtamt.midi.reader import is_midi, open_midi, read_midi
from rtamt.models.weights import load_model
from rtamt.notes import Performance
from rtamt.offline.formats import needs_score, require_writable
from rtamt.offline.plan import Job, Plan
from rtamt.offline.transcription import Transcription, transcribe
from rtamt.options import NoteOptions
from rtamt.score.arrange import require_notatable
from rtamt.score.options import ScoreOptions


def _report(job: Job, result: Transcription, truth: Performance | None, *, estimated: bool) -> None:
    if result.damaged:
        notice = f"rtamt: {job.source} is cut short or damaged: transcribed the {result.duration_s:.1f} s that it holds"
        tqdm.write(printable(notice), sys.stderr)
    tuning = (
        f", A4 = {result.tuning_hz:.1f} Hz{' (estimated)' * estimated}"
        if len(result.notes) and result.recording
        else ""
    )
    tqdm.write(
        printable(f"{job.source} -> {job.target}: {len(result.notes)} notes in {result.duration_s:.1f} s{tuning}")
    )
    if truth is not None:
        from rtamt.metrics import file_score  # mir_eval takes a second to import

        score = file_score(truth.sustained(), result.sustained())
        tqdm.write("F1: onset {:.3f}, with offset {:.3f}, with velocity {:.3f}, frame {:.3f}".format(*score))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RtamtError(f"cannot make the folder {folder}: {error.strerror}") from error


def run(
    plan: Plan,
    options: NoteOptions,
    *,
    estimate_tuning: bool,
    model_name: str,
    channel: int | None,
    notation: ScoreOptions,
    quantize: bool,
    title: str | None,
    truth_path: Path | None,
    overwrite: bool,
) -> None:
    notated = needs_score(plan.jobs[0].target, notation, quantize=quantize)
    if truth_path and len(plan.jobs) > 1:
        raise RtamtError("--truth is for one recording: `python -m bench accuracy` scores a folder")
    truth = read_midi(truth_path) if truth_path else None
    model = model_name if all(is_midi(job.source) for job in plan.jobs) else load_model(model_name)
    musical: dict[str, Any] = asdict(options) | ({"tuning_hz": None} if estimate_tuning else {})
    jobs = [
        job for job in plan.jobs if overwrite or not (plan.is_batch and job.target.is_file() and job.source.exists())
    ]
    if skipped := len(plan.jobs) - len(jobs):
        print(f"Skipped {skipped} of {len(plan.jobs)}, already transcribed (--overwrite does them again).")
    failures = 0

    def succeeds(step: Callable[[Job], None], job: Job) -> bool:
        """One bad file is named, and the rest go on."""
        nonlocal failures
        try:
            step(job)
        except (RtamtError, OSError) as error:
            cause = str(error) if isinstance(error, RtamtError) else f"cannot write {job.target}: {error.strerror}"
            if len(plan.jobs) == 1:
                raise RtamtError(cause) from error
            tqdm.write(printable(f"rtamt: {cause}"), sys.stderr)
            failures += 1
            return False
        return True

    lengths_s = {}

    def check(job: Job) -> None:
        lengths_s[job] = 1 + (open_midi(job.source).length if is_midi(job.source) else AudioFile(job.source).stated_s)
        if notated:
            require_notatable(job.source, lengths_s[job] - 1)
        if plan.is_batch:
            _make_folder(job.target.parent)
        require_writable(job.target, overwrite=overwrite)

    def work(job: Job) -> None:
        start = bar.n

        def progress(share: float) -> None:
            bar.update(start + share * lengths_s[job] - bar.n)

        result = transcribe(job.source, model, channel=channel, progress=progress, **musical)
        score = result.save(
            job.target, **asdict(notation), title=title, quantize=quantize, truth=truth, overwrite=overwrite
        )
        progress(1)
        _report(job, result, truth, estimated=estimate_tuning)
        if score:
            tqdm.write(f"Score: {score}")

    jobs = [job for job in jobs if succeeds(check, job)]
    shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=sum(lengths_s[job] for job in jobs) + 1e-3, bar_format=shape, leave=False, disable=None) as bar:
        for job in jobs:
            succeeds(work, job)
    if failures:
        raise RtamtError(f"{failures} of {len(plan.jobs)} recordings failed")
