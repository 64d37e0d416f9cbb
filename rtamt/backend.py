"""Where JAX computes, and how the commands set it up. Importing this does not import JAX."""

import gc
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from rtamt.errors import RtamtError

NAMES = ("auto", "cpu", "gpu")

# JAX would otherwise take most of a GPU's memory, which the DAW beside us may need.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def zeros(*shape: int) -> Any:
    """A blank state. ``jnp.zeros`` would compile a program for each shape, which adds up at launch."""
    return np.zeros(shape, np.float32)


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path:
    """For compiled code: JAX's own, if it has been given one."""
    import jax

    given = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    return Path(given) if given else platformdirs.user_cache_path("rtamt", appauthor=False)


def choose(name: str) -> None:
    """Call before JAX computes anything."""
    import jax

    if name == "cpu":
        jax.config.update("jax_platforms", "cpu")
    elif name == "gpu" and jax.default_backend() != "gpu":
        raise RtamtError("JAX has no GPU: it needs an NVIDIA driver and `pip install '.[cuda]'`; or use --backend cpu")


def _start_on_one_thread(name: str) -> None:
    """A hop is over before a second thread is awake. XLA reads the variable as it starts, and no child may have it."""
    import jax

    given = "PJRT_NPROC" in os.environ
    os.environ.setdefault("PJRT_NPROC", "1")
    choose(name)
    jax.devices()
    if not given:
        del os.environ["PJRT_NPROC"]


def prepare(name: str, *, live: bool = False) -> None:
    """``choose``, for a process that is rtamt's own and so may change JAX's settings."""
    gc.disable()  # JAX's modules live until the exit, so collecting among them only slows the start and the end
    import flax.linen  # noqa: F401
    import jax

    gc.freeze()
    gc.enable()

    jax.config.update("jax_cpu_enable_async_dispatch", False)  # each result is needed at once
    jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")  # it then just compiles
    (_start_on_one_thread if live else choose)(name)
