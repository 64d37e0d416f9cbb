"""Which choices matter: short runs of the lstm's recipe, each with one part taken away."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.accuracy import group_means, live_figures
from bench.recordings import Recording
from bench.replay import replays
from bench.report import Report
from rtamt.decoder import NoteDecoder
from rtamt.engine import live_model
from rtamt.lstm import LstmSettings
from rtamt.notes import KEYS
from rtamt.weights import LiveModel
from train import cpu, objective
from train.clip import with_edges
from train.corpus import Corpus
from train.lesson import NoteLesson
from train.loop import Recipe, Trainer, read_log
from train.render import Studio
from train.validation import draw_clips

_VALIDATION_CLIPS = 40


@dataclass(frozen=True)
class _Variant:
    network: LstmSettings = field(default_factory=LstmSettings)
    studio: Callable[[Studio], Studio] = lambda studio: studio
    muon: bool = True
    seed: int = 0


VARIANTS = {
    "nothing": _Variant(),
    "nothing-reseeded": _Variant(seed=1),  # shows how much of a difference is chance
    "acoustics": _Variant(studio=lambda studio: replace(studio, dry=True)),
    "pianos": _Variant(studio=lambda studio: replace(studio, pianos=studio.pianos[-1:])),
    "music": _Variant(studio=lambda studio: replace(studio, collections=[])),
    "neighbours": _Variant(LstmSettings(neighbour_offsets=(-KEYS,))),  # that neighbour is off the keyboard
    "details": _Variant(LstmSettings(semitone_width=0)),
    "muon": _Variant(muon=False),
}


def ablation(
    report: Report, corpus: Corpus, recordings: Sequence[Recording], names: Sequence[str], steps: int, out: Path
) -> None:
    """Each run is kept in a folder under ``out``, and is resumed from there."""
    cpu.keep_memory()
    studio, held_out = corpus.studios(out.parent / "cache")
    clips, rows = draw_clips(held_out.render, _VALIDATION_CLIPS), []
    for name in names:
        variant, folder = VARIANTS[name], out / "ablation" / name
        blank = LiveModel({}, network=variant.network)
        first = replace(blank, params=blank.random_params(variant.seed))
        lesson = NoteLesson(first, with_edges(variant.studio(studio).render), clips)
        lesson.optimiser = objective.optimiser(muon=variant.muon)
        trainer = Trainer(lesson, Recipe(variant.seed, steps, learning_rate=0.01, clips=4, frames=100), folder)
        if not trainer.finished:
            trainer.run(budget_s=math.inf, checkpoint_s=30, validate_every=steps)
        model = live_model(trainer.weights)
        scores = [
            (replay.group, live_figures(replay.truth, replay.notes(NoteDecoder(model.decoder))))
            for replay in replays(model, recordings)
        ]
        real = group_means(scores)[-1][1]
        figures = {"rendered F1": read_log(folder)[-1]["f1"] or 0.0}
        rows.append((name, figures | {column: real[column] for column in ("live F1", "delay p50 ms")}))
    report.add(f"taken away from a run of {steps} steps", rows)
