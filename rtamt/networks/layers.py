"""What the networks have in common. All 88 keys share their weights.

A key sees the CQT at its own partials and at those of notes that could imitate it. Message passing then lets it see
that its sound belongs to a neighbour. The layers here belong to the Flax module that calls them, and work on any
number of frames at once: arrays are (frames, clips, keys, n).
``keys`` (clips, n) are always in rising order: all 88, or the few that a training step learns from.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from rtamt.backend import zeros
from rtamt.frontend.features import BASE_PER_BIN, FINE_PER_BIN, Features
from rtamt.networks.outputs import NEVER, ONSET_WINDOW_S, SECOND_CHANCE_S, FrameOutputs
from rtamt.notes import KEYS

MESSAGE_SIZE = 4
# In semitones from the key.
PARTIAL_OFFSETS = (-24, -19, -12, -7, -1, 0, 1, 7, 12, 19, 24, 28, 31, 34, 36, 38, 40, 16, 22, 41, 43, 46)
NEIGHBOUR_OFFSETS = (-36, -31, -28, -24, -19, -12, -7, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 7, 12, 19, 24, 28)
_BAND_SEMITONES = 7
_FIRST_DEVIATIONS = {"head": 0.02, "pedal_head": 0, "refinement": 0, "residual": 0}  # so these start with little effect
_LOUDEST_DB = 0.0  # floats may come at any scale, but training has no level past this

Params = dict[str, Any]
Gather = Callable[[jax.Array], jax.Array]
"""From (frames, clips, places, n) to the places at some offsets from each key: (frames, clips, keys, offsets * n)."""


class Memory(NamedTuple):
    cell: jax.Array
    output: jax.Array

    @classmethod
    def blank(cls, *shape: int) -> "Memory":
        return cls(zeros(*shape), zeros(*shape))


class Hidden(NamedTuple):
    """What training and a backward pass use, beside the outputs."""

    aux_logits: list[jax.Array]  # (..., keys, onset and frame), from before each round of messages
    context: jax.Array | None = None  # (..., context_units)
    keys: jax.Array | None = None  # (..., keys, 2 * width)


class _Gates(nn.Module):
    @nn.compact
    def __call__(self, inputs: int, units: int) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", nn.initializers.zeros, (inputs + units, 3 * units))
        return kernel, self.param("bias", nn.initializers.zeros, (3 * units,))


class Cifg(nn.Module):
    """An LSTM with coupled input and forget gates. Only its own output's product is inside the scan.

    The coupling keeps the cell within ±1, so hours of input cannot drive it anywhere that seconds do not.
    """

    reverse: bool = False

    @nn.compact
    def __call__(self, memory: Memory, inputs: jax.Array) -> tuple[Memory, jax.Array]:
        size = inputs.shape[-1]
        kernel, bias = _Gates(name="gates")(size, memory.cell.shape[-1])

        def update(cell: jax.Array, gates: jax.Array) -> tuple[Memory, jax.Array]:
            forget, show, candidate = jnp.split(jnp.tanh(gates), 3, axis=-1)
            cell = candidate + (0.5 + 0.5 * forget) * (cell - candidate)
            output = (0.5 + 0.5 * show) * cell
            return Memory(cell, output), output

        if len(inputs) == 1:  # a live hop: one product, and no copy of the kernel's halves
            memory, output = update(memory.cell, jnp.concatenate([inputs[0], memory.output], axis=-1) @ kernel + bias)
            return memory, output[None]
        drives, recurrent = inputs @ kernel[:size] + bias, kernel[size:]
        return jax.lax.scan(
            lambda last, drive: update(last.cell, drive + last.output @ recurrent), memory, drives, reverse=self.reverse
        )


def all_keys(clips: int) -> Any:
    return np.broadcast_to(np.arange(KEYS), (clips, KEYS))


def _moved(pattern: str, keys: jax.Array, state: Any) -> Any:
    def move(array: jax.Array) -> jax.Array:
        return jnp.einsum(pattern, jax.nn.one_hot(keys, KEYS), array, precision="highest") if array.ndim == 3 else array

    return state if keys.shape[-1] == KEYS else jax.tree.map(move, state)


of_keys = functools.partial(_moved, "csk,ckn->csn")
"""From a state of all the keys to that of some."""
on_all_keys = functools.partial(_moved, "csk,csn->ckn")
"""The other way. A key that was left out starts afresh."""


def blank_frame(semitones: int) -> Features:
    return Features(zeros(1, 1, semitones, 3 * BASE_PER_BIN), zeros(1, 1, semitones, 3 * FINE_PER_BIN), zeros(1, 1))


def first_params(module: nn.Module, seed: int | None, *inputs: Any) -> Params:
    """LeCun's initialisation, but for ``_FIRST_DEVIATIONS``. NumPy draws it, since JAX would compile for seconds.

    With no seed, only the shapes.
    """
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs))["params"]
    rng = np.random.default_rng(seed)

    def draw(path: tuple[Any, ...], array: jax.ShapeDtypeStruct) -> np.ndarray:
        deviation = _FIRST_DEVIATIONS.get(path[-2].key.rstrip("_0123456789"), array.shape[0] ** -0.5)
        return rng.normal(0, deviation if path[-1].key == "kernel" else 0, array.shape).astype(np.float32)

    return shapes if seed is None else jax.tree.map_with_path(draw, shapes)


def at_once() -> bool:
    """A GPU is bound by kernel launches, so it wants every frame in each. A CPU wants one frame in its cache."""
    return jax.default_backend() != "cpu"


def apply(
    module: nn.Module, params: Params, state: Any, frames: Any, *fixed: Any, feedback: bool, reverse: bool = False
) -> tuple[Any, Any]:
    """Run a module, ``(state, frames, *fixed) -> (state, output)``. With ``feedback`` it gets the frames one by one."""
    if len(jax.tree.leaves(frames)[0]) == 1 or (at_once() and not feedback):
        return module.apply({"params": params}, state, frames, *fixed)

    @functools.partial(jax.checkpoint, prevent_cse=False)  # recomputing a frame in cache beats storing it
    def step(state: Any, frame: Any) -> Any:
        state, output = module.apply({"params": params}, state, jax.tree.map(lambda one: one[None], frame), *fixed)
        return state, jax.tree.map(lambda one: one[0], output)

    return jax.lax.scan(step, state, frames, reverse=reverse)


def _slices(offsets: tuple[int, ...], rows: jax.Array) -> jax.Array:
    below, above = -min(offsets), max(0, KEYS + max(offsets) - rows.shape[2])
    padded = jnp.pad(rows, ((0, 0), (0, 0), (below, above), (0, 0)))
    return jnp.concatenate([padded[:, :, below + offset :][:, :, :KEYS] for offset in offsets], axis=-1)


def gatherer(keys: jax.Array, offsets: tuple[int, ...], places: Any) -> Gather:
    """``places`` (clips or 1, n) are the semitones from A0 that the rows stand for. Any other counts as zeros."""
    if keys.shape[-1] == KEYS:
        return functools.partial(_slices, offsets)
    count, wanted = places.shape[1], (keys[..., None] + np.array(offsets)).reshape(len(keys), -1, 1)
    rows = jnp.where(wanted == places[:, None, :], np.arange(count), count).min(axis=-1, initial=count)
    rows += (count + 1) * np.arange(len(keys))[:, None]

    def gather(values: jax.Array) -> jax.Array:
        padded = jnp.pad(values, ((0, 0), (0, 0), (0, 1), (0, 0))).reshape(len(values), -1)
        each = rows[..., None] * values.shape[-1] + np.arange(values.shape[-1])  # a CPU is slower at whole rows
        return padded.at[:, each.ravel()].get(mode="promise_in_bounds").reshape(len(values), *keys.shape, -1)

    return gather


class Wiring(NamedTuple):
    keys: jax.Array
    partials: Gather
    neighbours: Gather

    @classmethod
    def of(cls, settings: Any, keys: jax.Array, semitones: int) -> "Wiring":
        partials = gatherer(keys, settings.partial_offsets, np.arange(semitones)[None])
        return cls(keys, partials, gatherer(keys, settings.neighbour_offsets, keys))


def relu_layer(name: str, width: int, *inputs: jax.Array) -> jax.Array:
    return nn.relu(nn.Dense(width, name=name)(jnp.concatenate(inputs, axis=-1)))


def pool_bands(frames: Features) -> tuple[jax.Array, jax.Array]:
    """The whole spectrum in broad bands (frames, clips, n), and the level (frames, clips, 1) that ends that row."""
    lead = frames.level_db.shape
    bands = frames.base.reshape(*lead, -1, 3 * _BAND_SEMITONES, BASE_PER_BIN).mean(axis=-2)
    level = (jnp.minimum(frames.level_db[..., None], _LOUDEST_DB) + 45) / 20
    return jnp.concatenate([bands.reshape(*lead, -1), level], axis=-1), level


def _register(places: int, waves: int) -> np.ndarray:
    """A positional encoding: slow cosines along the keyboard, from which a layer makes a smooth bias."""
    return np.cos(np.outer(np.arange(places) / (places - 1), np.pi * np.arange(1, waves + 1)), dtype=np.float32)


def semitone_layer(frames: Features, width: int) -> jax.Array:
    """Each semitone's base features, plus a residual from its fine ones and the nearest bins. A ``width`` may be 0."""
    if not width:
        return frames.base
    padded = jnp.pad(frames.base, ((0, 0), (0, 0), (1, 1), (0, 0)))
    nearest = padded[..., :-2, BASE_PER_BIN:], padded[..., 2:, :-BASE_PER_BIN]
    hidden = nn.Dense(width, name="semitone")(jnp.concatenate([frames.base, frames.fine, *nearest], axis=-1))
    hidden += 0.3 * nn.Dense(width, use_bias=False, name="semitone_register")(_register(hidden.shape[2], 8))
    correction = nn.Dense(padded.shape[-1], name="refinement")
    return frames.base + correction(nn.relu(hidden))


