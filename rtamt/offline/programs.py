"""Jitted functions that are traced only once on a machine.

JAX's cache spares a launch the compiling, but not the tracing, which takes longer than a minute of music does.
So each traced program is kept beside the compiled ones.
"""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax

from rtamt.atomic import write_atomically

_PACKAGE = Path(__file__).parents[1]
_TRACED_FOLDERS = ("frontend", "networks", "offline")


@functools.cache
def _code_digest() -> str:
    sources = sorted(path for folder in _TRACED_FOLDERS for path in (_PACKAGE / folder).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _program(function: Callable[..., Any], settings: Any, inputs: Any, shapes: Any) -> tuple[Callable[..., Any], Any]:
    """A function from the inputs' leaves to the outputs', and the outputs' tree."""
    folder = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    identity = function.__name__, settings, inputs, shapes, _code_digest(), jax.__version__, jax.default_backend()
    path = folder and Path(folder, f"rtamt-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}-traced")
    if path:
        with suppress(Exception):  # it is missing or damaged, and is made again
            content, outputs = pickle.loads(path.read_bytes())
            return jax.jit(jax.export.deserialize(content).call), outputs

    def on_leaves(*leaves: jax.Array) -> list[jax.Array]:
        nonlocal outputs
        results, outputs = jax.tree.flatten(function(settings, *jax.tree.unflatten(inputs, leaves)))
        return results

    content = jax.export.export(jax.jit(on_leaves))(*(jax.ShapeDtypeStruct(*each) for each in shapes)).serialize()
    if path:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, pickle.dumps((content, outputs)))
    return jax.jit(jax.export.deserialize(content).call), outputs


def stored(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like ``jax.jit``, with the first argument static."""
    programs: dict[Any, tuple[Callable[..., Any], Any]] = {}
    lock = threading.Lock()

    @functools.wraps(function)
    def call(settings: Any, *arguments: Any) -> Any:
        leaves, inputs = jax.tree.flatten(arguments)
        key = settings, inputs, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        if key not in programs:
            with lock:
                if key not in programs:
                    program = _program(function, *key)
                    program[0](*leaves)  # so that no other thread compiles it too
                    programs[key] = program
        run, outputs = programs[key]
        return jax.tree.unflatten(outputs, run(*leaves))

    return call
