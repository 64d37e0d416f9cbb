"""What one hop costs: paced as a sound card paces it, with and without the monitor, and in a hot loop."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from unittest import mock

import jax
import numpy as np

from bench.report import Figures, Report, Rows
from bench.rigs.jack_server import DEVICE, jack_rig, wait_until
from bench.rigs.peers import Peers
from bench.timing import stages
from bench.timing.launch import launch
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.live.latency import clip
from rtamt.live.latency.paced import RATE, hop_figures, paced_worker, timed_run
from rtamt.live.ports import open_port
from rtamt.models.weights import LiveModel
from rtamt.monitor.controller import Controller
from rtamt.monitor.server import Monitor, listen

_MUSIC = "music, with half hops"
_BASIC_PITCH = "Basic Pitch, a 2 s window on one core"
_EXCERPTS, _EXCERPT_S = 20, 3


def _paced(audio: np.ndarray, model: str, *, watched: bool) -> list[float]:
    worker = paced_worker(audio, StreamingTranscriber(RATE, model))
    if watched:
        monitor = Monitor(listen(0), Controller(worker, model))
        monitor.start()
        page = subprocess.Popen([sys.executable, "-m", "bench.rigs.monitor_client", monitor.url])
        wait_until(monitor.visited.is_set, "the page")
    spent_s = timed_run(worker).hops_s
    if watched:
        monitor.close()
        page.wait()
    if worker.dropouts:
        raise RtamtError("this machine is too busy to keep up: close other programs")
    return spent_s


def _whole_hops(audio: np.ndarray, model: str) -> list[float]:
    """Paced too, but all the work of each hop, with that of its half hop."""
    worker, spent_s = paced_worker(audio, StreamingTranscriber(RATE, model)), []
    worker.audio_listeners.append(lambda *_: spent_s.append(worker.compute_s[-1]))
    timed_run(worker)
    return spent_s


def _excerpts(music: np.ndarray) -> np.ndarray:
    """Spread evenly over it."""
    return np.concatenate([part[: _EXCERPT_S * RATE] for part in np.array_split(music, _EXCERPTS)])


def _hot(audio: np.ndarray, model: str) -> list[float]:
    engine, spent_s = StreamingTranscriber(RATE, model), []
    for hop in np.split(audio, range(engine.hop_samples, len(audio), engine.hop_samples)):
        started = time.perf_counter()
        engine.process(hop)
        spent_s.append(time.perf_counter() - started)
    return spent_s


def _summary(spent_s: list[float]) -> Figures:
    figures = hop_figures(spent_s)
    points = {f"{point} µs": 1000 * figures[f"{point}_ms"] for point in ("p50", "p90", "p99", "max")}
    return (
        {"mean µs": 1e6 * float(np.mean(spent_s))}
        | points
        | {"hops": figures["hops"], "over 10 ms": figures["late_hops"]}
    )


def _hops(
    models: Sequence[str], rounds: int, audio: np.ndarray, music: np.ndarray, peers: Peers | None
) -> dict[str, list[float]]:
    """The conditions take turns, a clip each, so that a slow spell of the machine falls on all alike."""
    spent_s = defaultdict[str, list[float]](list)
    for _ in range(rounds):
        for model in models:
            spent_s[f"{model}, paced"] += _paced(audio, model, watched=False)
            spent_s[f"{model}, paced, monitor"] += _paced(audio, model, watched=True)
            spent_s[f"{model}, {_MUSIC}"] += _whole_hops(_excerpts(music), model)
            spent_s[f"{model}, hot loop"] += _hot(audio, model)
            # The filters' states decay through the denormal numbers, which a CPU may be slow at.
            spent_s[f"{model}, hot loop, silence"] += _hot(np.pad(audio[:RATE], (0, 5 * RATE)), model)[100:]
        if peers:
            spent_s[_BASIC_PITCH] += peers.basic_pitch_windows_s()
    return spent_s


def _splits(models: dict[str, LiveModel], audio: np.ndarray) -> Rows:
    with jack_rig(RATE, 1024) as rig:
        with mock.patch.dict(os.environ, rig.environment):
            port = open_port(f"{DEVICE}:notes", "jack")
        with closing(port):
            return [(name, stages.split(model, audio, port)) for name, model in models.items()]


def latency(
    report: Report, models: dict[str, LiveModel], music: np.ndarray, backend: str, rounds: int, peers: Peers | None
) -> None:
    """On the CPU, and on the first GPU if JAX has one."""
    audio, _ = clip.played(RATE)
    default = jax.devices()[0]
    for device in dict.fromkeys([default] if backend == "gpu" else [default, jax.devices("cpu")[0]]):
        jax.config.update("jax_default_device", device)  # for every thread
        rows = {label: _summary(each) for label, each in _hops(list(models), rounds, audio, music, peers).items()}
        if peers:
            for label in (f"{name}, {_MUSIC}" for name in models):
                rows[label]["hops in a window's time"] = rows[_BASIC_PITCH]["p50 µs"] / rows[label]["mean µs"]
        report.add(f"{device.platform}: a 10 ms hop of 48 kHz audio", list(rows.items()))
        report.add(f"{device.platform}: a paced hop by stage, on average", _splits(models, audio))
        floors = [(name, stages.floor(model)) for name, model in models.items()]
        for name, floor in floors:
            floor["paced p50 / floor"] = rows[f"{name}, paced"]["p50 µs"] / floor["floor µs"]
        report.add(f"{device.platform}: the floor", floors)
    report.add("launch to ready", [(name, launch(name, backend, rounds)) for name in models])
