"""The file decoder, on outputs that are made up from known notes."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from rtamt.decoding import offline
from rtamt.decoding.evidence import Block, EvidenceGatherer
from rtamt.decoding.velocity import VelocityBlend
from rtamt.networks.outputs import ONSET_WINDOW_S, BilstmOutputs, FrameOutputs
from rtamt.notes import KEYS, LOWEST_PITCH, Performance, note_array

SETTINGS = offline.FileDecoderSettings(pedal_bias_share=0, blend=VelocityBlend(1, 0, 0, 1))
ENDS_S = np.arange(1, 601) / 100


def outputs_for(played):
    onset, frame, held, age_s, velocity = np.zeros((5, len(ENDS_S), KEYS))
    for (onset_s, up_s, pitch, touch), damped_s in zip(
        played.notes.tolist(), played.sustained()["offset_s"], strict=True
    ):
        after, times_s = np.s_[onset_s < ENDS_S, pitch - LOWEST_PITCH], ENDS_S[onset_s < ENDS_S]
        age_s[after], velocity[after] = times_s - onset_s, touch
        onset[after], frame[after], held[after] = age_s[after] < ONSET_WINDOW_S, times_s < damped_s, times_s < up_s
    pedal = np.tile(played.pedal_down(ENDS_S)[:, None], KEYS)
    onset, frame, held, pedal = (16.0 * truth - 8 for truth in (onset, frame, held, pedal))
    return BilstmOutputs(FrameOutputs(onset, frame, age_s, velocity, *np.zeros((3, *onset.shape)), pedal), held)


def decode(outputs, cuts=(), sensitivity=0.5, settings=SETTINGS):
    gatherer = EvidenceGatherer(0.01, settings.min_repeat_s)
    for part in np.split(np.arange(len(ENDS_S)), cuts):
        final = jax.tree.map(lambda array, part=part: array[part], outputs)
        gatherer.add([Block(np.arange(KEYS), final)])
    return offline.decode(gatherer.finish(6.0), settings, sensitivity)


@pytest.mark.parametrize("seed", range(5))
def test_true_outputs_give_the_notes_with_exact_strikes_however_they_are_split(seed):
    rng = np.random.default_rng(seed)
    strikes = [
        (at + rng.uniform(0, 0.1), pitch) for pitch in rng.choice(88, 9, False) + 21 for at in np.arange(0, 5, 0.5)
    ]
    notes = note_array((at, at + rng.uniform(0.06, 0.35), pitch, rng.integers(1, 128)) for at, pitch in strikes)
    played = Performance(notes, np.array([[1, 2.2], [2.4, 3]]) + rng.uniform(0, 0.01))
    found = decode(outputs_for(played), np.sort(rng.integers(1, 600, 7)))
    assert found.notes[["pitch", "velocity"]].tolist() == notes[["pitch", "velocity"]].tolist()
    np.testing.assert_allclose(found.notes["onset_s"], notes["onset_s"], atol=1e-6)
    np.testing.assert_allclose(found.notes["offset_s"], notes["offset_s"], atol=0.0101)
    np.testing.assert_allclose(found.pedal_s, played.pedal_s, atol=0.006)


def test_one_sure_frame_starts_no_note_and_one_doubtful_frame_ends_none():
    outputs = outputs_for(Performance(note_array([(1.003, 3, 60, 80)])))
    outputs.frame.onset_logit[400, 50] = 20
    outputs.frame.frame_logit[150, 60 - LOWEST_PITCH] = -20
    assert decode(outputs).notes.tolist() == [pytest.approx((1.003, 3, 60, 80), abs=0.006)]


def test_sensitivity_decides_a_doubtful_strike():
    outputs = outputs_for(Performance(note_array([(1.003, 3, 60, 80)])))
    outputs.frame.onset_logit[:] = outputs.frame.onset_logit.clip(max=0)
    assert [len(decode(outputs, sensitivity=each).notes) for each in (0.2, 0.8)] == [0, 1]


def test_a_doubtful_strike_is_a_note_in_a_chord_and_none_on_its_own():
    played = note_array([(1.003, 2, pitch, 80) for pitch in (48, 60, 64, 67)] + [(3.003, 4, 48, 80)])
    outputs = outputs_for(Performance(played))
    doubtful = outputs.frame.onset_logit[:, 48 - LOWEST_PITCH]
    doubtful[:] = doubtful.clip(max=-0.7)
    assert decode(outputs).notes["pitch"].tolist() == [60, 64, 67]
    assert decode(outputs, settings=replace(SETTINGS, chord_allowance=1)).notes["pitch"].tolist() == [48, 60, 64, 67]
