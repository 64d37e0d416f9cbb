"""Endless labelled audio: some music, played on a new piano, in a new room."""

from dataclasses import dataclass, field

import numpy as np

from rtamt.notes import Performance, note_array
from train.data.clip import SAMPLE_RATE, Clip, log_uniform, pick, rms
from train.data.pianos import Piano
from train.render import acoustics, instrument, interference, music
from train.render.exercises import exercise, held_bass

_MUSIC = {"none": 0.09, "random": 0.11, "exercise": 0.25, "excerpt": 0.55}  # the share of each
# Each sound's share of the clips with a piano and of those with none, and its level under the piano's, in dB.
_INTERFERENCE = {
    "none": (0.5, 0.05, (0, 0)),
    "noise": (0.06, 0.25, (3, 35)),
    "talk": (0.2, 0.28, (-4, 14)),
    "voice": (0.03, 0.1, (0, 25)),
    "singing": (0.04, 0.12, (0, 20)),
    "metronome": (0.1, 0.1, (-6, 18)),
    "drums": (0.02, 0.1, (0, 20)),
    "backing": (0.02, 0, (3, 20)),
    "doubling": (0.03, 0, (4, 20)),
}
_CLOSE_SHARE = 0.4  # of those sounds are made so near the microphone that the room adds nothing
_BIN_BELOW_NOTE_DB = 7  # a note's loudness is near the level of its strongest CQT bin


def _under(rng: np.random.Generator, low_db: float, high_db: float) -> float:
    return 10 ** (-rng.uniform(low_db, high_db) / 20)


def _choose(rng: np.random.Generator, shares: dict[str, float]) -> str:
    return str(rng.choice(list(shares), p=np.array(list(shares.values())) / sum(shares.values())))


@dataclass(frozen=True)
class Renderer:
    """The material for rendering. All but the pianos may be empty."""

    pianos: list[Piano]
    collections: list[list[Performance]] = field(default_factory=list)
    rooms: list[np.ndarray] = field(default_factory=list)
    sounds: dict[str, list[np.ndarray]] = field(default_factory=dict)  # noise, talk, singing and drums
    knocks: list[np.ndarray] = field(default_factory=list)
    disturbance: float = 1  # scales the odds of another sound beside the piano
    held_bass_share: float = 0  # of the clips, before the usual music
    dry: bool = False  # the piano alone: no room, microphone or other sound

    def render(self, rng: np.random.Generator, length_s: float) -> Clip:
        samples, beat_s = round(length_s * SAMPLE_RATE), 60 / log_uniform(rng, 48, 160)
        beats_s = np.arange(rng.uniform(-beat_s, 0), length_s + 2 * beat_s + 1, beat_s)
        held = bool(self.held_bass_share) and rng.random() < self.held_bass_share
        performance = held_bass(rng, length_s) if held else self._music(rng, beats_s, length_s)
        audio, loudness_db = instrument.play(rng, self.pianos, performance, samples, slow_decay=held)
        has_piano = bool(audio.any())
        piano_rms = rms(audio) if has_piano else 1.0
        audio /= piano_rms
        if not self.dry:
            if self.knocks and rng.random() < 0.6:
                audio += instrument.action_noise(rng, self.knocks, performance, samples) / max(piano_rms, 1)
            odds = {name: row[0] if has_piano else row[1] for name, row in _INTERFERENCE.items()}
            kind = _choose(rng, odds | {"none": odds["none"] / self.disturbance})
            other = self.interference(rng, kind, performance, beats_s, samples)
            other *= _under(rng, *_INTERFERENCE[kind][2]) if has_piano else 1
            audio = self._recorded(rng, audio, other, has_piano=has_piano)
        gain = _under(rng, 12, 66)
        return Clip(audio * gain, performance, loudness_db + 20 * np.log10(gain / piano_rms) - _BIN_BELOW_NOTE_DB)

    def _music(self, rng: np.random.Generator, beats_s: np.ndarray, length_s: float) -> Performance:
        match _choose(rng, _MUSIC):
            case "none":
                return Performance(note_array([]))
            case "exercise":
                return exercise(rng, beats_s, length_s)
            case "excerpt" if self.collections:
                return music.excerpt(rng, self.collections, length_s)
        return music.improvise(rng, length_s)

    def interference(
        self, rng: np.random.Generator, kind: str, played: Performance, beats_s: np.ndarray, samples: int
    ) -> np.ndarray:
        """Where the data has no recording of a kind, a synthetic voice stands in."""
        match kind:
            case "none":
                return np.zeros(samples, np.float32)
            case "metronome":
                return interference.metronome(rng, beats_s, samples)
            case "backing":
                band = interference.synth(rng, interference.backing_notes(rng, played.notes, beats_s), samples)
                return band + rng.random() * self.interference(rng, "drums", played, beats_s, samples)
            case "doubling":  # rtamt's own notes, coming back from a loudspeaker
                notes, late_s = played.sustained(), rng.uniform(0.02, 0.05)
                for time in ("onset_s", "offset_s"):
                    notes[time] += late_s
                if pick(rng, ["synth", "piano"]) == "synth":
                    return interference.synth(rng, notes, samples)
                echo, _ = instrument.play(rng, self.pianos, Performance(notes), samples)
                return echo / rms(echo)
        if sounds := self.sounds.get(kind):
            return interference.recorded(rng, sounds, samples, pause_s=1.0 if kind == "noise" else 0.2)
        return interference.voice(rng, samples)

    def _recorded(
        self, rng: np.random.Generator, piano: np.ndarray, other: np.ndarray, *, has_piano: bool
    ) -> np.ndarray:
        """Through a room and a microphone."""
        dry_rms = rms(piano + other)
        far, close = (piano, other) if rng.random() < _CLOSE_SHARE else (piano + other, np.zeros_like(other))
        audio = acoustics.reverberate(rng, self.rooms, far)
        audio = acoustics.equalise(rng, audio * (rms(far) / rms(audio)) + close)
        audio *= dry_rms / rms(audio)
        if rng.random() < 0.88:
            audio += acoustics.hiss(rng, len(audio)) * _under(rng, 15 if rng.random() < 0.3 else 28, 65)
        if rng.random() < (0.1 if has_piano else 0.3):
            audio += acoustics.hum(rng, len(audio)) * (_under(rng, 15, 50) if has_piano else _under(rng, 0, 40))
        return acoustics.narrow(rng, acoustics.overload(rng, audio))
