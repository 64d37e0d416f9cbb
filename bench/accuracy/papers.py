"""The trained presets beside the shipped models, on the same audio and by the papers' metric."""

import json
import tempfile
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import jax
import numpy as np
import soundfile
from matplotlib.figure import Figure

from bench.accuracy.recordings import Conditions, find_recordings
from bench.report import Figures, Report, panels
from rtamt.assets import DEMO_CLIP
from rtamt.errors import RtamtError
from rtamt.models.weights import ARCHITECTURES, Model, load_model
from rtamt.networks.layers import Params
from rtamt.notes import Performance
from rtamt.offline.transcription import transcribe
from train.data.clip import SAMPLE_RATE
from train.data.corpus import Corpus
from train.data.sounds import read_mono
from train.loop.trainer import HELD_OUT_LOSS, read_log
from train.papers import saputra, telila
from train.papers.classifier import Classifier
from train.papers.frames import Frames, Piece, frame_scores
from train.papers.presets import TELILA
from train.render.loading import load_renderers

Clips = list[tuple[np.ndarray, Performance]]


def _size(params: Params) -> Figures:
    return {"parameters": sum(array.size for array in jax.tree.leaves(params))}


def _percentages(label: str, scores: Figures) -> Figures:
    return {f"{label} {name[0].upper()} %": 100 * scores[name] for name in ("precision", "recall", "F1")}


def _shipped_roll(model: Model, audio: np.ndarray, frames: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        soundfile.write(path := Path(scratch, "clip.wav"), audio, SAMPLE_RATE, "FLOAT")
        return saputra.frame_roll(transcribe(path, model).sustained(), frames)


def _two_minutes_s(classifier: Classifier) -> float:
    """From samples to a piano roll, once everything is compiled."""

    def spent_s(length_s: int) -> float:
        audio = np.resize(read_mono(DEMO_CLIP, telila.SAMPLE_RATE), length_s * telila.SAMPLE_RATE)
        started = time.perf_counter()
        features = telila.features(telila.cut_frames(audio))
        classifier.predict(Frames.of([Piece(features, np.zeros((len(features), telila.PITCHES), bool))]))
        return time.perf_counter() - started

    return [spent_s(length_s) for length_s in (1, 120)][-1]


def _test_sets(corpus: Corpus | None, count: int, folders: Sequence[Path], cache: Path) -> dict[str, Clips]:
    sets: dict[str, Clips] = {}
    if corpus:
        clips = saputra.rendered_clips(load_renderers(corpus, cache)[1].render, saputra.RENDERED_PIECE_S)
        sets["rendered"] = [(clip.audio, clip.truth) for clip in islice(clips, count)]
    if folders:
        recordings = [recording for folder in folders for recording in find_recordings(folder)]
        sets["real"] = [(each.audio(Conditions(SAMPLE_RATE))[0], each.truth(Conditions())) for each in recordings]
    return sets


def papers(report: Report, runs: Sequence[Path], corpus: Corpus | None, count: int, folders: Sequence[Path]) -> None:
    for run in runs:
        if not (run / "test.json").is_file():
            raise RtamtError(f"{run} holds no finished run of python -m train --preset")
    sets = _test_sets(corpus, count, folders, runs[0].parent / "cache")
    pieces = {label: [saputra.piece(*clip) for clip in clips] for label, clips in sets.items()}
    frames = {label: Frames.of(some) for label, some in pieces.items()}
    frame_rows, chord_rows = [], []
    for run in runs:
        classifier, tests = Classifier.load(run / "weights.npz"), json.loads((run / "test.json").read_text())
        row = _size(classifier.params) | {"core-minutes": round(read_log(run)[-1]["seconds"] / 60)}
        if classifier.name in TELILA:
            row |= {f"{label}: subset %": 100 * scores["subset accuracy"] for label, scores in tests.items()}
            chord_rows.append((run.name, row | {"two minutes take s": _two_minutes_s(classifier)}))
            continue
        row |= _percentages("own split", tests["test"])
        for label, test in frames.items():
            row |= _percentages(label, frame_scores(test.roll, classifier.predict(test)))
        frame_rows.append((run.name, row))
    for name in ARCHITECTURES if sets else ():
        row = _size((model := load_model(name)).params)
        for label, clips in sets.items():
            rolls = [_shipped_roll(model, clip[0], len(p.roll)) for clip, p in zip(clips, pieces[label], strict=True)]
            row |= _percentages(label, frame_scores(frames[label].roll, np.concatenate(rolls)))
        frame_rows.append((f"rtamt {name}", row))
    for title, rows in (("frames: precision, recall and F1", frame_rows), ("chords: subset accuracy", chord_rows)):
        if rows:
            report.add(title, rows)

    def draw(figure: Figure) -> None:
        for axes, run in zip(panels(figure, len(runs), height=2.8), runs, strict=True):
            log = read_log(run)
            for key, label in (("loss", "training"), (HELD_OUT_LOSS, "held out")):
                axes.plot([line["seconds"] / 60 for line in log], [line[key] for line in log], ".-", label=label)
            axes.set(title=run.name, xlabel="core-minutes", ylabel="loss", ylim=0)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)

    report.draw = draw
