"""``rtamt.transcribe`` and its result."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtamt.files import write_atomically
from rtamt.notes import LOWEST_PITCH, Performance, note_array
from rtamt.offline import formats, passes
from rtamt.offline.recording import Recording
from rtamt.options import NoteOptions
from rtamt.weights import FileModel, Model, load_model


@dataclass(frozen=True, kw_only=True, eq=False)
class Transcription(Performance):
    """A recording's ``notes`` and ``pedal_s``, with the options that made them."""

    options: NoteOptions
    recording: Recording = field(repr=False)

    @property
    def tuning_hz(self) -> float:
        """The piano's A4: as given, or else as estimated."""
        return self.options.tuning_hz

    @property
    def duration_s(self) -> float:
        return self.recording.duration_s

    @property
    def damaged(self) -> bool:
        """The file is cut short or partly unreadable, and these are the notes of what it holds."""
        return self.recording.damaged

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        tempo_bpm: float = 120,
        truth: Performance | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write a ``.mid``, ``.csv`` or ``.png``, atomically.

        Args:
            tempo_bpm: a MIDI file's tempo. It moves the bar lines, and not the notes.
            truth: colours a picture's hits, misses and false notes.
            overwrite: replace an existing file, which is otherwise an error.
        """
        path = Path(path)
        formats.require_tempo(tempo_bpm)
        formats.require_writable(path, overwrite=overwrite)
        if path.suffix.lower() == ".png":
            from rtamt.offline.picture import draw  # Matplotlib is slow to import

            content = draw(self, truth, self.recording, self.options)
        elif path.suffix.lower() == ".csv":
            content = formats.as_csv(self)
        else:
            content = formats.as_midi(self, self.options.midi_channel, tempo_bpm)
        write_atomically(path, content)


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
    """The notes and pedal of a piano recording. The musical options are ``StreamingTranscriber``'s.

    Args:
        tuning_hz: the piano's A4. Without it, it is estimated, within half a semitone of 440 Hz.
        channel: the one audio channel to hear, from 1. Without it, those that carry sound are mixed.
        progress: called now and then with the share that is done, from 0 to 1.

    Raises:
        RtamtError: for a value out of range, or a file or model that cannot be read.
    """
    given_hz = NoteOptions.tuning_hz if tuning_hz is None else tuning_hz
    options = NoteOptions(sensitivity, given_hz, note_range, transpose, midi_channel, velocity_curve)
    model = model if isinstance(model, Model) else load_model(model)
    recording = Recording(Path(path), channel)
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
    return Transcription(notes, heard.pedal_s, options=options, recording=recording)
