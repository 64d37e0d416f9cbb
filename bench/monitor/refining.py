"""Refining a take: whether it gives what ``rtamt transcribe`` does, and what it costs the notes played meanwhile."""

import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from bench.accuracy.recordings import Conditions, Recording
from bench.report import Rows
from bench.rigs.jack_server import wait_until
from bench.timing.stages import HOP_S, RATE
from rtamt.assets import DEMO_CLIP
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.live import session
from rtamt.live.router import MidiRouter
from rtamt.live.sources import FileSource
from rtamt.live.worker import Worker
from rtamt.metrics import file_score
from rtamt.midi.reader import read_midi
from rtamt.monitor import tasks
from rtamt.monitor.controller import Controller
from rtamt.monitor.server import Monitor, listen
from rtamt.monitor.sound import SoundMemory, Span
from rtamt.offline.transcription import transcribe
from rtamt.options import LiveOptions
from train.data.sounds import read_mono

_BEFORE_S = 10
_LONGEST_S = 300  # of playing; a job that takes longer is measured for that long


def _hear(memory: SoundMemory, audio: np.ndarray, rate: int, from_s: float = 0) -> None:
    hop = round(rate * HOP_S)
    for start in range(0, len(audio), hop):
        memory.hear(audio[start : start + hop], from_s + start / rate, rate)


def agreement(recordings: Sequence[Recording]) -> Rows:
    """Each recording goes through the monitor's memory a hop at a time. Both results are scored as MIDI files."""
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        take, other = Path(scratch, "take.mid"), Path(scratch, "other.mid")
        for recording in recordings:
            _hear(memory := SoundMemory(), *recording.audio(Conditions()))
            take.write_bytes(tasks.refine(memory.sound(Span(0)), 0, take, LiveOptions(), lambda _share: None))
            transcribe(recording.audio_path).save(other, overwrite=True)
            truth = recording.truth(Conditions()).sustained()
            scores.append([file_score(truth, read_midi(path).sustained()).onset_f1 for path in (take, other)])
    refined, transcribed = np.transpose(scores)
    figures = {"refined": refined.mean(), "rtamt transcribe": transcribed.mean()}
    return [(f"{len(scores)} clips", figures | {"largest difference": np.abs(refined - transcribed).max()})]


def _long_take(controller: Controller, audio: np.ndarray, length_s: float) -> str:
    """Made before the run, without the wait: its sound goes straight to the memory."""
    engine = controller.worker.engine
    controller.handle({"do": "record"})
    while engine.time_s < length_s:
        _hear(controller.memory, audio, RATE, engine.time_s)
        engine.skip(len(audio))
    return controller.handle({"do": "stop"})["take"]


def hops(model: str, take_s: float) -> Rows:
    """For each hop, the time from its last sample's arrival until its notes are out: before the job, and during it."""
    audio = read_mono(DEMO_CLIP, RATE)
    with tempfile.TemporaryDirectory() as scratch:
        soundfile.write(clip := Path(scratch, "clip.wav"), np.resize(audio, _LONGEST_S * RATE), RATE)
        source = FileSource(clip)
        worker = Worker(source, StreamingTranscriber(RATE, model), MidiRouter(), None)
        controller = Controller(worker, model, folder=Path(scratch, "takes"))
        take, jobs = _long_take(controller, audio, take_s), controller.editor.jobs
        monitor = Monitor(listen(0), controller)
        monitor.start()
        page = subprocess.Popen([sys.executable, "-m", "bench.rigs.monitor_client", monitor.url])
        wait_until(monitor.visited.is_set, "the page")
        spent_s, dropouts = defaultdict[str, list[float]](list), {}
        after_hop, began_s = worker.after_hop, worker.engine.time_s

        def stamp() -> None:
            written, arrived = source.ring.last_write
            phase = "refining" if jobs.shown else "before"
            spent_s[phase].append(time.monotonic() - arrived + written / RATE - (worker.engine.time_s - began_s))
            dropouts[phase] = worker.dropouts
            worker.stopping = bool(jobs.shown) and not jobs.under_way
            after_hop()

        worker.after_hop = stamp
        session.favour_the_worker()
        threading.Timer(_BEFORE_S, controller.handle, [{"do": "refine", "name": take}]).start()
        source.start()
        session.run(worker)
        error, share = jobs.shown[0].error, jobs.shown[0].share or 0
        for close in (source.close, monitor.close, controller.editor.apart.close, page.wait):
            close()
    if error:
        raise RtamtError(error)
    dropouts["refining"] -= dropouts["before"]
    rows: Rows = []
    for phase, each in spent_s.items():
        p50, p99, worst = np.percentile(each, [50, 99, 100])
        figures = {
            "p50 µs": 1e6 * p50,
            "p99 µs": 1e6 * p99,
            "max µs": 1e6 * worst,
            "p99 of real time %": 100 * p99 / HOP_S,
        }
        rows.append((phase, figures | {"dropouts": dropouts[phase], "lasted s": len(each) * HOP_S}))
    rows[-1][1]["refined s"] = share * take_s
    return rows
