"""``rtamt latency``: taking the measurements, and saying what they were."""

import json
import os
import platform
import sys
import time
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy.typing as npt

from rtamt.atomic import write_atomically
from rtamt.cli import streams
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError, printable
from rtamt.live import portaudio, routes
from rtamt.live.latency import clip, paced
from rtamt.live.latency.loopback import Loop, Trial, smallest_safe, trial
from rtamt.live.microphone import channels_to_open, find_input
from rtamt.models.weights import LIVE_MODELS, live_model
from rtamt.offline.formats import format_of

_WARNING_S = 3


class Report:
    """Lines as the work goes on, or JSON at its end."""

    def __init__(self, *, as_json: bool, plot: Path | None) -> None:
        self._descriptor = streams.reserve_stdout() if as_json else None
        self._plot = plot

    def say(self, line: str) -> None:
        if self._descriptor is None:
            print(printable(line), flush=True)

    def conclude(self, content: dict[str, Any], verdict: str) -> None:
        self.say(verdict)
        if self._descriptor is not None:
            machine = {"system": platform.platform(), "cores": os.cpu_count(), "backend": jax.default_backend()}
            machine |= {"python": platform.python_version(), **{name: version(name) for name in ("rtamt", "jax")}}
            try:
                with open(self._descriptor, "w") as stdout:
                    print(json.dumps({"machine": machine, **content, "verdict": verdict}, indent=1), file=stdout)
            except OSError as error:
                streams.require_written(error)

    def draw(self, times_s: Mapping[str, npt.ArrayLike], axis: str, deadline_s: float | None = None) -> None:
        if self._plot:
            from rtamt.live.latency.plot import distribution  # matplotlib is slow to import

            write_atomically(self._plot, distribution(times_s, axis, deadline_s, format_of(self._plot)))
            self.say(f"Saved {self._plot}")


def hops(report: Report, model: str | None, response: str, rounds: int) -> None:
    names = [model] if model else LIVE_MODELS
    engines = {name: StreamingTranscriber(paced.RATE, name, response=response) for name in names}
    audio, _ = clip.played(paced.RATE, rounds)
    where, length_s = jax.default_backend().upper(), len(audio) / paced.RATE
    report.say(f"Timing each 10 ms hop on the {where}, at real speed, for {length_s:.0f} s a model.")
    times_s, models = {}, {}
    for name, engine in engines.items():
        worker = paced.paced_worker(audio, engine)
        times_s[name] = paced.timed_run(worker).hops_s
        figures = models[name] = paced.hop_figures(times_s[name]) | {"dropouts": worker.dropouts}
        figures["keeps_up"] = paced.keeps_up(figures)
        line = "median {p50_ms:.2f} ms, p90 {p90_ms:.2f}, p99 {p99_ms:.2f}, longest {max_ms:.1f}; "
        line += "{late_hops} of {hops} hops late, {dropouts} dropouts"
        report.say(f"  {name}: {line.format(**figures)}")
    report.conclude({"response": response, "hop_ms": 1000 * paced.HOP_S, "models": models}, paced.verdict(models))
    report.draw(times_s, "from a hop's last sample to its notes", paced.HOP_S)


def _label(block: int) -> str:
    return f"buffer {block}" if block else "the driver's buffer"


def _loopback_verdict(trials: list[Trial]) -> str:
    safe = smallest_safe(trials)
    if safe is None:
        return f"{'Each buffer' if trials[1:] else 'It'} dropped out: close other programs, or try a larger --buffer."
    delay = "a note takes {total_p50_ms:.1f} ms from the output to its MIDI message".format(**safe.figures())
    if trials[1:]:
        return f"The smallest buffer with no dropout is {safe.block}, where {delay}: use --buffer {safe.block}."
    return f"With no dropout, {delay}."


def loopback(
    report: Report,
    model: str,
    response: str,
    rounds: int,
    input_name: str | None,
    channel: int | None,
    output_name: str | None,
    buffers: list[int],
) -> None:
    """In a sweep, a buffer that fails is named and the others go on."""
    weights, device = live_model(model), find_input(input_name)
    channels_to_open(device, channel)
    output = routes.choose_output(portaudio.devices("output"), output_name, device)
    audio, truth = clip.played(device.sample_rate, rounds)
    length_s = max(1, len(buffers)) * len(audio) / device.sample_rate
    warning = f"In {_WARNING_S} s, {output.name} will play {length_s:.0f} s of piano for {device.name} to hear."
    print(
        printable(f"{warning} Turn off any monitoring of that input, and mind your ears. Ctrl-C stops."),
        file=sys.stderr,
    )
    time.sleep(_WARNING_S)
    trials, failures = [], {}
    for buffer in buffers or [routes.block_frames(device)]:
        engine = StreamingTranscriber(device.sample_rate, weights, response=response)
        try:
            trials.append(trial(Loop(device, channel, buffer, output, audio), truth, engine, channel))
        except RtamtError as error:
            if not trials and buffer >= max(buffers, default=0):
                raise
            failures[buffer] = str(error)
            report.say(f"{_label(buffer)}: {error}")
            continue
        line = ": median {total_p50_ms:.1f} ms, p90 {total_p90_ms:.1f}; {heard} of {played} notes, {dropouts} dropouts"
        parts = "  sound card's round trip {round_trip_ms:.1f} ms, model {model_p50_ms:.1f} (p90 {model_p90_ms:.1f}), "
        parts += "compute {compute_p50_ms:.1f} (p90 {compute_p90_ms:.1f})"
        for each in (_label(buffer) + line, parts):
            report.say(each.format(**trials[-1].figures()))
    safe = smallest_safe(trials)
    content = {"model": model, "response": response, "input": device.name, "output": output.name}
    results = {"trials": [each.figures() for each in trials], "failures": failures}
    report.conclude(
        {**content, "sample_rate": device.sample_rate, **results, "smallest_buffer": (safe and safe.block) or None},
        _loopback_verdict(trials),
    )
    report.draw({_label(each.block): each.totals_s() for each in trials}, "from the output to the MIDI message")
