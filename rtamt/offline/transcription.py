"""``rtamt.transcribe`` and its result."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.midi.reader import is_midi, read_midi
from rtamt.midi.writer import as_midi
from rtamt.models.weights import FileModel, Model, load_model
from rtamt.notes import LOWEST_PITCH, Performance, note_array
from rtamt.offline import formats, passes
from rtamt.offline.recording import Recording
from rtamt.options import NoteOptions
from rtamt.score.arrange import Score, notate
from rtamt.score.musicxml import as_musicxml
from rtamt.score.options import ScoreOptions
from rtamt.score.quantised_midi import as_quantised_midi


@dataclass(frozen=True, kw_only=True, eq=False)
class Transcription(Performance):
    """A recording's ``notes`` and ``pedal_s``, with the options that made them."""

    options: NoteOptions
    path: Path
    recording: Recording | None = field(repr=False)  # a MIDI file has none

    @property
    def tuning_hz(self) -> float:
        """The piano's A4: as given, or else as estimated."""
        return self.options.tuning_hz

    @property
    def duration_s(self) -> float:
        return self.recording.duration_s if self.recording else float(self.notes["offset_s"].max(initial=0))

    @property
    def damaged(self) -> bool:
        """The file is cut short or partly unreadable, and these are the notes of what it holds."""
        return bool(self.recording and self.recording.damaged)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        tempo_bpm: float | None = None,
        meter: str | None = None,
        key: str | None = None,
        grid: str | None = None,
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
            title: a score's. Without it, the input's name.
            quantize: give a MIDI file the score's rhythm, and a tempo map that follows the player.
            truth: colours a picture's hits, misses and false notes.
            overwrite: replace an existing file, which is otherwise an error.

        Returns:
            The score, if one was made. It has the ``tempo_bpm``, ``metre`` and ``key`` that were used.
        """
        path = Path(path)
        kind, notation, score = formats.format_of(path), ScoreOptions(tempo_bpm, meter, key, grid), None
        formats.require_writable(path, overwrite=overwrite)
        if formats.needs_score(path, notation, quantize=quantize):
            score = notate(self, notation)
            content = self._notated(score, kind, self.path.stem if title is None else title)
        elif kind == "png":
            if self.recording is None:
                raise RtamtError(f"cannot draw {path}: the picture shows a recording, and {self.path} is MIDI")
            from rtamt.offline.picture import draw  # Matplotlib is slow to import

            content = draw(self, truth, self.recording, self.options)
        elif kind == "csv":
            content = formats.as_csv(self)
        else:
            content = as_midi(self, self.options.midi_channel, tempo_bpm or 120)
        write_atomically(path, content)
        return score

    def _notated(self, score: Score, kind: str, title: str) -> bytes:
        if kind == "mid":
            return as_quantised_midi(score, self.options.midi_channel)
        if kind == "musicxml":
            return as_musicxml(score, title)
        from rtamt.score.engraving import engrave  # its libraries are large

        return engrave(as_musicxml(score, title), kind)


def transcribe(
    path: str | os.PathLike[str],
    model: str | os.PathLike[str] | Model = "bilstm",
    *,
    sensitivity: float = NoteOptions.sensitivity,
    tuning_hz: float | None = None,
    note_range: tuple[int, int] = NoteOptions.note_range,
    transpose: int = NoteOptions.transpose,
    midi_channel: int = NoteOptions.midi_channel,
    velocity_curve: float = NoteOptions.velocity_curve,
    channel: int | None = None,
    progress: passes.Progress = lambda _share: None,
) -> Transcription:
    """The notes and pedal of a piano recording, or of a MIDI file. The musical options are ``StreamingTranscriber``'s.

    Args:
        tuning_hz: the piano's A4. Without it, it is estimated, within half a semitone of 440 Hz.
        channel: the one audio channel to hear, from 1. Without it, those that carry sound are mixed.
        progress: called now and then with the share that is done, from 0 to 1.

    Raises:
        RtamtError: for a value out of range, or a file or model that cannot be read.
    """
    given_hz = NoteOptions.tuning_hz if tuning_hz is None else tuning_hz
    options = NoteOptions(sensitivity, given_hz, note_range, transpose, midi_channel, velocity_curve)
    path = Path(path)
    if is_midi(path):
        heard, recording = read_midi(path), None
    else:
        model = model if isinstance(model, Model) else load_model(model)
        recording = Recording(path, channel)
        if tuning_hz is None:
            options = replace(options, tuning_hz=recording.tuning_hz)
        if isinstance(model, FileModel):
            heard = passes.both_ways(model, recording, sensitivity, options.tuning_hz, progress)
        else:
            heard = passes.as_if_live(model, recording, sensitivity, options.tuning_hz, progress)
    notes = note_array(
        (onset_s, offset_s, note, options.velocity_for(velocity))
        for onset_s, offset_s, pitch, velocity in heard.notes.tolist()
        if (note := options.note_for(pitch - LOWEST_PITCH)) is not None
    )
    return Transcription(notes, heard.pedal_s, options=options, path=path, recording=recording)