def harmonic_layer(semitones: jax.Array, wiring: Wiring, shared: jax.Array) -> jax.Array:
    """Harmonic stacking: each key's view of the spectrum, given what all keys share (frames, clips, width)."""
    width, keys = shared.shape[-1], wiring.keys
    partials = nn.Dense(width, use_bias=False, name="partials")(wiring.partials(semitones))
    by_key = nn.Dense(width, use_bias=False, name="register")(_register(KEYS, 16))
    return nn.relu(partials + (by_key if keys.shape[-1] == KEYS else by_key[keys]) + shared[:, :, None])


def pass_messages(hidden: jax.Array, wiring: Wiring, name: str = "lone_head") -> tuple[jax.Array, jax.Array]:
    """Each key's auxiliary onset and frame logits, and the messages that it gets from its neighbours.

    A message is gated by its key's own probabilities, so a silent key sends zeros.
    Training can therefore leave most silent keys out.
    """
    head = nn.Dense(MESSAGE_SIZE, name=name)(hidden)
    aux = head[..., :2] - 3
    gate = jax.lax.stop_gradient(nn.sigmoid(aux))
    return aux, wiring.neighbours(3 * jnp.concatenate([gate, gate * jnp.tanh(head[..., 2:])], axis=-1))


def output_head(key_features: jax.Array, frames: Features, *, second_chance: bool) -> FrameOutputs:
    """The shifts and scales put each output near its usual value when the layer gives zeros."""
    out = nn.Dense(7 if second_chance else 5, name="head")(key_features)
    never = jnp.full(out.shape[:-1], NEVER)
    middle_s, reach_s = (SECOND_CHANCE_S + ONSET_WINDOW_S) / 2, (SECOND_CHANCE_S - ONSET_WINDOW_S) / 2
    return FrameOutputs(
        onset_logit=out[..., 0] - 3,
        frame_logit=out[..., 1] - 2,
        age_s=(1 + out[..., 2]) * ONSET_WINDOW_S / 2,
        velocity=64 + 20 * out[..., 3],
        loudness_db=frames.level_db[..., None] + 8 * out[..., 4],
        second_chance_logit=2 * out[..., 5] - 5 if second_chance else never,
        second_chance_age_s=middle_s + reach_s * out[..., 6] if second_chance else never,
        pedal_logit=never,
    )
