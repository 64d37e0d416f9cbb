"""A long live run through JACK, and then a while with a busy process beside it."""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench.accuracy.delays import delays_ms
from bench.report import Figures, Report, panels
from bench.rigs.jack_server import jack_rig
from rtamt.assets import DEMO_CLIP
from rtamt.errors import RtamtError
from rtamt.live.latency.clip import demo_notes
from rtamt.live.latency.paced import RATE
from rtamt.midi.messages import value_of, voice_of
from rtamt.midi.reader import from_messages
from train.data.sounds import read_mono

_SPANS = 40


def _resident_mb(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def _repeated(notes: np.ndarray, clip_s: float, length_s: float) -> np.ndarray:
    shifts_s = np.repeat(np.arange(0, length_s, clip_s), len(notes))
    repeats = np.resize(notes, len(shifts_s))
    repeats["onset_s"] += shifts_s
    repeats["offset_s"] += shifts_s
    return repeats


def soak(report: Report, model: str, backend: str, period: int, calm_s: float, busy_s: float) -> None:
    """The bundled clip goes round and round while a take is recorded. Memory is counted from the first reading."""
    audio = read_mono(DEMO_CLIP, RATE)
    edges_s = np.linspace(0, calm_s + busy_s, _SPANS + 1)
    memory_mb: list[float] = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((scratch / "log").open("w"))
        rig = stack.enter_context(jack_rig(RATE, period))
        options = ["--model", model, "--backend", backend, "--record", str(scratch / "take.mid")]
        with rig.live(options, stdout=subprocess.DEVNULL, stderr=log) as live, ExitStack() as rival:
            rig.play(audio, looped=True)
            for index, end_s in enumerate(edges_s[1:]):
                if index == round(_SPANS * calm_s / edges_s[-1]):
                    rival.callback(
                        rival.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
                    )
                rig.wait_played(end_s)
                if live.poll() is not None:
                    raise RtamtError(f"rtamt live stopped within {end_s:.0f} s: {Path(log.name).read_text()[-200:]}")
                memory_mb.append(_resident_mb(live.pid))
        timed, notices = rig.messages(), Path(log.name).read_text()

    truth, heard = _repeated(demo_notes(), len(audio) / RATE, edges_s[-1]), from_messages(timed).notes

    def span(start_s: float, end_s: float) -> Figures:
        played = truth[(truth["onset_s"] >= start_s) & (truth["onset_s"] < end_s)]
        delays = delays_ms(played, heard)[1]
        p50, p99 = np.percentile(delays, [50, 99]) if len(delays) else (np.nan, np.nan)
        return {"notes": len(played), "heard": len(delays), "delay p50 ms": p50, "delay p99 ms": p99}

    quarter_s = calm_s / 4
    parts = {
        "calm, first quarter": span(0, quarter_s),
        "calm, last quarter": span(calm_s - quarter_s, calm_s),
        "busy": span(calm_s, edges_s[-1]),
    }
    report.add("delay", list(parts.items()))
    last_forces = {voice_of(message): value_of(message) for _, message in timed}
    outcome = {
        "dropouts in our ring": len(re.findall("dropout: could not keep up", notices)),
        "dropouts in the audio system": len(re.findall("dropout: the audio system", notices)),
        "stuck notes": sum(map(bool, last_forces.values())),
        "longest note s": float((heard["offset_s"] - heard["onset_s"]).max(initial=0)),
        "memory MB": memory_mb[0],
        "growth, in MB": max(memory_mb) - memory_mb[0],
        "drift ms": parts["calm, last quarter"]["delay p50 ms"] - parts["calm, first quarter"]["delay p50 ms"],
    }
    report.add("the whole run", [(model, outcome)])
    course = [span(*edges_s[index : index + 2]) | {"memory MB": mb} for index, mb in enumerate(memory_mb)]
    report.tables["its course"] = [(f"{end_s:.1f} s", row) for end_s, row in zip(edges_s[1:], course, strict=True)]

    def draw(figure: Figure) -> None:
        for axes, column in zip(panels(figure, 3), ("delay p50 ms", "delay p99 ms", "memory MB"), strict=True):
            axes.plot(edges_s[1:] / 60, [row[column] for row in course], ".-")
            axes.axvspan(calm_s / 60, edges_s[-1] / 60, color="0.9")
            axes.set(xlabel="minutes (shaded: busy)", title=column)

    report.draw = draw
