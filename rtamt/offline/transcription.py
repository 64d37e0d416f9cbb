"""``rtamt.transcribe`` and its result."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING

import numpy as np

from rtamt.atomic import write_atomically
from rtamt.audio.array import AudioArray
from rtamt.audio.file import AudioFile
from rtamt.errors import RtamtError, counted
from rtamt.midi.reader import drum_notes, from_midi
from rtamt.midi.smf import MidiFile
from rtamt.midi.writer import as_midi
from rtamt.notes import LOWEST_PITCH, Performance, note_array, note_name
from rtamt.offline import formats
from rtamt.offline.inputs import Source, as_path, open_input, span
from rtamt.offline.recording import Recording
from rtamt.options import NoteOptions
from rtamt.score.arrange import Score, notate
from rtamt.score.musicxml import as_musicxml, piece_by_piece
from rtamt.score.options import ScoreOptions
from rtamt.score.quantised_midi import as_quantised_midi

if TYPE_CHECKING:
    from rtamt.models.weights import Model

# Heard around a span, so that a note that rings into it is not taken for a new one, and its last is heard whole.
_LEAD_S, _TAIL_S = 3.0, 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Transcription(Performance):
    """A recording's ``notes`` and ``pedal_s``, with the options that made them."""

    options: NoteOptions
    path: Path | None  # an array has none
    recording: Recording | None = field(repr=False)  # a MIDI file has none
    start_s: float  # of what was transcribed, on the input's own clock, as every time is
    end_s: float
    damaged: bool  # the file is cut short or partly unreadable, and these are the notes of what it holds
    notices: tuple[str, ...]  # a line for each thing that was left out, or chosen

    @property
    def tuning_hz(self) -> float:
        """The piano's A4: as given, or else as estimated."""
        return self.options.tuning_hz

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        tempo_bpm: float | None = None,
        meter: str | None = None,
        key: str | None = None,
        grid: str | None = None,
        pickup: float | str | None = None,
        paper: str = ScoreOptions.paper,
        pedal_marks: bool = True,
        title: str | None = None,
        quantize: bool = False,
        truth: Performance | None = None,
        overwrite: bool = False,
    ) -> Score | None:
        """Write a ``.mid``, ``.csv``, ``.png``, ``.musicxml``, ``.pdf`` or ``.svg``, atomically.

        Args:
            tempo_bpm: roughly the player's tempo, for a score. For plain MIDI it is the file's
                tempo, 120 unless given, and moves the bar lines but not the notes.
            meter: for a score, such as ``"6/8"``.
            key: for a score, such as ``"Eb"`` or ``"F#m"``.
            grid: a score's shortest values, such as ``"16"`` or ``"16,8t"``.
            pickup: the beats from a score's first note to its first barline, such as ``0`` or ``"1/2"``.
            paper: for a PDF or an SVG: ``"a4"``, ``"letter"``, ``"a3"`` or ``"9x12"``.
            pedal_marks: whether a score shows the pedal.
            title: a score's. Without it, the input's name.
            quantize: give a MIDI file the score's rhythm, and a tempo map that follows the player.
            truth: colours a picture's hits, misses and false notes.
            overwrite: replace an existing file, which is otherwise an error.

        Returns:
            The score, if one was made. It has the ``tempo_bpm``, ``metre`` and ``key`` of its first piece, and
            ``pieces``, each with its own.
        """
        path = as_path(path)
        for name, text in (("meter", meter), ("key", key), ("grid", grid), ("title", title)):
            _require_type(name, text, str | None, "text")
        _require_type("paper", paper, str, "text")
        for name, switch in (("pedal_marks", pedal_marks), ("quantize", quantize), ("overwrite", overwrite)):
            _require_type(name, switch, int | np.bool_, "true or false")
        _require_type("truth", truth, Performance | None, "notes, such as rtamt.transcribe gives for a MIDI file")
        kind, score = formats.format_of(path), None
        notation = ScoreOptions(tempo_bpm, meter, key, grid, pickup, paper, bool(pedal_marks))
        formats.require_writable(path, overwrite=overwrite)
        if formats.needs_score(path, notation, quantize=quantize):
            score = notate(self, notation, self.start_s)
            content = self._notated(score, kind, title if title is not None else self.path.stem if self.path else "")
        elif kind == "png":
            if self.recording is None:
                raise RtamtError(f"cannot draw {path}: the picture shows a recording, and the input is MIDI")
            from rtamt.offline.picture import draw  # Matplotlib is slow to import

            span_s = self.start_s, self.end_s
            truth = truth and truth.between(*span_s)
            content = draw(self, truth, self.recording, self.options, span_s, self.path.name if self.path else "")
        elif kind == "csv":
            content = formats.as_csv(self)
        else:
            content = as_midi(self, self.options.midi_channel, tempo_bpm or 120)
        try:
            write_atomically(path, content)
        except OSError as error:
            raise RtamtError(f"cannot write {path}: {error.strerror}") from error
        return score

    def _notated(self, score: Score, kind: str, title: str) -> bytes:
        if kind == "mid":
            return as_quantised_midi(score, self.options.midi_channel)
        if kind == "musicxml":
            return as_musicxml(score, title)
        from rtamt.score.engraving import engrave  # its libraries are large

        return engrave(piece_by_piece(score, title), kind, score.options.paper)


