"""The one training loop: its schedule, its checkpoints, its reports and its early stop."""

import io
import json
import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.networks.layers import Params
from train.loop import feed

BATCH_AXIS = "clips"
WEIGHTS = "weights.npz"
HELD_OUT_LOSS = "held_out_loss"  # the figure of ``Task.validate`` that an early stop watches
_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7
_AVERAGED_STEPS = 150  # the saved weights are a running mean, so they are good even in mid-schedule


@dataclass(frozen=True)
class TrainConfig:
    """With the data and the first weights, these settle every number of a run."""

    seed: int
    steps: int
    learning_rate: float
    clips: int
    frames: int
    patience: int | None = None  # stop after this many steps with no gain, and keep the best weights
    repeats: int | None = None  # how many more times each batch is learned from

    def rate(self, step: int) -> float:
        """Up quickly, level, then straight down to zero."""
        return self.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self.steps) / _DECAY_SHARE)


class Task(Protocol):
    """A network, and what it learns from."""

    first_params: Params
    optimiser: optax.GradientTransformation  # at a rate of 1
    identity: dict[str, Any]  # as JSON: what a resumed run must share, beside its config
    batch_axes: Any  # for each part of a batch, a PartitionSpec that names BATCH_AXIS

    def draw(self, rng: np.random.Generator, config: TrainConfig, step: int) -> Any: ...
    def loss(self, params: Params, batch: Any) -> jax.Array: ...
    def validate(self, params: Params) -> dict[str, float]: ...
    def save(self, params: Params, training: dict[str, Any], path: Path) -> None: ...


def read_log(folder: Path) -> list[dict[str, Any]]:
    """A run's reports, oldest first."""
    path = folder / "log.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


