"""The training loop: its schedule, its checkpoints and its reports."""

import io
import json
import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from rtamt.cqt import FilterBank, design_bank
from rtamt.errors import RtamtError
from rtamt.files import write_atomically
from rtamt.network import Params
from rtamt.notes import KEYS
from rtamt.weights import Model, save_model
from train import objective
from train.batches import Batch, draw_batch
from train.clip import SAMPLE_RATE, Clip, ClipSource
from train.validation import validate

_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7
_AVERAGED_STEPS = 150  # the saved weights are a running mean, so they are good even in mid-schedule
_FEW_KEYS = 28
_ALL_KEYS_SHARE = 0.02  # of the steps, at the end: each key then hears from all its neighbours, as it will live


@dataclass(frozen=True)
class Recipe:
    """With the data and the first weights, these settle every number of a run."""

    seed: int
    steps: int
    learning_rate: float
    clips: int
    frames: int

    def rate(self, step: int) -> float:
        """Up quickly, level, then straight down to zero."""
        return self.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self.steps) / _DECAY_SHARE)

    def keys(self, step: int) -> int:
        return KEYS if step >= (1 - _ALL_KEYS_SHARE) * self.steps else _FEW_KEYS


class Trainer:
    """One run, kept in ``folder``. If the folder holds a checkpoint, the run goes on from there."""

    def __init__(self, model: Model, recipe: Recipe, folder: Path) -> None:
        self._model, self._recipe, self._folder = model, recipe, folder
        self._bank = design_bank(model.front_end, SAMPLE_RATE)
        self._mesh = Mesh(jax.devices()[: math.gcd(jax.device_count(), recipe.clips)], ("clips",))
        self._optimiser = objective.optimiser()
        self._state = model.params, self._optimiser.init(model.params), model.params
        self._identity = json.dumps({**asdict(recipe), "network": asdict(model.network)})
        self._checkpoint = folder / "checkpoint.npz"
        self.weights = folder / "weights.npz"
        self.step = 0
        self.spent_s = 0.0
        if self._checkpoint.exists():
            self._restore()

    def run(
        self, source: ClipSource, held_out: list[Clip], *, budget_s: float, checkpoint_s: float, validate_every: int
    ) -> None:
        """Train until the recipe's last step, or until this call has used ``budget_s``."""
        recipe = self._recipe
        update = jax.jit(self._update)
        self._state = jax.device_put(self._state, NamedSharding(self._mesh, PartitionSpec()))
        started = saved = time.monotonic()
        spent_before_s = self.spent_s
        losses = []
        with tqdm(total=recipe.steps, initial=self.step, unit="step", mininterval=2, smoothing=0.05) as bar:
            for batch in self._batches(source):
                state, loss = update(self._state, self._bank, batch, recipe.rate(self.step), self.step)
                if not np.isfinite(loss):
                    raise RtamtError(f"the loss is not finite at step {self.step}: try a lower --learning-rate")
                self._state = state
                self.step += 1
                losses.append(float(loss))
                bar.set_postfix_str(f"loss {np.mean(losses[-100:]):.4f}", refresh=False)
                bar.update()

                now = time.monotonic()
                self.spent_s = spent_before_s + now - started
                last = self.step == recipe.steps or now - started >= budget_s
                if last or now - saved >= checkpoint_s:
                    self.save()
                    saved = now
                if last or self.step % validate_every == 0:
                    bar.write(self._report(float(np.mean(losses)), held_out))
                    losses.clear()
                if last:
                    break

    def _batches(self, source: ClipSource) -> Iterator[Batch]:
        """The remaining steps' batches, each drawn while the one before is learned. A step's number seeds it."""
        recipe = self._recipe

        def draw(step: int) -> Batch:
            rng = np.random.default_rng([recipe.seed, step])
            return draw_batch(rng, source, self._model.front_end, recipe.clips, recipe.frames, recipe.keys(step))

        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(draw, self.step)
            for step in range(self.step, recipe.steps):
                batch, coming = coming.result(), pool.submit(draw, step + 1)
                yield batch

    def _update(self, state: Any, bank: FilterBank, batch: Batch, rate: float, step: int) -> tuple[Any, jax.Array]:
        """Each device takes its share of the clips."""

        def mean_gradients(params: Params, bank: FilterBank, batch: Batch) -> tuple[jax.Array, Params]:
            return jax.lax.pmean(jax.value_and_grad(objective.loss)(params, self._model.network, bank, batch), "clips")

        params, moments, average = state
        whole, by_clip = PartitionSpec(), PartitionSpec(None, "clips")
        shares = whole, whole, (by_clip, PartitionSpec("clips"), PartitionSpec("clips"), by_clip)
        shared = jax.shard_map(
            lambda params, bank, parts: mean_gradients(params, bank, Batch(*parts)),
            mesh=self._mesh,
            in_specs=shares,
            out_specs=whole,
            check_vma=False,
        )
        loss, gradients = shared(params, bank, tuple(batch))
        changes, moments = self._optimiser.update(gradients, moments, params)
        params = optax.apply_updates(params, optax.tree.scale(rate, changes))
        average = optax.incremental_update(params, average, jnp.maximum(1 / _AVERAGED_STEPS, 10 / (step + 10)))
        return (params, moments, average), loss

    def _current(self) -> Model:
        params: Params = jax.device_get(self._state[2])
        training = {**asdict(self._recipe), "steps_done": self.step, "minutes": round(self.spent_s / 60, 1)}
        return replace(self._model, params=params, training=training)

    def _report(self, loss: float, held_out: list[Clip]) -> str:
        score = validate(self._current(), self._bank, held_out)
        with (self._folder / "log.jsonl").open("a") as log:
            figures = {name: value if np.isfinite(value) else None for name, value in score.items()}
            print(json.dumps({"step": self.step, "seconds": round(self.spent_s), "loss": loss, **figures}), file=log)
        shown = ", ".join(f"{name} {value:.3g}" for name, value in score.items())
        return f"step {self.step}: loss {loss:.4f}; held out: {shown}"

    def save(self) -> None:
        save_model(self._current(), self.weights)
        buffer = io.BytesIO()
        np.savez(buffer, *jax.tree.leaves(self._state), identity=self._identity, step=self.step, spent_s=self.spent_s)
        write_atomically(self._checkpoint, buffer.getvalue())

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
