"""``python -m train.reader MIDI``: training the two networks that read a performance for its score."""

import argparse
import io
import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from tqdm import tqdm

from rtamt.atomic import write_atomically
from rtamt.cli.parsing import Parser, exit_code
from rtamt.notes import Performance
from rtamt.score import features, networks
from rtamt.score.networks import DILATIONS, METRES, PERIODS_S, Pulse
from train.data.clip import log_uniform
from train.loop.trainer import TrainConfig
from train.notes import objective
from train.score.sequenced import HELD_OUT, Section, read_sections

_FRAMES, _NOTES, _CLIPS, _WIDTH = 480, 160, 8, 48
_LENGTH_S = _FRAMES * features.FRAME_S - features.LEAD_S


class Example(NamedTuple):
    pulse_features: np.ndarray
    pulse: Pulse  # as probabilities
    playing: np.ndarray  # the frames that count
    hand_features: np.ndarray
    left: np.ndarray  # -1 for a note that does not count


def _another_clock(rng: np.random.Generator, section: Section) -> np.ndarray:
    """At another speed, with less rubato or none, and with some drift of its own."""
    quarters = np.arange(0, section.score.notes["offset_s"].max() + 8, 0.25)
    steps = np.log(np.diff(np.interp(quarters, *section.clock)) + 1e-3)
    rubato = np.clip(rng.uniform(-0.4, 1.8), 0, 1.15)
    drift = np.convolve(rng.normal(0, 0.025 * rubato * rng.random(), len(steps) + 7), np.ones(8), "valid")
    steps = np.exp(np.median(steps) + rubato * (steps - np.median(steps)) + drift) * log_uniform(rng, 0.8, 1.35)
    return np.stack([quarters, np.r_[0, np.cumsum(steps)]])


def _as_heard(rng: np.random.Generator, played: Performance, left: np.ndarray) -> tuple[Performance, np.ndarray]:
    """As another player and a transcriber would leave it. Exact lengths and accents must not be needed."""
    ringing = rng.random() < 0.3  # as in a live take, where the pedal only lengthens notes
    notes = played.sustained() if ringing else played.notes.copy()
    count = len(notes)
    length_s = (notes["offset_s"] - notes["onset_s"]) * rng.lognormal(rng.normal(0, 0.15), rng.uniform(0, 0.4), count)
    notes["onset_s"] += rng.normal(0, max(0, rng.uniform(-0.005, 0.028)), count)
    notes["offset_s"] = notes["onset_s"] + length_s + rng.uniform(0.01, 0.06)
    notes["velocity"] = 64 if rng.random() < 0.25 else notes["velocity"] + rng.normal(0, rng.uniform(0, 10), count)
    notes["pitch"] += rng.integers(-4, 5)
    kept = rng.random(count) > rng.uniform(-0.1, 0.12)
    if rng.random() < 0.06:
        kept &= left == (rng.random() < 0.2)
    if rng.random() < 0.2:  # a bare tune over its accompaniment, as in a songbook
        same_strike = np.r_[np.diff(played.notes["onset_s"]) == 0, False]
        kept &= ~(same_strike & (left == 0))
    kept[0] = True
    order = np.flatnonzero(kept)[np.lexsort([notes["pitch"][kept], notes["onset_s"][kept]])]
    pedal_s = played.pedal_s[: 0 if ringing or rng.random() < 0.5 else None] + rng.uniform(-0.03, 0.1)
    return Performance(notes[order], pedal_s), left[order]