class Trainer:
    """One run, kept in ``folder``. If the folder holds a checkpoint, the run goes on from there."""

    def __init__(self, task: Task, config: TrainConfig, folder: Path) -> None:
        self._task, self._config, self._folder = task, config, folder
        self.mesh = Mesh(jax.devices()[: math.gcd(jax.device_count(), config.clips)], (BATCH_AXIS,))
        self._state = task.first_params, task.optimiser.init(task.first_params), task.first_params
        self._identity = json.dumps(asdict(config) | task.identity)
        self._checkpoint = folder / "checkpoint.npz"
        self._log = read_log(folder) if self._checkpoint.exists() else []
        self.weights = folder / WEIGHTS
        self.step = 0
        self.spent_s = 0.0
        if self._checkpoint.exists():
            self._restore()

    @property
    def finished(self) -> bool:
        patience = self._config.patience
        stale = patience and self._log and self._log[-1]["step"] - self._best_step() >= patience
        return self.step == self._config.steps or bool(stale)

    def run(
        self,
        *,
        budget_s: float,
        checkpoint_s: float,
        validate_every: int,
        renderers: int = 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Train until the run is finished, or until this call has used ``budget_s`` of ``clock``.

        With ``renderers``, that many processes draw the batches.
        """
        config = self._config
        self._folder.mkdir(parents=True, exist_ok=True)
        update = jax.jit(self._update, donate_argnums=0)
        whole = NamedSharding(self.mesh, PartitionSpec())
        self._state = jax.tree.map(lambda array: jax.device_put(np.array(array), whole), self._state)
        started = saved = clock()
        spent_before_s = self.spent_s
        losses = []
        bar = tqdm(total=config.steps, initial=self.step, unit="step", mininterval=2, smoothing=0.05)
        with bar, closing(self._batches(renderers)) as batches:
            for batch in batches:
                self._state, loss = update(self._state, batch, config.rate(self.step), self.step)
                if not np.isfinite(loss):
                    raise RtamtError(f"the loss is not finite at step {self.step}: try a lower --learning-rate")
                self.step += 1
                losses.append(float(loss))
                bar.set_postfix_str(f"loss {np.mean(losses[-100:]):.4f}", refresh=False)
                bar.update()

                now = clock()
                self.spent_s = spent_before_s + now - started
                last = self.step == config.steps or now - started >= budget_s
                reporting = last or self.step % validate_every == 0
                if reporting:
                    bar.write(self._report(float(np.mean(losses))))
                    losses.clear()
                if reporting or now - saved >= checkpoint_s:
                    self._save()
                    saved = now
                if last or (reporting and self.finished):
                    break

    def _batches(self, renderers: int) -> Generator[Any]:
        """The remaining steps' batches. Each is seeded by the first step that uses it."""
        config = self._config
        shares = jax.tree.map(lambda axes: NamedSharding(self.mesh, axes), self._task.batch_axes)

        def draw(step: int) -> Any:
            return self._task.draw(np.random.default_rng([config.seed, step]), config, step)

        steps, repeats = range(self.step, config.steps), config.repeats or 0
        with feed.drawn(draw, feed.fresh_steps(steps, repeats), renderers, self._folder / "batches") as drawn:
            placed = feed.one_ahead(jax.device_put(batch, shares) for batch in drawn)
            with closing(placed):
                yield from feed.repeated(placed, steps, repeats)

    def _update(self, state: Any, batch: Any, rate: float, step: int) -> tuple[Any, jax.Array]:
        """Each device takes its share of the batch."""

        def mean_gradients(params: Params, batch: Any) -> tuple[jax.Array, Params]:
            return jax.lax.pmean(jax.value_and_grad(self._task.loss)(params, batch), BATCH_AXIS)

        params, moments, average = state
        shares = PartitionSpec(), self._task.batch_axes
        shared = jax.shard_map(mean_gradients, mesh=self.mesh, in_specs=shares, out_specs=shares[0], check_vma=False)
        loss, gradients = shared(params, batch)
        changes, moments = self._task.optimiser.update(gradients, moments, params)
        params = optax.apply_updates(params, optax.tree.scale(rate, changes))
        average = optax.incremental_update(params, average, jnp.maximum(1 / _AVERAGED_STEPS, 10 / (step + 10)))
        return (params, moments, average), loss

    def _best_step(self) -> int:
        return min(self._log, key=lambda report: report[HELD_OUT_LOSS])["step"]

    def _report(self, loss: float) -> str:
        score = self._task.validate(jax.device_get(self._state[2]))
        figures = {name: value if np.isfinite(value) else None for name, value in score.items()}
        self._log.append({"step": self.step, "seconds": round(self.spent_s), "loss": loss, **figures})
        shown = ", ".join(f"{name} {value:.3g}" for name, value in score.items())
        return f"step {self.step}: loss {loss:.4f}; held out: {shown}"

    def _save(self) -> None:
        if not (self._config.patience and self._log) or self._best_step() == self.step:
            training = {**asdict(self._config), "steps_done": self.step, "minutes": round(self.spent_s / 60, 1)}
            self._task.save(jax.device_get(self._state[2]), training, self.weights)
        buffer = io.BytesIO()
        np.savez(buffer, *jax.tree.leaves(self._state), identity=self._identity, step=self.step, spent_s=self.spent_s)
        write_atomically(self._checkpoint, buffer.getvalue())
        write_atomically(self._folder / "log.jsonl", "".join(f"{json.dumps(line)}\n" for line in self._log).encode())

    def _restore(self) -> None:
        with np.load(self._checkpoint) as saved:
            before, now = json.loads(str(saved["identity"])), json.loads(self._identity)
            if changed := [name for name in now if before.get(name) != now[name]]:
                raise RtamtError(
                    f"{self._folder} holds a run with a different {changed[0]} ({before.get(changed[0])}): "
                    "repeat its options to resume it, or choose another --out"
                )
            leaves, shape = jax.tree.flatten(self._state)
            self._state = jax.tree.unflatten(shape, [saved[f"arr_{index}"] for index in range(len(leaves))])
            self.step, self.spent_s = int(saved["step"]), float(saved["spent_s"])
