"""What one hop costs: paced as a sound card paces it, with and without the monitor, and in a hot loop."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import soundfile

from bench.accuracy import Figures
from bench.jack_rig import wait_until
from rtamt.cli import DEMO_CLIP
from rtamt.engine import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.live import session
from rtamt.live.outlet import Outlet
from rtamt.live.sources import FileSource
from rtamt.live.worker import Worker
from rtamt.monitor.desk import Desk
from rtamt.monitor.server import Monitor, listen
from train.sounds import read_mono

RATE = 48000
_HOP_S = 0.01


def _paced(clip: Path, model: str, *, watched: bool) -> list[float]:
    """For each hop, the time from its last sample's arrival until its notes are out. Waking the worker is in it."""
    source = FileSource(clip)
    worker = Worker(source, StreamingTranscriber(RATE, model), Outlet(None, None), None)
    if watched:
        monitor = Monitor(listen(0), Desk(worker, model))
        monitor.start()
        page = subprocess.Popen([sys.executable, "-m", "bench.monitor_client", monitor.url])
        wait_until(monitor.visited.is_set, "the page")
    spent_s, after_hop = [], worker.after_hop

    def stamp() -> None:
        written, arrived = source.ring.last_write
        spent_s.append(time.monotonic() - arrived + written / RATE - worker.engine.time_s)
        after_hop()

    worker.after_hop = stamp
    session.favour_the_worker()
    source.start()
    session.run(worker)
    if watched:
        monitor.close()
        page.wait()
    if worker.dropouts:
        raise RtamtError("this machine is too busy to keep up: close other programs")
    return spent_s


def _hot(audio: np.ndarray, model: str) -> list[float]:
    engine, spent_s = StreamingTranscriber(RATE, model), []
    for hop in np.split(audio, range(engine.hop_samples, len(audio), engine.hop_samples)):
        started = time.perf_counter()
        engine.process(hop)
        spent_s.append(time.perf_counter() - started)
    return spent_s


def _summary(spent_s: list[float]) -> Figures:
    points = np.percentile(spent_s, [50, 90, 99, 100]) * 1e6
    late = 100 * float(np.mean(np.array(spent_s) > _HOP_S))
    return dict(zip(("p50 µs", "p90 µs", "p99 µs", "max µs"), points, strict=True)) | {"% late": late}


def latency(models: Sequence[str], rounds: int) -> list[tuple[str, Figures]]:
    """The conditions take turns, a clip each, so that a slow spell of the machine falls on all alike."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # as rtamt live does
    audio = read_mono(DEMO_CLIP, RATE)
    spent_s: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        soundfile.write(clip := Path(scratch, "clip.wav"), audio, RATE)
        for _ in range(rounds):
            for model in models:
                spent_s.setdefault(f"{model}, paced", []).extend(_paced(clip, model, watched=False))
                spent_s.setdefault(f"{model}, paced, monitor", []).extend(_paced(clip, model, watched=True))
                spent_s.setdefault(f"{model}, hot loop", []).extend(_hot(audio, model))
    return [(label, _summary(each)) for label, each in spent_s.items()]
