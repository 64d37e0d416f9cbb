"""What each hop costs when it comes as a sound card would bring it. A hot loop would flatter it twofold."""

from collections.abc import Iterator, Sequence

import numpy as np

from rtamt.audio.blocks import regroup
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.live import session
from rtamt.live.latency.stopwatch import Stopwatch
from rtamt.live.router import MidiRouter
from rtamt.live.sources import PacedSource
from rtamt.live.worker import Worker

RATE = 48000
HOP_S = 0.01
_ROOM_TO_SPARE = 0.5  # of a hop


class _Playback(PacedSource):
    def __init__(self, audio: np.ndarray, sample_rate: int) -> None:
        super().__init__("the clip", sample_rate, 1)
        self._audio = audio

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        return regroup(iter([self._audio[:, None]]), size)


def paced_worker(audio: np.ndarray, engine: StreamingTranscriber) -> Worker:
    return Worker(_Playback(audio, round(engine.sample_rate)), engine, MidiRouter(), None)


def timed_run(worker: Worker) -> Stopwatch:
    """Start its source, and run it to the end."""
    stopwatch = Stopwatch(worker)
    session.favour_the_worker()
    try:
        worker.source.start()
        session.run(worker)
    finally:
        session.close_devices(worker)
    return stopwatch


def hop_figures(hops_s: Sequence[float]) -> dict[str, float]:
    points_ms = 1000 * np.percentile(hops_s, [50, 90, 99, 100])
    figures = dict(zip(("p50_ms", "p90_ms", "p99_ms", "max_ms"), points_ms.tolist(), strict=True))
    return figures | {"hops": len(hops_s), "late_hops": int(np.sum(np.array(hops_s) > HOP_S))}


def keeps_up(figures: dict[str, float]) -> bool:
    """No audio is lost, and 99 hops in 100 are done before the next has come."""
    return not figures["dropouts"] and figures["p99_ms"] <= 1000 * HOP_S


def verdict(models: dict[str, dict[str, float]]) -> str:
    """One sentence, from each model's ``hop_figures`` and dropouts."""
    quick = [name for name, figures in models.items() if keeps_up(figures)]
    slow = " or ".join(name for name in models if name not in quick)
    if not quick:
        return f"This machine does not keep up with {slow}: close other programs, and turn off power saving."
    worst_ms = max(models[name]["p99_ms"] for name in quick)
    margin = "with room to spare" if worst_ms <= 1000 * HOP_S * _ROOM_TO_SPARE else "narrowly"
    others = f", but not with {slow}" if slow else ""
    return (
        f"This machine keeps up with {' and '.join(quick)}, {margin} "
        f"(99% of hops take at most {worst_ms:.1f} ms of their {1000 * HOP_S:.0f}){others}."
    )
