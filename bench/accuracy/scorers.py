"""Accuracy on a folder of recordings: score each clip, average each group, then average the groups."""

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from bench.accuracy.recordings import Conditions, Recording
from bench.accuracy.streaming import stream
from bench.report import Figures, Rows
from bench.rigs.jack_server import Rig
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.metrics import file_score, live_score, pedal_accuracy
from rtamt.midi.reader import from_messages, read_midi
from rtamt.models.weights import FileModel, LiveModel
from rtamt.notes import Performance
from rtamt.offline.transcription import transcribe
from train.data.sounds import midi_beside

Scorer = Callable[[Recording], Figures]

_LIVE_COLUMNS = ("precision", "recall", "live F1", "live frame F1", "delay p50 ms", "delay p90 ms", "velocity r")
_FILE_COLUMNS = ("onset F1", "+offset F1", "+velocity F1", "frame F1")


def _file_figures(truth: Performance, estimate: Performance) -> Figures:
    """Of a whole file. The pedal is scored only where the truth has it."""
    figures = dict(zip(_FILE_COLUMNS, file_score(truth.sustained(), estimate.sustained()), strict=True))
    return figures | {"pedal": pedal_accuracy(truth, estimate)}


def live_figures(truth: np.ndarray, estimate: np.ndarray) -> Figures:
    return dict(zip(_LIVE_COLUMNS, live_score(truth, estimate), strict=True))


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


def engine_scorer(model: LiveModel, sensitivity: float, response: str, conditions: Conditions) -> Scorer:
    """Live figures by when the messages came out, and file figures by the times that they claim."""

    def score(recording: Recording) -> Figures:
        audio, rate = recording.audio(conditions)
        truth = recording.truth(conditions)
        timed = stream(StreamingTranscriber(rate, model, sensitivity=sensitivity, response=response), audio)
        claimed = from_messages((message.time, message) for _, message in timed)
        return live_figures(truth.sustained(), from_messages(timed).sustained()) | _file_figures(truth, claimed)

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
    """A clip that has no such figure, as when it matched no notes to time, is left out of that figure."""
    known = {name: [row[name] for row in rows if np.isfinite(row[name])] for name in rows[0]}
    return {name: float(np.mean(values)) if values else np.nan for name, values in known.items()}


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
    return [(label, {name: row.get(name, np.nan) for name in (*_FILE_COLUMNS, "pedal")}) for label, row in means]
