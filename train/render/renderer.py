"""Endless labelled audio: a score, played on a new piano, in a new room."""

from dataclasses import dataclass

import numpy as np

from rtamt.notes import Performance, note_array
from train.data.clip import SAMPLE_RATE, Clip, rms
from train.data.pianos import Piano
from train.render import acoustics, instrument, music

_NO_PIANO_SHARE = 0.11
_RANDOM_SHARE = 0.15
_BIN_BELOW_NOTE_DB = 7  # a note's loudness is near the level of its strongest CQT bin


@dataclass(frozen=True)
class Renderer:
    """The material for rendering. All but the pianos may be empty."""

    pianos: list[Piano]
    collections: list[list[Performance]]
    rooms: list[np.ndarray]
    noises: list[np.ndarray]
    knocks: list[np.ndarray]
    dry: bool = False  # the piano alone: no room, microphone or other sound

    def render(self, rng: np.random.Generator, length_s: float) -> Clip:
        samples = round(length_s * SAMPLE_RATE)
        performance = self._score(rng, length_s)
        audio, loudness_db = instrument.play(rng, self.pianos, performance, samples)
        has_piano = bool(audio.any())
        piano_rms = rms(audio) if has_piano else 1.0
        audio /= piano_rms

        def below(low_db: float, high_db: float) -> float:
            return 10 ** (-rng.uniform(low_db, high_db) / 20)

        def levelled(audio: np.ndarray) -> Clip:
            gain = below(12, 66)
            return Clip(audio * gain, performance, loudness_db + 20 * np.log10(gain / piano_rms) - _BIN_BELOW_NOTE_DB)

        if self.dry:
            return levelled(audio)
        if self.knocks and rng.random() < 0.6:
            audio += instrument.action_noise(rng, self.knocks, performance, samples) / max(piano_rms, 1)
        if rng.random() < (0.2 if has_piano else 0.92):
            recorded = self.noises and rng.random() < 0.8
            other = acoustics.household(rng, self.noises, samples) if recorded else acoustics.voice(rng, samples)
            audio += other * (below(5, 35) if has_piano else 1)
        dry_rms = rms(audio)
        if has_piano or rng.random() < 0.6:  # people often talk close to the microphone
            audio = acoustics.reverberate(rng, self.rooms, audio)
        audio = acoustics.equalise(rng, audio)
        audio *= dry_rms / rms(audio)
        if rng.random() < 0.88:
            audio += acoustics.hiss(rng, samples) * below(15 if rng.random() < 0.3 else 28, 65)
        if rng.random() < (0.1 if has_piano else 0.3):
            audio += acoustics.hum(rng, samples) * (below(15, 50) if has_piano else below(0, 40))
        return levelled(acoustics.narrow(rng, acoustics.overload(rng, audio)))

    def _score(self, rng: np.random.Generator, length_s: float) -> Performance:
        chance = rng.random()
        if chance < _NO_PIANO_SHARE:
            return Performance(note_array([]))
        if chance < _NO_PIANO_SHARE + _RANDOM_SHARE or not self.collections:
            return music.improvise(rng, length_s)
        return music.excerpt(rng, self.collections, length_s)
