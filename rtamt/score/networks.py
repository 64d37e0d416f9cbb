"""Three small networks: for the metre and the beats, for hands and voices, and for the key signature.

They are written once for two libraries. Training passes JAX, and a score uses NumPy, so that nothing is compiled.
"""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

WEIGHTS = Path(__file__).parent / "reader.npz"
METRES = ((2, False), (3, False), (4, False), (2, True), (3, True), (4, True))  # beats, and whether each splits in 3
BEATS_S = np.geomspace(0.2, 3.2, 21)  # the lengths of a beat that the network chooses among
TICKS = 24  # in a beat
STEPS = np.array([each for each in range(6 * TICKS + 1) if each <= TICKS or each % 4 == 0 or each % 6 == 0])
_EVENT_WIDTH, _EVENT_STATE = 80, 56
_NOTE_WIDTH, _NOTE_STATE = 56, 40
_KEY_WIDTH = 24
_WINDOW, _MARGIN = 400, 40  # in steps


class Places(NamedTuple):
    """Logits for each event, in a given metre and tempo."""

    tick: Any  # in its beat
    beat: Any  # in its bar
    step: Any  # the ticks since the event before, among STEPS


class Parts(NamedTuple):
    """Logits for each note."""

    left: Any
    held: Any  # it is written to last through a later note of its hand
    rest: Any  # it is written to end before its hand's next note


def _loop(step: Callable[[Any, Any], tuple[Any, Any]], state: Any, inputs: Any) -> tuple[Any, np.ndarray]:
    """``jax.lax.scan``, in NumPy."""
    outputs = np.empty((len(inputs), *state.shape), state.dtype)
    for index, row in enumerate(inputs):
        state, outputs[index] = step(state, row)
    return state, outputs


