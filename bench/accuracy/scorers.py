"""Accuracy on a folder of recordings: score each clip, average each group, then average the groups."""

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from tqdm import tqdm

from bench.accuracy.recordings import Conditions, Recording
from bench.accuracy.streaming import stream
from bench.report import Figures, Rows
from bench.rigs.jack_server import Rig
from rtamt import metrics
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.midi.reader import from_messages, read_midi
from rtamt.models.weights import FileModel, LiveModel
from rtamt.notes import Performance
from rtamt.offline.transcription import transcribe
from train.data.sounds import midi_beside

Scorer = Callable[[Recording], Figures]

_LIVE_COLUMNS = ("precision", "recall", "live F1", "live frame F1", "delay p50 ms", "delay p90 ms", "velocity r")
_FILE_COLUMNS = ("onset F1", "+offset F1", "+velocity F1", "frame F1")
_FILE_DELAY_S = 0.04  # for F1 by 250 ms, a file's notes count as this late


def _chord_figures(truth: np.ndarray, estimate: np.ndarray, pairs: np.ndarray) -> Figures:
    return {"whole chords": metrics.whole_chords(truth, pairs), "cut notes": metrics.cut_notes(truth, estimate, pairs)}


def _file_figures(truth: Performance, estimate: Performance) -> Figures:
    """Of a whole file. The pedal is scored only where the truth has it."""
    true, found = truth.sustained(), estimate.sustained()
    figures = dict(zip(_FILE_COLUMNS, metrics.file_score(true, found), strict=True))
    late = found.copy()
    late["onset_s"] += _FILE_DELAY_S
    by_250_ms = metrics.f1_score(true, late, metrics.match_live(true, late, metrics.SECOND_CHANCE_LATEST_S))
    figures |= {"pedal": metrics.pedal_accuracy(truth, estimate), "F1 by 250 ms": by_250_ms}
    return figures | _chord_figures(true, found, metrics.match_onsets(true, found))


def live_figures(truth: np.ndarray, estimate: np.ndarray) -> Figures:
    pairs = metrics.match_live(truth, estimate, metrics.SECOND_CHANCE_LATEST_S)
    figures = dict(zip(_LIVE_COLUMNS, metrics.live_score(truth, estimate), strict=True))
    return figures | {"F1 by 250 ms": metrics.f1_score(truth, estimate, pairs)} | _chord_figures(truth, estimate, pairs)


def midi_scorer(folder: Path) -> Scorer:
    """Scores another system's MIDI files, laid out like the recordings."""

    def score(recording: Recording) -> Figures:
        if (path := midi_beside(folder / recording.name)) is None:
            raise RtamtError(f"{folder} has no {recording.name.with_suffix('.mid')}")
        return _file_figures(recording.truth(Conditions()), read_midi(path))

    return score


def file_scorer(model: FileModel, sensitivity: float, conditions: Conditions) -> Scorer:
    """Scores the MIDI file that ``rtamt transcribe`` would write."""

    def score(recording: Recording) -> Figures:
        with tempfile.TemporaryDirectory() as scratch:
            path = recording.audio_path
            if conditions != Conditions():
                soundfile.write(path := Path(scratch, "spoiled.wav"), *recording.audio(conditions), "FLOAT")
            transcribe(path, model, sensitivity=sensitivity).save(midi := Path(scratch, "notes.mid"))
            return _file_figures(recording.truth(conditions), read_midi(midi))

    return score


def engine_scorer(model: LiveModel, options: dict[str, Any], conditions: Conditions) -> Scorer:
    """Live figures by when the messages came out, and file figures by the times that they claim."""

    def score(recording: Recording) -> Figures:
        audio, rate = recording.audio(conditions)
        truth = recording.truth(conditions)
        timed = stream(StreamingTranscriber(rate, model, **options), audio)
        claimed = _file_figures(truth, from_messages((message.time, message) for _, message in timed))
        return claimed | live_figures(truth.sustained(), from_messages(timed).sustained())

    return score


def jack_scorer(rig: Rig, options: Sequence[str], conditions: Conditions) -> Scorer:
    """Live figures from a new ``rtamt live`` for each clip, by when its messages reached the port."""

    def score(recording: Recording) -> Figures:
        audio, rate = recording.audio(conditions)
        with rig.live(options, stdout=subprocess.DEVNULL):
            rig.play(audio)
            rig.wait_played(len(audio) / rate)
        return live_figures(recording.truth(conditions).sustained(), from_messages(rig.messages()).sustained())

    return score


def _mean(rows: Sequence[Figures]) -> Figures:
    """Shares are pooled. A clip that has no such figure, as when it matched no notes to time, is left out of it."""

    def mean(values: list[float]) -> float:
        return float(np.average(values, weights=[getattr(each, "total", 1) for each in values])) if values else np.nan

    return {name: mean([row[name] for row in rows if np.isfinite(row[name])]) for name in rows[0]}


def group_means(clips: Rows) -> Rows:
    """From each clip's group and figures, each group's figures, and last their mean."""
    groups = dict.fromkeys(group for group, _ in clips)
    means = [(group, _mean([figures for each, figures in clips if each == group])) for group in groups]
    return [*means, ("mean", _mean([figures for _, figures in means]))]


def score_groups(recordings: Sequence[Recording], scorer: Scorer) -> Rows:
    clips = tqdm(recordings, unit="clip", leave=False, disable=None)
    return group_means([(recording.group, scorer(recording)) for recording in clips])


def side_by_side(means: Rows) -> Rows:
    """The figures that systems of every kind have."""
    return [
        (
            label,
            {
                name: row.get(name, np.nan)
                for name in (*_FILE_COLUMNS, "pedal", "F1 by 250 ms", "whole chords", "cut notes")
            },
        )
        for label, row in means
    ]
