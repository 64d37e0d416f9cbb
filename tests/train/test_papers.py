"""The published networks, as presets of the trainer."""

import itertools
import json

import jax
import numpy as np
import pytest
import soundfile

from bench.accuracy.papers import papers
from bench.report import Report
from rtamt.live.latency.clip import demo_notes
from rtamt.midi.writer import as_midi
from rtamt.notes import Performance, note_array
from tests.helpers import SOUNDFONT, assert_one_line, demo_audio, run
from train.loop.config import TrainConfig
from train.loop.trainer import Trainer, read_log
from train.papers import material, saputra, telila
from train.papers.classifier import Classifier
from train.papers.frames import FOLDS, Frames, Piece, frame_scores, split_fold
from train.papers.presets import PRESETS, SAPUTRA
from train.papers.task import FrameTask


def noise(rng, frames, bins=4):
    return Piece(rng.normal(size=(frames, bins)).astype(np.float16), rng.random((frames, 88)) < 0.1)


def dense(*widths):
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def test_the_networks_have_the_papers_sizes():
    def size(name):
        preset = PRESETS[name]
        inputs = np.zeros((1, preset.run + 2 * preset.context, 252))
        shapes = jax.eval_shape(lambda: preset.network.init(jax.random.key(0), inputs, False))
        return sum(shape.size for shape in jax.tree.leaves(shapes))

    cnn = dense(5 * 25, 50) + dense(3 * 5 * 50, 50) + dense(9800, 1000, 200, 88)
    lstm = dense(252 + 256, 1024) + 2 * dense(512, 1024) + dense(256, 88)
    bilstm = 2 * dense(252 + 256, 1024) + 4 * dense(768, 1024) + dense(512, 88)
    expected = [88 * dense(252, 100, 1), dense(252, 256, 256, 256, 88), cnn, cnn, lstm, bilstm]
    assert [size(name) for name in SAPUTRA] == expected


def test_folds_test_each_piece_once_and_never_train_on_it():
    pieces = [Piece(np.full((2, 1), number), np.zeros((2, 88), bool)) for number in range(23)]
    tested = []
    for fold in range(FOLDS):
        parts = [np.unique(part.features).tolist() for part in split_fold(pieces, fold)]
        assert sorted(number for part in parts for number in part) == list(range(23))
        assert all(parts)
        tested += parts[2]
    assert sorted(tested) == list(range(23))


def test_a_window_is_centred_and_weighted_and_sees_no_other_piece():
    rng = np.random.default_rng(0)
    frames = Frames.of([noise(rng, 5), noise(rng, 9)])
    inputs, roll, weight = Classifier("saputra-cnn-weighted", {}, 0, 1).examples(frames, np.array([6]))
    np.testing.assert_array_equal(inputs[0], np.r_[np.zeros((2, 4)), frames.features[5:10]])
    np.testing.assert_array_equal(roll[0], frames.roll[6:7])
    assert weight == 9 * frames.roll[6].sum() + 1


def test_runs_answer_for_every_frame_of_each_piece_alone():
    rng = np.random.default_rng(0)
    pieces = [noise(rng, 130), noise(rng, 7)]
    classifier = Classifier.untrained("saputra-bilstm", Frames.of(pieces), 0)
    classifier.params["Dense_12"]["bias"] *= 0
    together = classifier.predict(Frames.of(pieces))
    assert 0.2 < together.mean() < 0.8
    np.testing.assert_array_equal(together, np.concatenate([classifier.predict(Frames.of([p])) for p in pieces]))


def test_scores_are_micro_averaged():
    truth, guess = np.array([[1, 1, 0], [0, 1, 0], [1, 0, 0]], bool), np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    assert list(frame_scores(truth, guess).values()) == pytest.approx([1, 0.5, 2 / 3, 1 / 3])


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    rng = np.random.default_rng(0)
    training, stopping = Frames.of([noise(rng, 30)]), Frames.of([noise(rng, 300)])
    task = FrameTask(Classifier.untrained("saputra-mlp", training, 0), training, stopping, 256)
    config = TrainConfig(0, 5000, 0.01, 16, 1, patience=30)
    Trainer(task, config, tmp_path).run(budget_s=1e9, checkpoint_s=0, validate_every=10)
    losses = [line["held_out_loss"] for line in read_log(tmp_path)]
    assert np.argmin(losses) == len(losses) - 4
    kept = task.validate(Classifier.load(tmp_path / "weights.npz").params)
    assert kept["held_out_loss"] == pytest.approx(min(losses))
    assert Trainer(task, config, tmp_path).finished


def test_features_and_labels_agree_in_time_and_pitch():
    time_s = np.arange(48000) / 16000
    audio = (np.sin(2 * np.pi * 440 * time_s) * (time_s > 1)).astype(np.float32)
    features, roll = saputra.piece(audio, Performance(note_array([(1, 2, 69, 80)])))
    assert features[45].argmax() == 3 * 48
    assert np.flatnonzero(roll[:, 48])[0] == pytest.approx(np.argmax(features[:, 3 * 48] > -7), abs=1)


def test_songs_have_every_chord_type_and_register_and_their_silence_can_be_left_out(tmp_path):
    notes = telila.compose(np.random.default_rng(0), 900)
    chords = [notes["pitch"][notes["onset_s"] == onset] for onset in np.unique(notes["onset_s"])]
    assert {tuple(chord - chord[0]) for chord in chords} == set(telila.CHORDS.values())
    assert set(notes["pitch"]) == set(range(36, 108))
    (whole,), (sounding,) = (material.songs(SOUNDFONT, [0], 40, tmp_path, silent_frames=kept) for kept in (1, 0))
    assert 0.7 * len(whole.roll) < len(sounding.roll) < len(whole.roll)


def test_one_command_trains_five_folds_on_recordings_and_the_bench_scores_them(tmp_path, monkeypatch):
    (folder := tmp_path / "maps").mkdir()
    for number in range(5):
        soundfile.write(folder / f"{number}.wav", demo_audio()[:48000], 16000)
        (folder / f"{number}.mid").write_bytes(as_midi(Performance(demo_notes()), 1, 120))
    options = ["--preset", "saputra-dnn", "--recordings", folder, "--validation-clips", 1, "--out", tmp_path / "run"]
    result = run("train", *options, "--five-folds", "--steps", 100, "--validate-every", 100)
    assert "mean of the folds" in result.stdout, result.stderr
    assert json.loads((tmp_path / "run/fold-5/test.json").read_text())["test"]["F1"] > 0.9

    monkeypatch.setattr("bench.accuracy.papers.ARCHITECTURES", ["bilstm"])
    papers(report := Report(), [tmp_path / "run/fold-1"], None, 0, [folder])
    ((preset, shipped),) = report.tables.values()
    assert preset[1]["real F %"] > 90
    assert shipped[1]["real F %"] > 80
    report.save(tmp_path / "papers")
    assert_one_line(run("train", *options, "--init", "lstm"), "--init does not go with --preset")