def draw_example(rng: np.random.Generator, section: Section) -> Example:
    clock = _another_clock(rng, section)
    whole = section.performed(clock)
    onset_s = whole.notes["onset_s"]
    start_s = onset_s[0 if rng.random() < 0.15 else rng.integers(len(onset_s) * 9 // 10)] - rng.uniform(1e-3, 0.5)
    inside = (onset_s >= start_s) & (onset_s < start_s + _LENGTH_S * min(1, rng.uniform(0.3, 5)))
    notes = whole.notes[inside]
    for time in ("onset_s", "offset_s"):
        notes[time] -= start_s
    heard, left = _as_heard(rng, Performance(notes, whole.pedal_s - start_s), section.left[inside])

    times_s = np.arange(_FRAMES) * features.FRAME_S - features.LEAD_S
    quarters = np.interp(times_s + start_s, clock[1], clock[0])
    metre = section.metre

    def nearness(step: float) -> np.ndarray:
        nearest_s = np.interp(np.round(quarters / step) * step, *clock) - start_s
        return np.exp(-0.5 * ((times_s - nearest_s) / 0.03) ** 2)

    beat = float(metre.beat)
    period_s = (np.interp(quarters + 2 * beat, *clock) - np.interp(quarters, *clock)) / 2
    period = np.exp(-0.5 * (np.log((period_s[:, None] + 1e-3) / PERIODS_S) / 0.08) ** 2) + 1e-9
    pulse = Pulse(
        nearness(beat),
        nearness(float(metre.bar)),
        nearness(beat / (3 if metre.is_compound else 2)),
        period / period.sum(axis=1, keepdims=True),
        np.tile([each == (metre.beats, metre.is_compound) for each in METRES], (_FRAMES, 1)).astype(float),
    )
    playing = (times_s > notes["onset_s"][0] - 0.1) & (times_s < notes["onset_s"][-1] + 0.1)
    spare = max(0, _NOTES - len(left))
    hand_features = np.pad(features.hand_features(heard.notes[:_NOTES]), ((0, spare), (0, 0)))
    return Example(
        features.pulse_features(heard, _FRAMES), pulse, playing, hand_features, np.r_[left[:_NOTES], [-1] * spare]
    )


def _first_weights(rng: np.random.Generator, example: Example) -> dict[str, np.ndarray]:
    weights = {}
    sizes = {
        "pulse": (example.pulse_features.shape[1], 3 + len(PERIODS_S) + len(METRES)),
        "hands": (example.hand_features.shape[1], 1),
    }
    for name, (inputs, outputs) in sizes.items():
        layers = {"input": (inputs, _WIDTH, 1.0), "head": (_WIDTH, outputs, 0.2)}
        for index in range(len(DILATIONS[name])):
            layers |= {f"taps{index}": (3 * _WIDTH, _WIDTH, 1.4), f"mix{index}": (_WIDTH, _WIDTH, 0.3)}
        for layer, (rows, columns, scale) in layers.items():
            weights[f"{name}/{layer}/kernel"] = rng.normal(0, scale / rows**0.5, (rows, columns)).astype("f4")
            weights[f"{name}/{layer}/bias"] = np.zeros(columns, "f4")
    return weights


def _loss(weights: dict[str, Any], batch: Example) -> jax.Array:
    binary, choice = optax.sigmoid_binary_cross_entropy, optax.softmax_cross_entropy
    heard, true = Pulse.of(networks.forward(jnp, weights, "pulse", batch.pulse_features)), batch.pulse
    pulse = binary(heard.beat, true.beat) + binary(heard.downbeat, true.downbeat)
    pulse += 0.5 * binary(heard.division, true.division)
    pulse += 0.04 * (choice(heard.period, true.period) + choice(heard.metre, true.metre))
    hands = binary(networks.forward(jnp, weights, "hands", batch.hand_features)[..., 0], batch.left)
    return (pulse * batch.playing).mean() + (hands * (batch.left >= 0)).mean()


def train(sections: list[Section], steps: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    odds = np.array([len(section.left) ** 0.4 for section in sections])
    weights = _first_weights(rng, draw_example(rng, sections[0]))
    optimiser = objective.optimiser()
    moments = optimiser.init(weights)
    config = TrainConfig(seed, steps, 0.008, _CLIPS, _FRAMES)

    @jax.jit
    def update(weights: Any, moments: Any, batch: Example, rate: float) -> tuple[Any, Any, jax.Array]:
        loss, gradients = jax.value_and_grad(_loss)(weights, batch)
        changes, moments = optimiser.update(gradients, moments, weights)
        return optax.apply_updates(weights, optax.tree.scale(rate, changes)), moments, loss

    losses = []
    for step in (bar := tqdm(range(steps), unit="step", mininterval=2)):
        examples = [draw_example(rng, sections[index]) for index in rng.choice(len(odds), _CLIPS, p=odds / odds.sum())]
        batch = jax.tree.map(lambda *parts: np.stack(parts).astype("f4"), *examples)
        weights, moments, loss = update(weights, moments, batch, config.rate(step))
        losses.append(float(loss))
        bar.set_postfix_str(f"loss {np.mean(losses[-100:]):.4f}", refresh=False)
    return jax.device_get(weights)


def _main(args: argparse.Namespace) -> None:
    sections = [section for section in read_sections(args.midi) if section.composer not in HELD_OUT]
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **train(sections, args.steps, args.seed))
    write_atomically(args.out, buffer.getvalue())


if __name__ == "__main__":
    parser = Parser(prog="python -m train.reader", description="Train the networks behind sheet music.")
    parser.add_argument("midi", type=Path, help="piano-midi.de's files: a folder or tar archive, by composer")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="rtamt reads rtamt/score/networks.npz")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    sys.exit(exit_code("train", lambda: _main(parser.parse_args())))
