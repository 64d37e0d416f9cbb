"""Which choices matter: short runs of the lstm's config, each with one part taken away."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.accuracy.recordings import Recording, replays
from bench.accuracy.scorers import group_means, live_figures
from bench.report import Report
from rtamt.models.weights import LiveModel, live_model
from rtamt.networks.lstm import LstmSettings
from rtamt.notes import KEYS
from train.data.clip import with_edges
from train.data.corpus import Corpus
from train.loop import cpu
from train.loop.trainer import TrainConfig, Trainer, read_log
from train.notes import objective
from train.notes.task import NoteTask
from train.notes.validation import draw_clips
from train.render.renderer import Renderer

_VALIDATION_CLIPS = 40


@dataclass(frozen=True)
class _Variant:
    network: LstmSettings = field(default_factory=LstmSettings)
    renderer: Callable[[Renderer], Renderer] = lambda renderer: renderer
    muon: bool = True
    seed: int = 0


VARIANTS = {
    "nothing": _Variant(),
    "nothing-reseeded": _Variant(seed=1),  # shows how much of a difference is chance
    "acoustics": _Variant(renderer=lambda renderer: replace(renderer, dry=True)),
    "pianos": _Variant(renderer=lambda renderer: replace(renderer, pianos=renderer.pianos[-1:])),
    "music": _Variant(renderer=lambda renderer: replace(renderer, collections=[])),
    "neighbours": _Variant(LstmSettings(neighbour_offsets=(-KEYS,))),  # that neighbour is off the keyboard
    "details": _Variant(LstmSettings(semitone_width=0)),
    "muon": _Variant(muon=False),
}


def ablation(
    report: Report, corpus: Corpus, recordings: Sequence[Recording], names: Sequence[str], steps: int, out: Path
) -> None:
    """Each run is kept in a folder under ``out``, and is resumed from there."""
    cpu.keep_memory()
    renderer, held_out = corpus.renderers(out.parent / "cache")
    clips, rows = draw_clips(held_out.render, _VALIDATION_CLIPS), []
    for name in names:
        variant, folder = VARIANTS[name], out / "ablation" / name
        blank = LiveModel({}, network=variant.network)
        first = replace(blank, params=blank.random_params(variant.seed))
        task = NoteTask(first, with_edges(variant.renderer(renderer).render), clips)
        task.optimiser = objective.optimiser(muon=variant.muon)
        trainer = Trainer(task, TrainConfig(variant.seed, steps, learning_rate=0.01, clips=4, frames=100), folder)
        if not trainer.finished:
            trainer.run(budget_s=math.inf, checkpoint_s=30, validate_every=steps)
        model = live_model(trainer.weights)
        scores = [
            (group, live_figures(truth, replay.decode(model).sustained()))
            for group, truth, replay in replays(model, recordings)
        ]
        real = group_means(scores)[-1][1]
        figures = {"rendered F1": read_log(folder)[-1]["f1"] or 0.0}
        rows.append((name, figures | {column: real[column] for column in ("live F1", "delay p50 ms")}))
    report.add(f"taken away from a run of {steps} steps", rows)