class Networks:
    """Inputs are (steps, clips, features), and ``mask`` is 0 in the padding after a clip's end."""

    def __init__(self, weights: dict[str, Any], xp: Any = np, scan: Any = _loop) -> None:
        self.weights, self._xp, self._scan = weights, xp, scan

    def weight(self, name: str, _shape: tuple[int, ...], _scale: float) -> Any:
        """The trainer makes the first weights by overriding this."""
        return self.weights[name]

    def _dense(self, name: str, x: Any, width: int, scale: float = 1.0) -> Any:
        kernel = self.weight(f"{name}/kernel", (x.shape[-1], width), scale)
        flat = x.reshape(-1, x.shape[-1]) @ kernel + self.weight(f"{name}/bias", (width,), 0)
        return flat.reshape(*x.shape[:-1], width)

    def _convolution(self, name: str, x: Any, mask: Any, dilation: int) -> Any:
        """A residual block of three taps."""
        xp, width = self._xp, x.shape[-1]
        padded = xp.pad(x * mask, ((dilation, dilation), (0, 0), (0, 0)))
        taps = xp.concatenate([padded[: -2 * dilation], x, padded[2 * dilation :]], axis=-1)
        return x + self._dense(f"{name}/mix", xp.maximum(self._dense(f"{name}/taps", taps, width, 1.2), 0), width, 0.3)

    def _recurrence(self, name: str, x: Any, mask: Any, size: int) -> Any:
        """A residual block around a GRU with no reset gate, in each direction."""
        xp = self._xp
        gates = self._dense(f"{name}/gates", x, 4 * size, 0.7) * mask
        forwards, backwards = (
            self.weight(f"{name}/{each}", (size, 2 * size), 0.7) for each in ("forwards", "backwards")
        )

        def run(kernel: Any, inputs: Any) -> Any:
            def step(state: Any, row: Any) -> tuple[Any, Any]:
                both = xp.tanh(row + state @ kernel)
                state = state + (0.5 + 0.5 * both[:, :size]) * (both[:, size:] - state)
                return state, state

            return self._scan(step, xp.zeros((x.shape[1], size), x.dtype), inputs)[1]

        states = run(forwards, gates[..., : 2 * size]), run(backwards, gates[::-1, :, 2 * size :])[::-1]
        return x + self._dense(f"{name}/mix", xp.concatenate(states, axis=-1), x.shape[-1], 0.7)

    def _mean(self, x: Any, mask: Any) -> Any:
        return (x * mask).sum(axis=0) / mask.sum(axis=0)

    def listen(self, features: Any, mask: Any) -> tuple[Any, Any, Any]:
        """Each event's hidden features, its logits of being a beat and a barline, and of (METRES, BEATS_S)."""
        x = self._dense("events/input", features, _EVENT_WIDTH)
        x = self._convolution("events/0", x, mask, 1)
        x = self._recurrence("events/1", x, mask, _EVENT_STATE)
        x = self._convolution("events/2", x, mask, 2)
        x = x + self._dense("events/whole", self._mean(self._xp.maximum(x, 0), mask), _EVENT_WIDTH, 0.3)
        x = self._recurrence("events/3", x, mask, _EVENT_STATE)
        hidden = self._xp.maximum(self._dense("events/summary", x, _EVENT_WIDTH), 0)
        hidden = 0.5 * (hidden + self._mean(hidden, mask))
        metre = self._dense("events/metre_head", hidden, len(METRES), 0.2)[..., None]
        beat = self._dense("events/tempo_head", hidden, len(BEATS_S), 0.2)[..., None, :]
        joint = self._dense("events/joint_head", hidden, len(METRES) * len(BEATS_S), 0.05)
        joint = joint.reshape(*x.shape[:2], len(METRES), -1) + metre + beat
        return x, self._dense("events/beat_head", x, 2, 0.2), joint

    def place(self, metre: Any, hidden: Any, beat_features: Any, mask: Any) -> Places:
        """``metre`` is (clips, METRES), one-hot."""
        xp, kinds = self._xp, np.array([[beats == 2, beats == 3, compound] for beats, compound in METRES], "f4")
        given = self._dense("events/given", xp.concatenate([metre, metre @ kinds], axis=-1), _EVENT_WIDTH, 1.5)
        x = hidden + given + self._dense("events/gaps", beat_features, _EVENT_WIDTH, 3.0)
        x = self._convolution("events/4", x, mask, 1)
        x = self._recurrence("events/5", x, mask, _EVENT_STATE)
        x = x + xp.maximum(self._dense("events/6", x + given, _EVENT_WIDTH), 0)
        logits = self._dense("events/place_head", x, TICKS + 4 + len(STEPS), 0.2)
        return Places(*xp.split(logits, [TICKS, TICKS + 4], axis=-1))

    def parts(self, features: Any, mask: Any) -> Parts:
        x = self._dense("notes/input", features, _NOTE_WIDTH, 2.0)
        x = self._convolution("notes/0", x, mask, 1)
        x = self._recurrence("notes/1", x, mask, _NOTE_STATE)
        x = self._convolution("notes/2", x, mask, 2)
        x = self._recurrence("notes/3", x, mask, _NOTE_STATE)
        x = self._convolution("notes/4", x, mask, 1)
        logits = self._dense("notes/head", x, len(Parts._fields), 0.2)
        return Parts(*(logits[..., index] for index in range(len(Parts._fields))))

    def signature(self, features: Any) -> Any:
        """From (..., 12, features), the logit of each pitch class as the tonic of the signature's major key."""
        hidden = self._xp.maximum(self._dense("key/input", features, _KEY_WIDTH), 0)
        return (self._dense("key/head", hidden, 1, 0.3) + self._dense("key/linear_head", features, 1, 0.1))[..., 0]


@functools.cache
def shipped() -> Networks:
    with np.load(WEIGHTS, allow_pickle=False) as archive:
        return Networks({name: array.astype("f4") for name, array in archive.items()})


def in_windows(run: Callable[..., Iterable[np.ndarray]], *inputs: np.ndarray) -> list[np.ndarray]:
    """A network's outputs for inputs of (steps, features). Long ones go side by side, in windows that overlap."""
    count = len(inputs[0])
    size, hop = min(count, _WINDOW), _WINDOW - 2 * _MARGIN
    firsts = np.r_[0 : count - size : hop, count - size]
    rows = firsts + np.arange(size)[:, None]
    window = ((np.arange(count) - _MARGIN) // hop).clip(0, len(firsts) - 1)
    outputs = run(*(each[rows] for each in inputs), np.ones((*rows.shape, 1), "f4"))
    return [each[np.arange(count) - firsts[window], window] for each in outputs]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
