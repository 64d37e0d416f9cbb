"""Which choices matter: short runs from random weights, each with one part taken away and the same processor time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bench.accuracy.recordings import Recording, replays
from bench.accuracy.scorers import group_means, live_figures
from bench.report import Report
from rtamt.models.weights import live_model
from rtamt.notes import KEYS
from train.data.clip import WithEdges
from train.loop import cpu
from train.loop.trainer import Trainer
from train.notes import objective
from train.notes.start import first_model
from train.notes.task import NoteTask
from train.notes.thresholds import with_onset_thresholds
from train.notes.validation import LiveValidation, draw_clips
from train.render.renderer import Renderer
from train.stages.kinds import Train
from train.stages.material import Material

VALIDATION_CLIPS = 30
_DELAY_MS = 40
_MOST_TRIES = 20
_COLUMNS = ("F1 by 250 ms", "live F1", "precision", "whole chords", "delay p50 ms")


@dataclass(frozen=True)
class _Variant:
    network: dict[str, Any] = field(default_factory=dict)
    renderer: Callable[[Renderer], Renderer] = lambda renderer: renderer
    muon: bool = True
    seed: int = 0


VARIANTS = {
    "nothing": _Variant(),
    "nothing-reseeded": _Variant(seed=1),  # shows how much of a difference is chance
    "format-3": _Variant({"feedback": True, "second_chance": False}),  # which leaves the network of format 2
    "acoustics": _Variant(renderer=lambda renderer: replace(renderer, dry=True)),
    "pianos": _Variant(renderer=lambda renderer: replace(renderer, pianos=renderer.pianos[-1:])),
    "music": _Variant(renderer=lambda renderer: replace(renderer, collections=[])),
    "neighbours": _Variant({"neighbour_offsets": (-KEYS,)}),  # that neighbour is off the keyboard
    "details": _Variant({"semitone_width": 0}),
    "muon": _Variant(muon=False),
}


def ablation(
    report: Report, material: Material, recordings: Sequence[Recording], names: Sequence[str], stage: Train, out: Path
) -> None:
    """Each run is kept in a folder under ``out``, and is resumed from there. Each gets thresholds of its own."""
    cpu.keep_memory()
    assert material.renderers
    clips, rows = draw_clips(material.held_out, VALIDATION_CLIPS), []
    for name in names:
        variant = VARIANTS[name]
        first = first_model("lstm", None, variant.seed, variant.network)
        task = NoteTask(first, WithEdges(variant.renderer(material.renderers[0]).render), clips[:1], stage.keys or KEYS)
        task.optimiser = objective.optimiser(muon=variant.muon)
        task.identity |= material.identity
        trainer = Trainer(task, replace(stage, seed=variant.seed).config(first), out / "ablation" / name)
        if not trainer.finished:
            trainer.run(budget_s=1e9, checkpoint_s=30, validate_every=10**9, clock=time.process_time)
        model = live_model(trainer.weights)
        model = replace(
            model,
            decoder=with_onset_thresholds(LiveValidation(model, clips), model, "balanced", _DELAY_MS, _MOST_TRIES),
        )
        scores = [
            (group, live_figures(truth, replay.decode(model).sustained()))
            for group, truth, replay in replays(model, recordings)
        ]
        real = group_means(scores)[-1][1]
        rows.append((name, {"steps": trainer.step} | {column: real[column] for column in _COLUMNS}))
    report.add("taken away", rows)
