"""What each way into rtamt, and out of it, costs a program. Processor time counts every thread, and no waiting."""

import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mido
import numpy as np
import soundfile

from bench.report import Figures, Report, Rows
from bench.timing.files import measure
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.live.events import JsonLines, OscSender
from rtamt.live.latency import clip
from rtamt.live.latency.paced import HOP_S, RATE
from rtamt.offline.transcription import transcribe

_BLOCKS = (32, 128, 480, 512, 4800, 48000)
_COST = "processor ms"
_FILE_CLIPS = 7  # a minute


def _cheapest(ways: dict[str, Callable[[], Callable[[], int]]], length_s: float, rounds: int) -> Rows:
    """Each way is set up, and returns the work to time, which counts its notes. They take turns."""
    rows: dict[str, Figures] = {}
    for _ in range(rounds):
        for label, prepare in ways.items():
            work = prepare()
            started, wall_started = time.process_time(), time.perf_counter()
            notes = work()
            cost_ms, wall_s = 1000 * (time.process_time() - started) / length_s, time.perf_counter() - wall_started
            if label not in rows or cost_ms < rows[label][_COST]:
                rows[label] = {_COST: cost_ms, "times real time": length_s / wall_s, "notes": notes}
    return list(rows.items())


def _as_a_sound_card_gives(audio: np.ndarray) -> np.ndarray:
    return (2**15 * np.c_[audio, 0 * audio]).round().astype(np.int16)


def streams(model: str, audio: np.ndarray, rounds: int) -> Rows:
    def prepare(samples: np.ndarray, size: int) -> Callable[[], int]:
        engine, blocks = StreamingTranscriber(RATE, model), np.split(samples, range(size, len(samples), size))
        return lambda: sum(message.type == "note_on" for block in blocks for message in engine.process(block))

    ways = {f"{size:,} samples": partial(prepare, audio, size) for size in _BLOCKS}
    ways |= {f"{size:,}, stereo int16": partial(prepare, _as_a_sound_card_gives(audio), size) for size in (32, 512)}
    return _cheapest({**ways}, len(audio) / RATE, rounds)


def recordings(audio: np.ndarray, backend: str, rounds: int) -> Rows:
    """The command's figure holds its launch. The others are compiled already."""
    samples, length_s = _as_a_sound_card_gives(audio), len(audio) / RATE
    with tempfile.TemporaryDirectory() as scratch:
        soundfile.write(path := Path(scratch, "take.wav"), samples, RATE)
        transcribe(path)
        with path.open("rb") as file:
            ways = {
                "a file's name": lambda: lambda: len(transcribe(path).notes),
                "an open file": lambda: lambda: len(transcribe(file).notes),
                "an array": lambda: lambda: len(transcribe(samples, sample_rate=RATE).notes),
            }
            rows = _cheapest({**ways}, length_s, rounds)
        command = [sys.executable, "-m", "rtamt", "transcribe", "--overwrite", "--backend", backend, str(path)]
        best = min((measure("rtamt", command, length_s) for _ in range(rounds)), key=lambda run: run["processor s"])
    figures = {_COST: 1000 * best["processor s"] / length_s, "times real time": best["times real time"]}
    return [*rows, ("the command", figures)]


def _delivery(send: Callable[[mido.Message], object], receive: Callable[[], object], count: int) -> Figures:
    message, spent_s, processor_s = mido.Message("note_on", note=60, time=1.5), [], 0.0
    for _ in range(count):
        time.sleep(HOP_S)
        started, processor_started = time.perf_counter(), time.process_time()
        send(message)
        receive()
        spent_s.append(time.perf_counter() - started)
        processor_s += time.process_time() - processor_started
    p50, p99 = 1e6 * np.percentile(spent_s, [50, 99])
    return {"events": count, "processor µs": 1e6 * processor_s / count, "p50 µs": p50, "p99 µs": p99}


def events(count: int) -> Rows:
    """Paced, from the router until a reader has the bytes: through a pipe, and through UDP on loopback."""
    reader, writer = os.pipe()
    lines = JsonLines(writer, lambda: None)
    rows = [("JSON lines", _delivery(lines.send, lambda: os.read(reader, 200), count))]
    lines.close()
    os.close(reader)
    os.close(writer)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        return [*rows, ("OSC", _delivery(OscSender(*receiver.getsockname()).send, lambda: receiver.recv(200), count))]


def interfaces(report: Report, model: str, backend: str, rounds: int) -> None:
    report.add(f"process, with the {model}: each second of audio", streams(model, clip.played(RATE)[0], rounds))
    report.add(
        "transcribe, on a minute: each second of audio", recordings(clip.played(RATE, _FILE_CLIPS)[0], backend, rounds)
    )
    report.add("each event", events(200))
