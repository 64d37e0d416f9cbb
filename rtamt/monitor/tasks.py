"""The slow work on takes. The monitor runs each of these apart, so only those that need JAX import it."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtamt import backend
from rtamt.errors import RtamtError
from rtamt.midi.reader import read_midi
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance
from rtamt.options import LiveOptions, NoteOptions

if TYPE_CHECKING:
    from rtamt.monitor.sound import Sound
    from rtamt.offline.transcription import Transcription
    from rtamt.score.options import ScoreOptions

Progress = Callable[[float], object]

_TEMPO_BPM = 120  # as a live take has
_SEAM_S = 0.01  # so that the live part's pedal is up before the refined part's goes down


def on_cpu(task: Callable[..., Any], *args: Any) -> Any:
    """Run a task that needs JAX, in a new process. A GPU is left to the live engine, which cannot wait its turn."""
    backend.prepare("cpu")
    return task(*args)


def _transcribe(source: Any, **options: Any) -> "Transcription":
    from rtamt.offline.transcription import transcribe

    return transcribe(source, **options)


def refine(sound: "Sound | Path", lost_s: float, live: Path, options: LiveOptions, progress: Progress) -> bytes:
    """A take as the file model hears it. The first ``lost_s`` have no sound, and keep the notes of ``live``."""
    from rtamt.monitor.sound import as_samples
    from rtamt.offline.recording import SAMPLE_RATE

    musical = {field.name: getattr(options, field.name) for field in fields(NoteOptions)}
    if options.tuning_hz == NoteOptions.tuning_hz:  # never set, so it is estimated
        musical["tuning_hz"] = None
    if isinstance(sound, Path):
        heard: Performance = _transcribe(sound, progress=progress, **musical)
    else:
        heard = _transcribe(as_samples(sound, SAMPLE_RATE), sample_rate=SAMPLE_RATE, progress=progress, **musical)
    if lost_s:
        before, after = read_midi(live).between(0, lost_s - _SEAM_S), heard.later(lost_s)
        heard = Performance(np.r_[before.notes, after.notes], np.r_[before.pedal_s, after.pedal_s])
    return as_midi(heard, options.midi_channel, _TEMPO_BPM)


def transcribe_upload(path: Path, progress: Progress) -> tuple[bytes, tuple[str, ...]]:
    """A dropped file's MIDI, and what there is to say about it. One that is MIDI already is kept as it is."""
    heard = _transcribe(path, progress=progress)
    if not len(heard.notes):
        raise RtamtError("no piano note was found in it")
    if heard.recording is None:
        return path.read_bytes(), ()
    return as_midi(heard, heard.options.midi_channel, _TEMPO_BPM), heard.notices


def engrave(take: Path, suffix: str, title: str, options: "ScoreOptions") -> tuple[bytes, dict[str, Any]]:
    """A score's file, and the metre, key and tempo that it has."""
    with tempfile.TemporaryDirectory() as scratch:
        score = _transcribe(take).save(path := Path(scratch, f"score{suffix}"), title=title, **asdict(options))
        assert score
        used = {"meter": str(score.metre), "key": str(score.key), "tempo_bpm": round(score.tempo_bpm)}
        return path.read_bytes(), used


def playable(take: Path) -> bytes:
    """As JSON: each note's onset, offset, pitch and velocity, and when the pedal lets it end."""
    heard = read_midi(take)
    notes = zip(heard.notes.tolist(), heard.sustained()["offset_s"].tolist(), strict=True)
    rows = [(round(on, 3), round(off, 3), pitch, touch, round(end, 3)) for (on, off, pitch, touch), end in notes]
    return json.dumps(rows).encode()


def summarise(takes: list[Path], report: Callable[[Path, float | None, int | None], object]) -> None:
    """Report each one's length and number of notes, or None for both if it cannot be read."""
    for path in takes:
        try:
            notes = read_midi(path).notes
        except Exception:  # one odd file must not hold up the rest
            report(path, None, None)
        else:
            report(path, round(float(notes["offset_s"].max(initial=0)), 1), len(notes))
