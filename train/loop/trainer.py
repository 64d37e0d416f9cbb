"""The one training loop: its steps, its checkpoints, its reports and its early stop."""

import functools
import io
import json
import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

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
from train.loop.config import TrainConfig
from train.loop.task import StreamTask, Task

BATCH_AXIS = "clips"
WEIGHTS = "weights.npz"
HELD_OUT_LOSS = "held_out_loss"  # the figure of ``Task.validate`` that an early stop watches
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
_AVERAGED_STEPS = 150  # the saved weights are an exponential moving average, so they are good even in mid-schedule


def read_log(folder: Path) -> list[dict[str, Any]]:
    """A run's reports, oldest first."""
    path = folder / "log.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def require_same(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse to take what another recipe left in a folder for this one's."""
    now = json.loads(json.dumps(now))
    if changed := [name for name in now | before if before.get(name) != now.get(name)]:
        raise RtamtError(
            f"{folder} holds a run with a different {changed[0]} ({before.get(changed[0])}): "
            "repeat its options to resume it, or choose another --out"
        )


def _draw(draw_windows: Callable[..., list[Any]], config: TrainConfig, number: int) -> list[Any]:
    return draw_windows(np.random.default_rng([config.seed, number]), config)


class Trainer:
    """One run, kept in ``folder``. If the folder holds a checkpoint, the run goes on from there."""

    def __init__(self, task: Task | StreamTask, config: TrainConfig, folder: Path) -> None:
        self._task, self.config, self._folder = task, config, folder
        self.mesh = Mesh(jax.devices()[: math.gcd(jax.device_count(), config.clips)], (BATCH_AXIS,))
        self._state = task.first_params, task.optimiser.init(task.first_params), task.first_params
        self._identity = asdict(config) | task.identity
        self._checkpoint = folder / "checkpoint.npz"
        self._log = read_log(folder) if self._checkpoint.exists() else []
        self.weights = folder / WEIGHTS
        self.step = 0
        self.spent_s = 0.0
        self.waited_s = 0.0  # for batches
        if self._checkpoint.exists():
            self._restore()

    @property
    def finished(self) -> bool:
        patience = self.config.patience
        stale = patience and self._log and self._log[-1]["step"] - self._best_step() >= patience
        return self.config.progress(self.step, self.spent_s) == 1 or bool(stale)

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

        With ``renderers``, that many processes draw the batches. The run is saved, and stops, only between streams.
        So a checkpoint holds none of their state.
        """
        config = self.config
        self._folder.mkdir(parents=True, exist_ok=True)
        started = saved = clock()
        spent_before_s, losses, reported = self.spent_s, [], self.step
        bar = tqdm(total=1, initial=config.progress(self.step, self.spent_s), bar_format=_BAR, mininterval=2)
        with bar, closing(self.steps(renderers)) as steps:
            for loss in steps:
                losses.append(loss)
                self._require_finite(losses[-2:][0])  # the one before, so that the device is never left waiting
                now = clock()
                self.spent_s = spent_before_s + now - started
                bar.set_postfix_str(f"step {self.step}, loss {float(losses[-2:][0]):.4f}", refresh=False)
                bar.update(config.progress(self.step, self.spent_s) - bar.n)
                if config.windows > 1 and self.step % config.round_steps and not self.finished:
                    continue
                last = self.finished or now - started >= budget_s
                reporting = last or self.step // validate_every > reported // validate_every
                if reporting or now - saved >= checkpoint_s:
                    self._require_finite(loss)
                    if reporting:
                        bar.write(self._report(float(np.mean(jax.device_get(losses)))))
                        losses, reported = [], self.step
                    self._save()
                    saved = now
                if last or self.finished:
                    break

    def _require_finite(self, loss: jax.Array) -> None:
        if not np.isfinite(loss):
            raise RtamtError(f"the loss is not finite by step {self.step}: try a lower --learning-rate")

    def steps(self, renderers: int) -> Generator[jax.Array]:
        """Take the remaining steps, giving each one's loss."""
        config, task, update = self.config, self._task, jax.jit(self._update, donate_argnums=0)
        whole, by_clip = (NamedSharding(self.mesh, PartitionSpec(*axes)) for axes in ((), (BATCH_AXIS,)))
        shares = jax.tree.map(lambda axes: NamedSharding(self.mesh, axes), task.batch_axes)
        self._state = jax.tree.map(lambda array: jax.device_put(np.array(array), whole), self._state)
        draw: feed.Draw
        if isinstance(task, StreamTask):
            draw, fresh = functools.partial(_draw, task.draw_windows, config), task.initial_state(config.clips)
        else:
            draw, fresh = lambda step: [task.draw(np.random.default_rng([config.seed, step]), config, step)], None
        fresh = jax.device_put(fresh, by_clip)
        carried = [fresh] * config.interleave
        with feed.renderers(draw, renderers, config.interleave, self._folder / "batches") as drawn:
            placed = feed.one_ahead(jax.device_put(batch, shares) for batch in feed.batches(drawn, config, self.step))
            with closing(placed):
                asked = time.perf_counter()
                for batch in placed:
                    self.waited_s += time.perf_counter() - asked
                    window, turn = divmod(self.step % config.round_steps, config.interleave)
                    rate, before = config.rate(self.step, self.spent_s), carried[turn] if window else fresh
                    self._state, carried[turn], loss = update(self._state, before, batch, rate, self.step)
                    self.step += 1
                    yield loss
                    asked = time.perf_counter()

    def _loss(self, params: Params, carried: Any, batch: Any) -> tuple[jax.Array, Any]:
        task = self._task
        return (
            task.stream_loss(params, carried, batch)
            if isinstance(task, StreamTask)
            else (task.loss(params, batch), None)
        )

    def _update(self, state: Any, carried: Any, batch: Any, rate: float, step: int) -> tuple[Any, Any, jax.Array]:
        """Each device takes its share of the batch."""

        def mean_gradients(params: Params, carried: Any, batch: Any) -> tuple[tuple[jax.Array, Params], Any]:
            (loss, carried), gradients = jax.value_and_grad(self._loss, has_aux=True)(params, carried, batch)
            return jax.lax.pmean((loss, gradients), BATCH_AXIS), carried

        params, moments, average = state
        shares = PartitionSpec(), PartitionSpec(BATCH_AXIS), self._task.batch_axes
        shared = jax.shard_map(mean_gradients, mesh=self.mesh, in_specs=shares, out_specs=shares[:2], check_vma=False)
        (loss, gradients), carried = shared(params, carried, batch)
        changes, moments = self._task.optimiser.update(gradients, moments, params)
        params = optax.apply_updates(params, optax.tree.scale(rate, changes))
        average = optax.incremental_update(params, average, jnp.maximum(1 / _AVERAGED_STEPS, 10 / (step + 10)))
        return (params, moments, average), carried, loss

    def _best_step(self) -> int:
        return min(self._log, key=lambda report: report[HELD_OUT_LOSS])["step"]

    def _report(self, loss: float) -> str:
        score = self._task.validate(jax.device_get(self._state[2]))
        figures = {name: value if np.isfinite(value) else None for name, value in score.items()}
        self._log.append({"step": self.step, "seconds": round(self.spent_s), "loss": loss, **figures})
        shown = ", ".join(f"{name} {value:.3g}" for name, value in score.items())
        return f"step {self.step}: loss {loss:.4f}; held out: {shown}"

    def _save(self) -> None:
        if not (self.config.patience and self._log) or self._best_step() == self.step:
            training = {**asdict(self.config), "steps_done": self.step, "minutes_spent": round(self.spent_s / 60, 1)}
            self._task.save(jax.device_get(self._state[2]), training, self.weights)
        write_atomically(self._folder / "log.jsonl", "".join(f"{json.dumps(line)}\n" for line in self._log).encode())
        buffer, identity = io.BytesIO(), json.dumps(self._identity)
        np.savez(buffer, *jax.tree.leaves(self._state), identity=identity, step=self.step, spent_s=self.spent_s)
        write_atomically(self._checkpoint, buffer.getvalue())

    def _restore(self) -> None:
        with np.load(self._checkpoint) as saved:
            require_same(self._folder, json.loads(str(saved["identity"])), self._identity)
            leaves, shape = jax.tree.flatten(self._state)
            self._state = jax.tree.unflatten(shape, [saved[f"arr_{index}"] for index in range(len(leaves))])
            self.step, self.spent_s = int(saved["step"]), float(saved["spent_s"])
        self._log = [report for report in self._log if report["step"] <= self.step]
