"""The numbers of one training run."""

from dataclasses import dataclass

_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7


@dataclass(frozen=True)
class TrainConfig:
    """With the data and the first weights, these settle every number of a run, unless it has ``minutes``."""

    seed: int
    steps: int
    learning_rate: float
    clips: int
    frames: int
    patience: int | None = None  # stop after this many steps with no gain, and keep the best weights
    repeats: int = 0  # how many more times each batch is learned from
    windows: int = 1  # steps along one stream, with the network's state carried between them
    interleave: int = 1  # batches of streams that take turns
    minutes: float | None = None  # the schedule ends after this long, if ``steps`` have not ended it

    @property
    def round_steps(self) -> int:
        return self.windows * self.interleave

    def progress(self, step: int, spent_s: float) -> float:
        return min(1, max(step / self.steps, spent_s / (60 * self.minutes) if self.minutes else 0))

    def rate(self, step: int, spent_s: float = 0) -> float:
        """A linear warm-up, a plateau, and a linear decay to zero."""
        return self.learning_rate * min(
            (step + 1) / _WARM_UP_STEPS, 1, (1 - self.progress(step, spent_s)) / _DECAY_SHARE
        )
