"""Real recordings with their truth, laid out as MAESTRO or MAPS, as a source of clips."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from rtamt.decoding.velocity import DB_PER_VELOCITY
from rtamt.errors import RtamtError
from rtamt.midi.reader import read_midi
from rtamt.notes import Performance, note_array
from train.data.clip import SAMPLE_RATE, Clip, rms
from train.data.corpus import Split, split
from train.data.midi import cut
from train.data.sounds import AUDIO_SUFFIXES, files_under, midi_beside, open_sound, read_mono
from train.render import acoustics
from train.render.music import playable

_TRANSPOSITION = 3  # semitones, either way
_NOTE_BELOW_MUSIC_DB = 13  # a note of the usual velocity, against the RMS of the music round it


def truth_path(audio: Path) -> Path:
    truth = midi_beside(audio) or audio.with_suffix(".txt")
    if not truth.is_file():
        raise RtamtError(f"{audio} has no truth beside it: expected a .mid, .midi or .txt of the same name")
    return truth


def read_truth(path: Path) -> Performance:
    """MIDI, or MAPS's table of OnsetTime, OffsetTime and MidiPitch, whose notes get velocity 0 for unknown."""
    if path.suffix != ".txt":
        return read_midi(path)
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), start=1):
        fields = line.split()
        if not fields or fields[0].casefold() == "onsettime":
            continue
        try:
            onset_s, offset_s, pitch = map(float, fields)
            if not (0 <= onset_s <= offset_s < np.inf and pitch in range(128)):
                raise ValueError
        except ValueError:
            raise RtamtError(
                f"{path}, line {number}: expected onset, offset and MIDI pitch, not '{line[:60]}'"
            ) from None
        rows.append((onset_s, offset_s, int(pitch), 0))
    return Performance(note_array(rows))


def _maestro_split(table: Path, paths: Sequence[Path]) -> Split:
    rows = csv.DictReader(table.read_text("utf-8-sig", errors="replace").splitlines())
    rows.fieldnames = [name.strip().casefold() for name in rows.fieldnames or ()]
    try:
        part = {PureWindowsPath(row["audio_filename"].strip()).stem: row["split"].strip().casefold() for row in rows}
    except (KeyError, AttributeError) as error:
        raise RtamtError(f"{table} needs MAESTRO's columns 'split' and 'audio_filename'") from error
    for path in paths:
        if path.stem not in part:
            raise RtamtError(f"{table} has no row for {path}: add one, or move the file out of the folder")
        if part[path.stem] not in ("train", "validation", "test"):
            raise RtamtError(f"{table} puts {path.name} in '{part[path.stem]}', not in train, validation or test")
    return Split(*([path for path in paths if part[path.stem] == name] for name in ("train", "validation")))


def split_recordings(folder: Path, hold_out: Sequence[str]) -> Split:
    """By MAESTRO's own table where there is one, leaving its test set alone. Otherwise by top folder or file."""
    paths = files_under(folder, AUDIO_SUFFIXES)
    for path in paths:
        truth_path(path)
    if tables := sorted(folder.rglob("maestro*.csv")):
        parts = _maestro_split(tables[0], paths)
    else:
        tops = {path: path.relative_to(folder).parts[0] for path in paths}  # in MAPS, each is a piano
        parts = split(paths, hold_out, family=tops.__getitem__ if len(set(tops.values())) > 1 else str)
    if not parts.training or not parts.held_out:
        raise RtamtError(
            f"{folder} needs a recording to train on and another to validate on; it has {len(paths)} in all"
        )
    return parts


def _together(one: Performance, other: Performance) -> Performance:
    """Each has its own pedal, so the notes are lengthened and there is none. A key sounds while it does in either."""
    notes = np.sort(np.concatenate([one.sustained(), other.sustained()]), order=["pitch", "onset_s"])
    for pitch in np.unique(notes["pitch"]):
        same = notes["pitch"] == pitch
        notes["offset_s"][same] = np.maximum.accumulate(notes["offset_s"][same])
    return playable(notes, np.zeros((0, 2)))


@dataclass(frozen=True)
class _Recording:
    path: Path
    length_s: float
    truth: Performance


class Recordings:
    """Audio is read from disk clip by clip, so the folder may be far larger than memory."""

    def __init__(
        self, paths: Sequence[Path], label_shift_s: float = 0.0, *, evenly: bool = False, duet_share: float = 0.0
    ) -> None:
        """``label_shift_s`` is added to the times of the truth, for a labeller that runs early or late.

        Each second is as likely as any other or, ``evenly``, each recording. A duet is two stretches of one
        recording at once: real sound, as dense as the music that is hardest, with labels made where it was easy.
        """
        self._label_shift_s, self._duet_share = label_shift_s, duet_share
        self._recordings = []
        for path in paths:
            with open_sound(path) as file:
                self._recordings.append(_Recording(path, file.frames / file.samplerate, read_truth(truth_path(path))))
        lengths_s = np.array([1 if evenly else recording.length_s for recording in self._recordings]) + 1e-9
        self._odds = lengths_s / lengths_s.sum()

    def draw(self, rng: np.random.Generator, length_s: float) -> Clip:
        """A random stretch, transposed by playing it faster or slower, in a random room, at a random level."""
        recording = self._recordings[rng.choice(len(self._odds), p=self._odds)]
        semitones = int(rng.integers(-_TRANSPOSITION, _TRANSPOSITION + 1))
        speed = 2 ** ((semitones + rng.normal(0, 0.06)) / 12)
        audio, truth = self._stretch(rng, recording, length_s, speed)
        pedal_known = len(recording.truth.pedal_s) > 0
        if recording.length_s > 2 * length_s and rng.random() < self._duet_share:
            second, its_truth = self._stretch(rng, recording, length_s, speed)
            audio, truth, pedal_known = audio + second, _together(truth, its_truth), False
        has_sound = audio.any()
        if rng.random() < 0.5:
            audio = acoustics.reverberate(rng, [], audio)
        audio = acoustics.equalise(rng, audio)
        audio += acoustics.hiss(rng, len(audio)) * rms(audio) * 10 ** (-rng.uniform(25, 70) / 20)
        level_db = -rng.uniform(12, 66)
        if has_sound:
            audio *= 10 ** (level_db / 20) / rms(audio)
        truth.notes["pitch"] += semitones
        velocity = truth.notes["velocity"]
        within = velocity[truth.notes["onset_s"] > -1]
        usual = within.mean() if len(within) else 0
        loudness_db = level_db - _NOTE_BELOW_MUSIC_DB + DB_PER_VELOCITY * (velocity - usual)
        return Clip(audio, truth, loudness_db, pedal_known)

    def _stretch(
        self, rng: np.random.Generator, recording: _Recording, length_s: float, speed: float
    ) -> tuple[np.ndarray, Performance]:
        start_s = rng.uniform(0, max(0, recording.length_s - length_s * speed))
        audio = np.zeros(round(length_s * SAMPLE_RATE), np.float32)
        heard = read_mono(recording.path, round(SAMPLE_RATE / speed), start_s, length_s * speed)[: len(audio)]
        audio[: len(heard)] = heard
        return audio, cut(recording.truth, start_s - self._label_shift_s, length_s, 1 / speed)
