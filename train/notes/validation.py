"""Scoring a model on a fixed set of clips that it never trains on. Its outputs are computed once, for any decoder."""

from dataclasses import replace
from typing import Any

import numpy as np

from rtamt import metrics
from rtamt.decoding.offline import decode
from rtamt.models.weights import FileModel, LiveModel, Model
from rtamt.notes import Performance
from rtamt.offline.segments import gather_evidence
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.notes.replay import record

CLIP_S = 8.0
_SCORED_S = 0.4, CLIP_S - 0.25  # a strike at a clip's edge cannot be heard whole
_USUAL_DELAY_S = 0.025
_PROMPT_S = 0.1  # a note-off that is later spoils a staccato
_SEED = 0  # the same clips for every run, so that runs compare


def draw_clips(source: ClipSource, count: int) -> list[Clip]:
    return [source(np.random.default_rng([_SEED, index, 1]), CLIP_S) for index in range(count)]


def _end_to_end(clips: list[Performance], lag_s: float = 0.0) -> Performance:
    """All the clips on one clock, with their notes lengthened by the pedal."""
    joined, presses = [], []
    for index, clip in enumerate(clips):
        notes = clip.sustained()
        notes = notes[(notes["onset_s"] - lag_s > _SCORED_S[0]) & (notes["onset_s"] - lag_s < _SCORED_S[1])]
        notes["onset_s"] += index * CLIP_S
        notes["offset_s"] = np.minimum(notes["offset_s"], CLIP_S) + index * CLIP_S
        joined.append(notes)
        presses.append(clip.pedal_s.clip(0, CLIP_S) + index * CLIP_S)
    return Performance(np.concatenate(joined), np.concatenate(presses))


def _false_presses_a_minute(clips: list[Clip], found: list[Performance]) -> float:
    """In the clips that have notes and no pedal."""
    presses = [
        len(heard.pedal_s)
        for clip, heard in zip(clips, found, strict=True)
        if len(clip.truth.notes) and not clip.truth.pedal_down(np.arange(0, CLIP_S, 0.1)).any()
    ]
    return 60 * sum(presses) / CLIP_S / max(1, len(presses))


class LiveValidation:
    def __init__(self, model: LiveModel, clips: list[Clip], *, half_hops: bool = False) -> None:
        self._model, self._clips, self._truth = model, clips, _end_to_end([clip.truth for clip in clips])
        self._replays = [record(model, clip.audio, SAMPLE_RATE, half_hops=half_hops) for clip in clips]

    def figures(self, decoder: Any, response: str = "balanced") -> dict[str, float]:
        model = replace(self._model, decoder=decoder)
        clips = [replay.decode(model, response=response, pedal=True) for replay in self._replays]
        truth, found = self._truth, _end_to_end(clips, _USUAL_DELAY_S)
        pairs = metrics.match_live(truth.notes, found.notes, metrics.SECOND_CHANCE_LATEST_S)
        lateness_s = found.notes["offset_s"][pairs[:, 1]] - truth.notes["offset_s"][pairs[:, 0]]
        return {
            **metrics.live_score(truth.notes, found.notes)._asdict(),
            "f1_by_250_ms": metrics.f1_score(truth.notes, found.notes, pairs),
            "whole_chords": metrics.whole_chords(truth.notes, pairs),
            "cut_notes": metrics.cut_notes(truth.notes, found.notes, pairs),
            "prompt_ends": float(np.mean(np.abs(lateness_s) < _PROMPT_S)) if len(pairs) else np.nan,
            "pedal": metrics.pedal_accuracy(truth, found),
            "false_presses_a_minute": _false_presses_a_minute(self._clips, clips),
        }


class FileValidation:
    def __init__(self, model: FileModel, clips: list[Clip]) -> None:
        self._clips, self._truth = clips, _end_to_end([clip.truth for clip in clips])
        self._evidence = [gather_evidence(model, iter([clip.audio]), CLIP_S) for clip in clips]

    def figures(self, decoder: Any) -> dict[str, float]:
        clips = [decode(evidence, decoder) for evidence in self._evidence]
        truth, found = self._truth.notes, _end_to_end(clips).notes
        pedals = [metrics.pedal_accuracy(clip.truth, heard) for clip, heard in zip(self._clips, clips, strict=True)]
        pedals = [accuracy for accuracy in pedals if np.isfinite(accuracy)]
        return {
            **metrics.file_score(truth, found)._asdict(),
            "whole_chords": metrics.whole_chords(truth, metrics.match_onsets(truth, found)),
            "pedal": float(np.mean(pedals)) if pedals else np.nan,
            "false_presses_a_minute": _false_presses_a_minute(self._clips, clips),
        }


def validate(model: Model, clips: list[Clip]) -> dict[str, float]:
    """Live metrics for a live model, and file metrics for a file model, over all the clips together."""
    validation = LiveValidation(model, clips) if isinstance(model, LiveModel) else FileValidation(model, clips)
    return validation.figures(model.decoder)
