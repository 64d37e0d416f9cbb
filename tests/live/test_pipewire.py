"""``rtamt live`` with no device option, on a real PipeWire server."""

import json
import subprocess
import sys
from difflib import SequenceMatcher

from bench.rigs.pipewire import pipewire
from rtamt.assets import DEMO_CLIP
from rtamt.live.latency.clip import demo_notes


def test_piano_comes_through_and_the_graph_keeps_its_rate_and_a_sane_quantum():
    """The graph may change to 44.1 or 48 kHz if a client asks for it."""
    command = [sys.executable, "-m", "rtamt", "live", "--jsonl", "--no-port"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with pipewire(96000) as server, subprocess.Popen(command, env=server.environment, **pipes) as process:
        try:
            first_line = process.stderr.readline()
            server.play(DEMO_CLIP)
            quantum, rate = server.quantum_and_rate()
        finally:
            process.terminate()
        events = [json.loads(line) for line in process.communicate(timeout=30)[0].splitlines()]
    assert first_line.startswith("Listening to pipewire (ALSA) at 96000 Hz in blocks of 512, with ")
    assert (quantum >= 128, rate) == (True, 96000)
    played, heard = demo_notes()["pitch"].tolist(), [event["note"] for event in events if event["type"] == "note_on"]
    assert SequenceMatcher(None, played[:-5] + sorted(played[-5:]), heard[:-5] + sorted(heard[-5:])).ratio() > 0.8