def _require_type(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise RtamtError(f"{name} must be {wanted}, not {value!r:.40}")


def transcribe(
    path: Source,
    model: "str | os.PathLike[str] | Model" = "bilstm",
    *,
    sample_rate: float | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    sensitivity: float = NoteOptions.sensitivity,
    tuning_hz: float | None = None,
    note_range: tuple[int, int] | None = None,
    transpose: int = NoteOptions.transpose,
    midi_channel: int = NoteOptions.midi_channel,
    velocity_curve: float = NoteOptions.velocity_curve,
    channel: int | None = None,
    progress: Callable[[float], object] = lambda _share: None,
) -> Transcription:
    """The notes and pedal of a piano recording, or of a MIDI file. The musical options are ``StreamingTranscriber``'s.

    Args:
        path: a file's name, an open binary file, or samples of shape (n,) or (n, channels).
        sample_rate: of samples, in Hz, from 4,000 to 768,000.
        start_s: leave out the notes that are struck before this. Times stay on the input's own clock.
        end_s: leave out the notes that are struck from this on, and end the others by it.
        tuning_hz: the piano's A4. Without it, it is estimated, within half a semitone of 440 Hz.
        note_range: without it, the piano's 88 keys, or every note of a take.
        channel: the one audio channel to hear, from 1. Without it, those that carry sound are mixed.
        progress: called now and then with the share that is done, from 0 to 1.

    Raises:
        RtamtError: for a value out of range, or a file or model that cannot be read.
    """
    given_hz = NoteOptions.tuning_hz if tuning_hz is None else tuning_hz
    keys = NoteOptions.note_range if note_range is None else note_range
    options = NoteOptions(sensitivity, given_hz, keys, transpose, midi_channel, velocity_curve)
    start_s, end_s = span(start_s, end_s)
    if not callable(progress):
        raise RtamtError(f"progress must be a function, not {progress!r:.40}")
    content, name, file_path = open_input(path, sample_rate)
    notices = []
    if isinstance(content, MidiFile):
        heard, recording = from_midi(content), None
        length_s = float(heard.notes["offset_s"].max(initial=0))
        if content.is_take and note_range is None:  # it may have been transposed off the keyboard
            options = replace(options, note_range=(0, 127))
        if drums := drum_notes(content):
            notices.append(f"{name}: left out {counted(drums, 'note')} on channel 10, as drums")
    else:
        heard, recording = _hear(content, model, sensitivity, tuning_hz, channel, (start_s, end_s), progress)
        length_s = recording.start_s + recording.duration_s
        options = replace(options, tuning_hz=recording.tuning_hz if tuning_hz is None else tuning_hz)
        if isinstance(content, AudioFile) and content.tracks > 1:
            notices.append(f"{name}: heard sound track {content.track + 1} of {content.tracks}")
    if start_s and start_s >= length_s:
        raise RtamtError(f"{name} ends before the start, at {start_s:g} s")
    heard, end_s = heard.between(start_s, end_s), min(end_s, length_s)
    notes = note_array(
        (onset_s, offset_s, note, options.velocity_for(velocity))
        for onset_s, offset_s, pitch, velocity in heard.notes.tolist()
        if (note := options.note_for(pitch - LOWEST_PITCH)) is not None
    )
    if content.damaged:
        notices.append(f"{name} is cut short or damaged: transcribed the {end_s - start_s:.1f} s that it holds")
    if outside := len(heard.notes) - len(notes):
        limits = "-".join(map(note_name, options.note_range)) + ", or transposed past MIDI's notes" * bool(transpose)
        notices.append(f"{name}: left out {counted(outside, 'note')} outside the range {limits}")
    if recording and recording.has_sound and not len(heard.notes):
        notices.append(f"{name} has sound, but no piano note was found in it")
    return Transcription(
        notes,
        heard.pedal_s,
        options=options,
        path=file_path,
        recording=recording,
        start_s=start_s,
        end_s=end_s,
        damaged=content.damaged,
        notices=tuple(notices),
    )


def _hear(
    audio: AudioFile | AudioArray,
    model: "str | os.PathLike[str] | Model",
    sensitivity: float,
    tuning_hz: float | None,
    channel: int | None,
    span_s: tuple[float, float],
    progress: Callable[[float], object],
) -> tuple[Performance, Recording]:
    from rtamt.models import weights  # JAX takes a second to import, and MIDI needs none of it
    from rtamt.offline import passes

    model = model if isinstance(model, weights.Model) else weights.load_model(model)
    # From a whole second, so that the frames fall where they do in the whole recording.
    recording = Recording(audio, channel, max(0, math.floor(span_s[0] - _LEAD_S)), span_s[1] + _TAIL_S)
    tuning_hz = recording.tuning_hz if tuning_hz is None else tuning_hz
    if isinstance(model, weights.FileModel):
        heard = passes.both_ways(model, recording, sensitivity, tuning_hz, progress)
    else:
        heard = passes.as_if_live(model, recording, sensitivity, tuning_hz, progress)
    return heard.later(recording.start_s), recording
