"""The real engine with a script for its network, so that tests of plumbing have exact answers.

``render`` writes notes into audio as a modem would: one carrier for each key, with its velocity as the amplitude.
``ScriptedFrames`` reads them back. A code counts once two frames agree on it and the pilot tone is there, so a
dropout in a real audio server delays a note but cannot change it. ``python -m tests.scripted`` is ``rtamt`` with it.
"""

from dataclasses import replace

import numpy as np

from rtamt.decoding.online import DecoderSettings
from rtamt.decoding.pedal import PedalSettings
from rtamt.decoding.velocity import DB_PER_VELOCITY, VelocityBlend
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.models import weights
from rtamt.networks.outputs import ONSET_WINDOW_S, FrameOutputs
from rtamt.notes import KEYS, LOWEST_PITCH

DELAY_S = {"fast": 0.015, "balanced": 0.02, "accurate": 0.05}  # of a strike at the start of a hop
CHORD = (60, 64, 67)
TUNE = [(0.2 + 0.25 * n, 0.4 + 0.25 * n, pitch, 50 + 5 * n) for n, pitch in enumerate((60, 62, 64, 65, 67, 48, 72, 84))]
_PILOT, _PEDAL, _FIRST_KEY = 1, 2, 3  # in cycles a hop. At 16 kHz, the highest pitch that fits is 97.
_PILOT_VELOCITY = 64
_STEP = 0.0003  # the amplitude of one step of velocity
_SURE = 30.0
_DECODER = DecoderSettings(blend=VelocityBlend(1, 0, 0, 1), pedal=PedalSettings(bias_share=0))


def render(notes, seconds=None, *, pedal=(), rate=16000):
    """Rows of (onset, offset, pitch, velocity), and of the pedal's (down, up). Leave 20 ms between repeats."""
    hop = round(rate / 100)
    seconds = max(offset_s for _, offset_s, *_ in notes) + 0.2 if seconds is None else seconds
    audio, early_s = np.zeros(round(seconds * rate)), DELAY_S["balanced"]  # only a strike can be dated back
    tones = [(0, seconds, _PILOT, _PILOT_VELOCITY), *((down - early_s, up - early_s, _PEDAL, 64) for down, up in pedal)]
    tones += [(on, off - early_s, pitch - LOWEST_PITCH + _FIRST_KEY, velocity) for on, off, pitch, velocity in notes]
    for start_s, end_s, cycles, velocity in tones:
        assert cycles < hop / 2
        place = np.arange(round(start_s * rate), min(len(audio), round(end_s * rate)))
        audio[place] += _STEP * velocity * np.sin(2 * np.pi * cycles * place / hop)
    return audio.astype(np.float32)


def held_chord(seconds, rate=16000, pedal=()):
    """``CHORD`` from 0.2 s, at velocity 90, and still down when the audio ends."""
    return render([(0.2, seconds + 1, pitch, 90) for pitch in CHORD], seconds, pedal=pedal, rate=rate)


def _code(window):
    """The velocity of each carrier from the pedal's up, or None if the window holds a change or no pilot."""
    spectrum = np.abs(np.fft.rfft(window))[: _FIRST_KEY + KEYS]
    if spectrum[_PILOT] < 1e-4:
        return None
    levels = spectrum[_PEDAL:] * _PILOT_VELOCITY / spectrum[_PILOT]
    whole = np.abs(levels - levels.round()).max() < 0.1
    return np.pad(levels.round(), (0, 1 + KEYS - len(levels))) if whole else None


class ScriptedFrames:
    def __init__(self, hop_s):
        self._hop_s = hop_s
        self._last_hop = self._last_code = None
        self._keys, self._pedal, self._age_s = np.zeros(KEYS), 0, np.full(KEYS, np.inf)

    def hop(self, samples):
        code = _code(samples)
        self._keys, self._pedal, self._age_s, outputs = self._read(code, self._hop_s)
        self._last_hop, self._last_code = samples, code
        return outputs

    def half_hop(self, samples):
        return self._read(_code(np.r_[self._last_hop[len(samples) :], samples]), self._hop_s / 2)[-1]

    def _read(self, code, step_s):
        keys, pedal, age_s, hinted = self._keys, self._pedal, self._age_s + step_s, False
        if code is not None and np.array_equal(code, self._last_code):
            age_s = np.where((code[1:] > 0) & (code[1:] != keys), self._hop_s + step_s, age_s)
            pedal, keys = code[0], code[1:]
        elif code is not None:
            hinted = code[1:] > keys
        onset = np.where(age_s < ONSET_WINDOW_S, _SURE, np.where(hinted, -4, -_SURE))
        age = np.where(hinted, self._hop_s, np.minimum(age_s, 1) + 1e-9)
        frame, down, zeros = np.where(keys, _SURE, -_SURE), np.full(KEYS, _SURE if pedal else -_SURE), np.zeros(KEYS)
        loudness_db = DB_PER_VELOCITY * (keys - 64)
        return keys, pedal, age_s, FrameOutputs(onset, frame, age, keys, loudness_db, zeros - _SURE, zeros, down)

    def follow(self, other):
        vars(self).update(vars(other))

    def spectrum_db(self):
        return np.pad(np.repeat(np.where(self._keys, -30.0, -100), 3), (0, 30), constant_values=-100)


def install(set_attribute):
    """Make every live engine a scripted one. The shipped names then stand for models with no weights."""
    load_model = weights.load_model

    def load(name):
        return (
            replace(weights.ARCHITECTURES[name], decoder=_DECODER) if name in weights.LIVE_MODELS else load_model(name)
        )

    set_attribute(weights, "load_model", load)
    set_attribute(
        StreamingTranscriber, "_open_frames", lambda engine, *_: ScriptedFrames(engine.hop_samples / engine.sample_rate)
    )


if __name__ == "__main__":
    from rtamt.cli.main import main

    install(setattr)
    main()
