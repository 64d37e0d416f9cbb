"""From strike to MIDI message, through a real JACK server and the virtual port, on one clock."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench.accuracy.delays import REGISTERS, delays_ms
from bench.report import Figures, Report, panels
from bench.rigs import stand_in
from bench.rigs.jack_server import Rig, jack_rig
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.live.latency.paced import RATE, paced_worker, timed_run
from rtamt.midi.reader import from_messages
from rtamt.notes import KEYS, LOWEST_PITCH, note_array
from train.data.fluidsynth import synthesise

_GAP_S = 0.2113
_PARTS = ("model ms", "buffers ms", "compute ms")


def prove(rig: Rig, clicks: int) -> Figures:
    """Time the stand-in. What the rig measures beyond its known delay is the buffers'."""
    starts = ((0.5 + 0.1013 * np.arange(clicks)) * rig.sample_rate).astype(int)
    audio = np.zeros(starts[-1] + rig.sample_rate // 2, np.float32)
    audio[starts] = 1
    with rig.running([sys.executable, "-m", "bench.rigs.stand_in"]):
        rig.play(audio)
        rig.wait_played(len(audio) / rig.sample_rate)
    heard = [(at_s, stand_in.own_delay_s(message)) for at_s, message in rig.messages() if message.type == "note_on"]
    if not heard:
        raise RtamtError("no click came back through JACK")
    at_s, known_s = np.transpose(heard)
    measured_s = at_s - starts[np.searchsorted(starts, at_s * rig.sample_rate) - 1] / rig.sample_rate
    return {
        "clicks": clicks,
        "heard": len(heard),
        "known ms": 1000 * np.median(known_s),
        "measured ms": 1000 * np.median(measured_s),
        "buffers ms": 1000 * np.mean(measured_s - known_s),
        "least ms": 1000 * np.min(measured_s - known_s),
        "most ms": 1000 * np.max(measured_s - known_s),
    }


def _median(delays: tuple[np.ndarray, np.ndarray], pitches: range) -> float:
    return float(np.median(delays[1][np.isin(delays[0], pitches)]))


def loopback(report: Report, model: str, backend: str, periods: Sequence[int], soundfont: Path) -> None:
    """Every key twice, one at a time, in leaps. The model and the compute are timed first, paced, with no server."""
    strikes = ((round(0.5 + _GAP_S * n, 3), LOWEST_PITCH + 37 * n % KEYS) for n in range(2 * KEYS))
    truth = note_array((at_s, at_s + 0.15, pitch, 85) for at_s, pitch in strikes)
    audio = synthesise(soundfont, truth, RATE)
    audio *= 0.3 / np.abs(audio).max()
    own = timed_run(paced_worker(audio, StreamingTranscriber(RATE, model))).note_times(truth)
    proofs, rows = [], []
    for period in periods:
        with jack_rig(RATE, period) as rig:
            proofs.append((f"period {period}", proof := prove(rig, 60)))
            with rig.live(["--model", model, "--backend", backend], stdout=subprocess.DEVNULL):
                rig.play(audio)
                rig.wait_played(len(audio) / RATE)
            whole = delays_ms(truth, from_messages(rig.messages()).notes)
        for name, pitches in REGISTERS.items():
            model_ms, compute_ms = (_median((own.pitch, 1000 * each), pitches) for each in (own.model_s, own.compute_s))
            parts = model_ms, proof["buffers ms"], compute_ms
            figures = {"notes": int(np.isin(whole[0], pitches).sum()), "median ms": _median(whole, pitches)}
            rows.append((f"period {period}, {name}", figures | dict(zip(_PARTS, parts, strict=True))))
    report.add("a stand-in of known delay", proofs)
    report.add(f"{model}: strike to port (each part is measured apart; a real interface adds its own delay)", rows)

    def draw(figure: Figure) -> None:
        (axes,) = panels(figure, 1, height=1 + 0.3 * len(rows))
        figure.set_figwidth(8)
        left = np.zeros(len(rows))
        for part in _PARTS:
            widths = np.array([row[part] for _, row in rows])
            axes.barh([label for label, _ in rows], widths, left=left, label=part)
            left += widths
        axes.set(xlabel="median delay, ms")
        axes.invert_yaxis()
        figure.legend(loc="outside upper center", ncols=len(_PARTS))

    report.draw = draw
