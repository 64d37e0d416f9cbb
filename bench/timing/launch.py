"""The time from launching ``rtamt live`` until it listens."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

import numpy as np

from bench.report import Figures
from rtamt.assets import DEMO_CLIP
from rtamt.errors import RtamtError


def _until_first_line_s(arguments: Sequence[str], environment: dict[str, str]) -> float:
    started = time.monotonic()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, env=environment) as process:
        line = process.stdout and process.stdout.readline()
        spent_s = time.monotonic() - started
        process.kill()
    if not line:
        raise RtamtError(f"python {' '.join(arguments)} failed")
    return spent_s


def launch(model: str, backend: str, rounds: int) -> Figures:
    """The first launch has an empty cache of compiled code. The others are medians."""
    live = ["-m", "rtamt", "live", "--input", str(DEMO_CLIP), "--no-port", "--model", model, "--backend", backend]
    commands = live, ["-c", "import jax, flax; print(flush=True)"], ["-m", "rtamt", "--help"]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": cache}
        cold_s = _until_first_line_s(live, environment)
        times_s = [[_until_first_line_s(command, environment) for command in commands] for _ in range(rounds)]
    warm_s, import_s, help_s = np.median(times_s, axis=0)
    return {
        "cold s": cold_s,
        "warm s": warm_s,
        "import jax, flax s": import_s,
        "warm / import": warm_s / import_s,
        "--help s": help_s,
    }
