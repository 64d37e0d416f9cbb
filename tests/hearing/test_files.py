"""What the shipped models must hear in a file. What they miss is listed in ``conftest.py``."""

import numpy as np
import pytest

import rtamt
from rtamt.assets import DEMO_CLIP
from rtamt.live.latency.clip import demo_notes
from rtamt.metrics import file_score
from rtamt.notes import note_array
from tests.helpers import piano


def test_onsets_are_finer_than_a_frame(transcribe_audio):
    played = note_array((0.3 + 0.2537 * n, 0.5 + 0.2537 * n, 55 + 7 * n % 24, 85) for n in range(20))
    found = transcribe_audio(piano(played.tolist())).notes
    assert found["pitch"].tolist() == played["pitch"].tolist()
    assert np.std(found["onset_s"] - played["onset_s"]) < 0.0028
    # Onsets that were rounded to frames would all lie at one place in theirs, whatever their spread.
    place = np.exp(2j * np.pi * found["onset_s"] / 0.01)
    assert abs(place.mean()) < 0.5 < abs(np.mean(place / np.exp(2j * np.pi * played["onset_s"] / 0.01)))
    assert np.abs(found["onset_s"] - played["onset_s"]).max() < 0.012


@pytest.mark.parametrize("model", ["bilstm", "lstm"])
def test_a_note_at_time_0_and_one_in_the_last_50_ms(transcribe_audio, model):
    audio = piano([(0.1, 0.6, 60, 90), (1.06, 1.5, 72, 90)])[1650:17650]
    notes = transcribe_audio(audio, model=model).notes
    assert notes["pitch"].tolist() == [60, 72]
    assert notes["onset_s"].tolist() == pytest.approx([0, 0.96], abs=0.015)
    assert notes["offset_s"].max() <= 1


def test_a_bass_note_held_20_s_is_one_note(transcribe_audio):
    time_s = np.arange(20 * 16000) / 16000
    audio = piano([(0, 20, 33, 100)])[: len(time_s)]
    # This SoundFont fades sooner than a real bass string, so hold its level up to a fall of 1.5 dB a second.
    envelope = np.interp(time_s, np.arange(20) + 0.5, audio.reshape(20, -1).std(axis=1))
    audio = audio * np.maximum(1, envelope[0] * 10 ** (-1.5 * time_s / 20) / envelope)
    (note,) = transcribe_audio(np.pad(audio, 8000)).sustained()
    assert (note["pitch"], note["onset_s"], note["offset_s"]) == (
        33,
        pytest.approx(0.5, abs=0.03),
        pytest.approx(20.5, abs=1),
    )


def test_the_pedal_is_heard_where_notes_ring_on_together(transcribe_audio):
    run = [48, 55, 60, 64, 67, 72, 76, 79, 74, 71]
    dry = [(0.3 + 0.2 * n, 0.42 + 0.2 * n, pitch, 80) for n, pitch in enumerate(run)]
    wet = [(3.3 + 0.2 * n, 6.0, pitch, 80) for n, pitch in enumerate(run)]
    result = transcribe_audio(piano(dry + wet))
    assert result.pedal_down(np.arange(0.5, 2.2, 0.1)).mean() < 0.3
    assert result.pedal_down(np.arange(3.8, 5.6, 0.1)).mean() > 0.7


def test_the_demo_clip_and_a_live_model(demo):
    assert file_score(demo_notes(), demo.sustained()).onset_f1 > 0.97
    assert file_score(demo_notes(), rtamt.transcribe(DEMO_CLIP, "lstm").notes).onset_f1 > 0.93
