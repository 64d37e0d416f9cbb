"""Jitted functions that are traced and compiled only once on a machine.

JAX's own cache spares a launch the compiling, but not the tracing, which takes longer than a minute of music does.
"""

import functools
import hashlib
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from rtamt.atomic import write_atomically
from rtamt.backend import cache_folder

_TRACED_FOLDERS = ("frontend", "networks", "offline")


@functools.cache
def _code_and_machine() -> str:
    sources = sorted(path for folder in _TRACED_FOLDERS for path in (Path(__file__).parents[1] / folder).glob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    instructions = np.show_config(mode="dicts")["SIMD Extensions"]
    return repr((code, jax.__version__, jax.devices()[0].device_kind, instructions, os.environ.get("XLA_FLAGS")))


def _program(function: Callable[..., Any], settings: Any, arguments: Any) -> Callable[..., Any]:
    shapes = jax.tree.map(lambda array: (array.shape, array.dtype), arguments)
    options = {name: value for name, value in jax.config.values.items() if "cache" not in name}
    identity = repr((function.__qualname__, settings, shapes, options, _code_and_machine()))
    path = cache_folder() / f"program-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
    with suppress(Exception):  # it is missing or damaged, and is made again
        code, inputs, outputs = pickle.loads(path.read_bytes())
        return deserialize_and_load(code, inputs, outputs, execution_devices=jax.devices()[:1])

    def bound(*arguments: Any) -> Any:
        return function(settings, *arguments)

    # A program that came from JAX's own cache is saved without its code. With a new name, it is never found there.
    bound.__name__ = f"{function.__name__}_{os.urandom(8).hex()}"
    program = jax.jit(bound).lower(*arguments).compile()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, pickle.dumps(serialize(program)))
    return program


def stored(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like ``jax.jit``, for a function in one of ``_TRACED_FOLDERS``.

    Its first argument is static, and with the last one's shape must settle the shapes of the others.
    """
    programs: dict[Any, Callable[..., Any]] = {}
    locks: dict[Any, threading.Lock] = {}

    @functools.wraps(function)
    def call(settings: Any, *arguments: Any) -> Any:
        with locks.setdefault(key := (settings, arguments[-1].shape), threading.Lock()):
            if key not in programs:
                programs[key] = _program(function, settings, arguments)
        return programs[key](*arguments)

    return call
