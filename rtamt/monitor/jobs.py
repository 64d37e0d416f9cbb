"""The queue of long work on takes, done one job at a time."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from rtamt.errors import RtamtError
from rtamt.monitor.apart import explain

_MOST_SHOWN = 8  # of those that have ended


@dataclass
class Job:
    number: int
    doing: str  # such as "Refining"
    name: str
    share: float | None = None  # None while it waits its turn
    notice: str | None = None
    error: str | None = None
    cancelled: bool = False

    @property
    def ended(self) -> bool:
        return bool(self.notice or self.error)

    def progress(self, share: float) -> None:
        if self.cancelled:
            raise RtamtError("cancelled")
        self.share = round(share, 2)


class Jobs:
    def __init__(self) -> None:
        self.shown: list[Job] = []  # replaced whole, so that any thread may read it
        self._numbers = itertools.count(1)
        self._pool = ThreadPoolExecutor(1, "jobs")

    @property
    def under_way(self) -> list[Job]:
        return [job for job in self.shown if not job.ended]

    def start(self, doing: str, name: str, work: Callable[[Job], str]) -> Future[None]:
        """``work`` returns what to tell the player."""
        job = Job(next(self._numbers), doing, name)
        self.shown = [each for each in self.shown if not each.ended or each.number > job.number - _MOST_SHOWN] + [job]

        def run() -> None:
            try:
                job.progress(0)
                job.notice = work(job)
            except Exception as error:
                if job.cancelled:
                    job.notice = f"Cancelled {doing.lower()} {name}."
                else:
                    job.error = f"{doing} {name} failed: {explain(error)}"

        return self._pool.submit(run)

    def cancel(self, number: int) -> None:
        """It stops at its next report of progress."""
        for job in self.under_way:
            job.cancelled |= job.number == number

    def wait(self) -> None:
        self._pool.submit(lambda: None).result()
