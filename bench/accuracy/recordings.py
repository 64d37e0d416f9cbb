"""The recordings to score, and the ways in which a test can spoil them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from tqdm import tqdm

from rtamt.errors import RtamtError
from rtamt.midi.reader import read_midi
from rtamt.models.weights import LiveModel
from rtamt.notes import Performance
from train.data.midi import cut
from train.data.sounds import AUDIO_SUFFIXES, files_under, midi_beside, open_sound, read_mono
from train.notes.replay import Replay, record


@dataclass(frozen=True)
class Conditions:
    sample_rate: int | None = None
    peak_db: float | None = None
    clip_db: float = 0.0
    piano_hz: float = 440.0


@dataclass(frozen=True)
class Recording:
    name: Path  # the audio's path within the folder
    audio_path: Path
    truth_path: Path

    @property
    def group(self) -> str:
        return self.name.parent.as_posix()

    def truth(self, conditions: Conditions) -> Performance:
        return cut(read_midi(self.truth_path), 0, np.inf, stretch=440 / conditions.piano_hz)

    def audio(self, conditions: Conditions) -> tuple[np.ndarray, int]:
        """The samples and their rate. A piano is retuned by playing its recording slower or faster."""
        with open_sound(self.audio_path) as file:
            own_rate = file.samplerate
        rate = conditions.sample_rate or own_rate
        audio = soxr.resample(read_mono(self.audio_path, own_rate), own_rate * conditions.piano_hz / 440, rate)
        peak = np.abs(audio).max(initial=1e-9)
        if conditions.clip_db:
            audio, peak = np.clip(audio / peak * 10 ** (conditions.clip_db / 20), -1, 1), 1
        if conditions.peak_db is not None:
            audio = audio / peak * 10 ** (conditions.peak_db / 20)
        return audio.astype(np.float32), rate


def find_recordings(folder: Path) -> list[Recording]:
    recordings = []
    for path in files_under(folder, AUDIO_SUFFIXES):
        if (truth := midi_beside(path)) is None:
            raise RtamtError(f"{path} has no MIDI file of the same name beside it")
        recordings.append(Recording(path.relative_to(folder), path, truth))
    if not recordings:
        raise RtamtError(f"{folder} holds no recordings: expected GROUP/NAME.flac with GROUP/NAME.mid")
    return recordings


def replays(
    model: LiveModel, recordings: Sequence[Recording], *, half_hops: bool = False
) -> Iterator[tuple[str, np.ndarray, Replay]]:
    """Each recording's group, its true notes lengthened by the pedal, and the model's outputs."""
    for recording in tqdm(recordings, unit="clip", leave=False, disable=None):
        replay = record(model, *recording.audio(Conditions()), half_hops=half_hops)
        yield recording.group, recording.truth(Conditions()).sustained(), replay
