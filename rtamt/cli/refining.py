"""The end of a live run: ``--refine``, and the jobs that the monitor still has under way."""

from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from rtamt.errors import RtamtError
from rtamt.live.take import Take
from rtamt.live.worker import Worker
from rtamt.monitor import tasks
from rtamt.monitor.editor import TRANSCRIBING, TakeEditor, refined_notice
from rtamt.monitor.library import LIVE, save_refined, sister
from rtamt.monitor.sound import SoundMemory, Span

Say = Callable[[str], object]


def require_refinable(take: Path) -> None:
    """Refuse now what could not be saved after the playing."""
    if (live := sister(take, LIVE)).exists():
        raise RtamtError(f"{live} exists, and --refine would keep the live version there: choose another name")


def hold_sound(worker: Worker, memory: SoundMemory | None) -> SoundMemory:
    """Of the whole run, in the monitor's memory if there is one."""
    if memory is None:
        memory = SoundMemory()
        worker.audio_listeners.append(memory.hear)
    memory.hold(Span(0))
    return memory


def refine(take: Take, memory: SoundMemory, worker: Worker, say: Say) -> None:
    """Also after a device has failed, since the sound goes with this process."""
    sound, path = memory.sound(Span(0)), take.path
    if not (take.saved and sound.blocks):
        return
    say(f"Refining {path}. Ctrl-C leaves it as it was heard live.")
    with tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}|", leave=False, disable=None) as bar:
        midi = tasks.refine(sound, sound.lost_s, path, worker.engine.options, lambda share: bar.update(share - bar.n))
    save_refined(path, midi)
    say(f"{refined_notice(str(path), sound.lost_s)} The live version is {sister(path, LIVE)}")


def finish_jobs(editor: TakeEditor, say: Say) -> None:
    """The sound that they need goes with this process. A dropped file can be dropped again, so it is not waited for."""
    try:
        for job in editor.jobs.under_way:
            job.cancelled |= job.doing == TRANSCRIBING
        if under_way := [job for job in editor.jobs.under_way if not job.cancelled]:
            say(f"Still {under_way[0].doing.lower()} {under_way[0].name}. Ctrl-C gives it up.")
            editor.jobs.wait()
            for job in under_way:
                say(job.notice or job.error or "")
    finally:
        editor.apart.close()
