import mir_eval
import numpy as np
import pytest

from rtamt.metrics import cut_notes, file_score, frame_f1, live_score, match_live, pedal_accuracy, whole_chords
from rtamt.notes import Performance, note_array


def test_the_live_window_runs_from_20_ms_early_to_100_ms_late():
    truth = note_array([(1, 2, 60, 80)])
    scores = [live_score(truth, note_array([(at, 2, 60, 80)])).f1 for at in (0.979, 0.98, 1.1, 1.101)]
    assert scores == [0, 1, 1, 0]


def test_live_figures():
    truth = note_array([(1, 2, 60, 40), (2, 3, 62, 60), (3, 4, 64, 80), (4, 5, 65, 80)])
    heard = note_array([(1.01, 2, 60, 10), (1.05, 2, 60, 99), (2.02, 3, 62, 20), (3.06, 4, 64, 30), (4, 5, 66, 9)])
    score = live_score(truth, heard)
    assert (score.precision, score.recall, score.f1) == pytest.approx((3 / 5, 3 / 4, 2 / 3))
    assert (score.delay_median_ms, score.delay_p90_ms, score.velocity_correlation) == pytest.approx((20, 52, 1))


@pytest.mark.parametrize("seed", range(10))
def test_live_matching_finds_as_many_pairs_as_mir_eval_can(seed):
    rng = np.random.default_rng(seed)
    truth, heard = (note_array((at, 9, 60, 1) for at in rng.uniform(0, 3, 40)) for _ in range(2))
    assert len(match_live(truth, heard)) == len(
        mir_eval.util.match_events(truth["onset_s"] + 0.04, heard["onset_s"], 0.06)
    )


def test_frames_count_up_to_the_last_true_note_end():
    assert frame_f1(note_array([(0, 1, 60, 1)]), note_array([(0.5, 9, 60, 1)])) == pytest.approx(2 / 3)


def test_file_figures():
    truth = note_array([(0, 1, 60, 30), (1, 2, 62, 90)])
    assert file_score(truth, truth) == (1, 1, 1, 1)
    assert file_score(truth, note_array([(0.04, 0.5, 60, 30), (1, 2, 62, 90)]))[:3] == (1, 0.5, 1)
    assert file_score(truth, note_array([])) == (0, 0, 0, 0)


def test_the_pedal_lengthens_notes_up_to_the_next_strike():
    notes = note_array([(0, 0.4, 60, 1), (0.2, 1, 62, 1), (1.5, 1.6, 62, 1), (1.7, 4, 64, 1)])
    assert Performance(notes, np.array([[0.5, 3]])).sustained()["offset_s"].tolist() == [0.4, 1.5, 3, 4]


@pytest.mark.parametrize("seed", range(10))
def test_file_figures_are_mir_evals(seed):
    rng = np.random.default_rng(seed)
    onset_s = rng.uniform(1, 9, 150)
    rows = np.c_[onset_s, onset_s + rng.uniform(0.3, 1, 150), rng.integers(60, 66, 150), rng.integers(30, 100, 150)]
    truth = note_array(map(tuple, rows))
    found = note_array(map(tuple, (rows + rng.normal(0, [0.03, 0.08, 0, 6], rows.shape))[20:]))
    true, estimate = (
        (np.c_[each["onset_s"], each["offset_s"]], mir_eval.util.midi_to_hz(each["pitch"]), each["velocity"])
        for each in (truth, found)
    )
    notes = mir_eval.transcription.precision_recall_f1_overlap
    expected = notes(*true[:2], *estimate[:2], offset_ratio=None)[2], notes(*true[:2], *estimate[:2])[2]
    weighed = mir_eval.transcription_velocity.precision_recall_f1_overlap(*true, *estimate, offset_ratio=None)[2]
    assert file_score(truth, found)[:3] == pytest.approx((*expected, weighed))


def test_pedal_accuracy_weighs_up_and_down_alike():
    notes = note_array([(0, 10, 60, 1)])
    truth = Performance(notes, np.array([[0, 9]]))
    assert pedal_accuracy(truth, Performance(notes, np.array([[0, 10]]))) == 0.5
    assert pedal_accuracy(truth, Performance(notes, np.array([[0, 4.5]]))) == pytest.approx(0.75)
    assert np.isnan(pedal_accuracy(Performance(notes), truth))


def test_a_chord_is_four_strikes_within_40_ms_of_its_first_and_is_whole_by_250_ms():
    onsets_s = [1, 1.01, 1.02, 1.04, 1.05, 2, 2, 2, 2, 3, 3, 3.03, 3.05]
    truth = note_array((at, 9, 40 + n, 80) for n, at in enumerate(onsets_s))
    heard = note_array((at + (0.26 if n in (4, 5) else 0.25), 9, 40 + n, 80) for n, at in enumerate(onsets_s))
    share = whole_chords(truth, match_live(truth, heard, 0.25))
    assert (share, share.total) == (0.5, 2)


def test_a_cut_note_lasts_under_half_of_its_first_one_and_a_half_seconds():
    lengths_s = [(0.39, 0.01), (0.5, 0.24), (0.5, 0.26), (9, 0.74), (9, 0.76), (9, 9)]
    truth, heard = (note_array((0, pair[side], 40 + n, 80) for n, pair in enumerate(lengths_s)) for side in (0, 1))
    share = cut_notes(truth, heard, match_live(truth, heard))
    assert (share, share.total) == (0.4, 5)
