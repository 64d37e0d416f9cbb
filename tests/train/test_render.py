"""The renderer: its music, its piano and what sounds beside it."""

from dataclasses import replace

import numpy as np
import pytest

from rtamt.live.latency.clip import demo_notes
from rtamt.metrics import whole_chords
from rtamt.notes import Performance, note_array
from train.render import exercises, instrument, interference


@pytest.mark.parametrize("seed", range(6))
def test_a_rendered_note_has_its_labels_time_and_pitch(renderers, seed):
    pitch = 57 + 5 * seed
    score = Performance(note_array([(0.5, 1.0, pitch, 80)]))
    audio, _ = instrument.play(np.random.default_rng(seed), renderers[seed % 2].pianos, score, 32000)
    assert not audio[:8000].any()
    assert np.abs(audio[8000:8320]).max() > 0.2 * np.abs(audio).max() > np.abs(audio[24000:]).max()
    partial = np.abs(np.fft.rfft(audio)).argmax() / 2 / (440 * 2 ** ((pitch - 69) / 12))
    assert partial == pytest.approx(round(partial), rel=0.03)


def test_a_loud_string_often_rings_on_through_a_soft_restrike_and_always_stops_with_its_damper(renderers):
    notes = note_array([(0, 0.1, 60, 110), (0.3, 0.4, 60, 20)])
    kept = []
    for seed in range(30):
        audio, _ = instrument.play(
            np.random.default_rng(seed), renderers[0].pianos, Performance(notes, np.array([[0, 1.0]])), 48000
        )
        kept.append(audio[14000:16000].std() / audio[2800:4800].std())
        assert audio[44000:].std() < 0.01 * audio[:4800].std()
    assert np.percentile(kept, 75) > 3 * np.percentile(kept, 10)


def test_rendering_is_seeded_finite_and_reaches_every_key(renderers):
    clips = [renderers[0].render(np.random.default_rng(seed), 2.0) for seed in range(700)]
    assert all(clip.audio.shape == (32000,) and np.isfinite(clip.audio).all() for clip in clips)
    assert {pitch for clip in clips for pitch in clip.truth.notes["pitch"]} == set(range(21, 109))
    np.testing.assert_array_equal(renderers[0].render(np.random.default_rng(7), 2.0).audio, clips[7].audio)


@pytest.mark.parametrize("kind", ["noise", "talk", "voice", "singing", "metronome", "drums", "backing", "doubling"])
def test_each_kind_of_interference_sounds_at_about_the_pianos_level(renderers, kind):
    played, beats_s = Performance(demo_notes()), np.arange(-0.1, 7, 0.5)
    for seed in range(6):
        audio = renderers[0].interference(np.random.default_rng(seed), kind, played, beats_s, 80000)
        assert audio.shape == (80000,)
        assert 0.02 < audio.std() < 3
        if kind == "doubling":
            assert not audio[: round(0.42 * 16000)].any() and audio[: round(0.46 * 16000)].any()


def test_a_metronome_clicks_on_its_beats():
    for seed in range(30):
        audio = interference.metronome(np.random.default_rng(seed), np.array([-0.4, 0.1, 0.6]), 16000)
        assert not audio[:1600].any() and not audio[7000:9600].any()
        assert np.abs(audio[1600:1760]).max() > 1 < np.abs(audio[9600:9760]).max()


def test_exercises_are_playable_and_hold_what_concert_music_lacks():
    played = [exercises.exercise(np.random.default_rng(seed), np.arange(-0.2, 15, 0.7), 12) for seed in range(80)]
    unpedalled = [each.sustained() for each in played if not len(each.pedal_s)]
    assert 40 < len(unpedalled) < 70
    assert all((np.diff(each.pedal_s.ravel()) > 0).all() for each in played)
    assert all((notes["offset_s"] > notes["onset_s"]).all() for notes in unpedalled)
    assert sum(whole_chords(notes, np.zeros((0, 2), int)).total for notes in unpedalled) > 200
    assert sum((notes["offset_s"] - notes["onset_s"] > 2.5).sum() for notes in unpedalled) > 100


def test_a_share_of_the_clips_can_be_long_notes_in_the_bass(renderers):
    held = replace(renderers[0], held_bass_share=1)
    notes = np.concatenate([held.render(np.random.default_rng(seed), 2.0).truth.notes for seed in range(20)])
    assert 30 < np.median(notes["pitch"]) < 40
    assert (notes["offset_s"] - notes["onset_s"]).min() >= 2
