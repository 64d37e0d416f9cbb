"""What a player meets at home: unpedalled block chords, a metronome, and somebody talking."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.accuracy.recordings import Conditions, Recording, find_recordings
from bench.accuracy.streaming import stream
from bench.report import Figures
from rtamt import metrics
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.midi.reader import from_messages
from rtamt.models.weights import LiveModel
from rtamt.notes import Performance
from train.data.clip import rms
from train.data.sounds import AUDIO_SUFFIXES, files_under, read_mono

HELD_OUT_SPEECH = "speech_[78]*"
TALKED_OVER = "maestro"


def _heard(model: LiveModel, options: dict[str, Any], audio: np.ndarray, rate: int) -> Performance:
    return from_messages(stream(StreamingTranscriber(rate, model, **options), audio))


def _staged(model: LiveModel, options: dict[str, Any], folder: Path) -> tuple[Figures, float]:
    """The share of chords that are whole, and counts over all of a folder's clips. Also their minutes."""
    totals, chords = np.zeros(4), []
    for recording in find_recordings(folder):
        (audio, rate), truth = recording.audio(Conditions()), recording.truth(Conditions()).sustained()
        heard = _heard(model, options, audio, rate)
        pairs = metrics.match_live(truth, heard.notes, metrics.SECOND_CHANCE_LATEST_S)
        totals += len(audio) / rate / 60, len(heard.notes), len(heard.notes) - len(pairs), len(heard.pedal_s)
        chords.append(metrics.whole_chords(truth, pairs))
    minutes, notes, false, presses = totals
    whole = sum(share * share.total for share in chords if share.total) / max(1, sum(share.total for share in chords))
    return {"whole": whole, "notes": notes, "false": false, "presses": presses}, minutes


def _talking(
    model: LiveModel, options: dict[str, Any], recordings: Sequence[Recording], speech: list[Path]
) -> Iterator[float]:
    """Each clip gets the next stretch of the speech, at its own RMS."""
    spoken = 0.0
    for recording in recordings:
        audio, rate = recording.audio(Conditions())
        talk = np.concatenate([read_mono(path, rate) for path in speech])
        talk = talk.take(round(spoken * rate) + np.arange(len(audio)), mode="wrap")
        spoken += len(audio) / rate
        heard = _heard(model, options, audio + talk * np.float32(rms(audio) / rms(talk)), rate)
        yield metrics.live_score(recording.truth(Conditions()).sustained(), heard.sustained()).f1


def at_home(model: LiveModel, options: dict[str, Any], recordings: Sequence[Recording], beside: Path) -> Figures:
    """Those figures whose material is in ``beside``: staged/chords, staged/metronome and noise."""
    figures = {}
    if (folder := beside / "staged/chords").is_dir():
        counts, minutes = _staged(model, options, folder)
        figures["staged whole chords"] = counts["whole"]
        figures["their false notes"] = counts["false"] / max(1, counts["notes"])
        figures["false presses a minute"] = counts["presses"] / minutes
    if (folder := beside / "staged/metronome").is_dir():
        counts, minutes = _staged(model, options, folder)
        figures["metronome notes a minute"] = counts["false"] / minutes
    speech = [path for path in files_under(beside / "noise", AUDIO_SUFFIXES) if path.match(HELD_OUT_SPEECH)]
    if speech and (clips := [recording for recording in recordings if recording.group == TALKED_OVER]):
        figures["talking"] = float(np.mean(list(_talking(model, options, clips, speech))))
    return figures
