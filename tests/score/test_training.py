"""The scores' readers, the simulated player, the trainer and the benchmark."""

import json
import zipfile
from dataclasses import replace

import mido
import numpy as np
import optax
import pytest

from bench.score import performed, simulated
from rtamt import RtamtError
from rtamt.midi.writer import as_midi
from rtamt.score import hands, networks
from rtamt.score.arrange import notate
from rtamt.score.musicxml import as_musicxml
from rtamt.score.options import Metre, ScoreOptions
from tests.score.music import MINUET, play, seconds
from train import reader
from train.loop.trainer import HELD_OUT_LOSS
from train.score import player, tasks
from train.score.corpus import read_corpus
from train.score.sections import LEFT, RIGHT, UNKNOWN, Sign

WRITTEN = sorted((at, pitch, size, staff) for staff, hand in enumerate(MINUET) for at, size, pitch in hand)


def rows(section):
    return section.notes[["start", "pitch", "length", "staff"]].tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    midi = mido.MidiFile(ticks_per_beat=480)
    metre, key = mido.MetaMessage("time_signature", numerator=3), mido.MetaMessage("key_signature", key="G")
    midi.add_track().extend([metre, key, mido.MetaMessage("set_tempo", tempo=540000)])
    for name, part in zip(("Piano right", "Piano left"), MINUET, strict=True):
        events = [(round(480 * (at + size * end)), 70 * (1 - end), key) for at, size, key in part for end in (0, 1)]
        track, last = midi.add_track(name), 0
        for tick, velocity, pitch in sorted(events):
            track.append(mido.Message("note_on", note=pitch, velocity=velocity, time=tick - last))
            last = tick
    folder = tmp_path_factory.mktemp("scores")
    for name in ("minuet", "bach_846"):  # the second is among the performances that are scored
        midi.save(folder / f"{name}.mid")
    return folder


@pytest.fixture(scope="module")
def minuet(folder):
    (section,) = read_corpus([folder])
    return section


def test_a_sequenced_file_gives_its_score(minuet):
    assert (minuet.metre, minuet.fifths, minuet.quarter_s) == (Metre(3, 4), 1, pytest.approx(0.54))
    assert rows(minuet) == WRITTEN


def test_musicxml_gives_its_score(tmp_path):
    score = notate(play([*MINUET[0], *MINUET[1]]), ScoreOptions(120, "3/4", "G"))
    with zipfile.ZipFile(tmp_path / "minuet.mxl", "w") as archive:
        archive.writestr("score.xml", as_musicxml(score, ""))
    (section,) = read_corpus([tmp_path])
    assert (section.metre, section.fifths, section.quarter_s) == (Metre(3, 4), 1, 0.5)
    (piece,) = score.pieces
    assert rows(section) == sorted(
        (chord.start, piece.notes["pitch"][index], chord.end - chord.start, staff)
        for staff, voices in enumerate(piece.staves)
        for voice in voices
        for chord in voice
        for index in chord.notes
    )


def test_kern_gives_its_pickup_voices_ties_and_signs(tmp_path):
    bar = "=\n*\t*^\n.\t8qcc#\t.\n4.BB- 4.F\t8dd'\t[4.f\n.\t8ee\t.\n.\t8r\t.\n"
    bar += "4.C;\t4.ggT\t8f]\n.\t.\t4e\n*\t*v\t*v\n"
    head = "**kern\t**kern\n*k[b-]\t*k[b-]\n*M6/8\t*M6/8\n*MM120\t*MM120\n8r\t8a\n"
    (tmp_path / "song.krn").write_text(head + 9 * bar + "*-\t*-\n")
    (section,) = read_corpus([tmp_path])
    assert (section.metre, section.fifths, section.quarter_s) == (Metre(6, 8), -1, 0.5)
    assert section.notes[["start", "length", "pitch", "staff", "signs"]].tolist()[:10] == [
        *((2.5, 0.5, 69, RIGHT, 0), (3, 1.5, 46, LEFT, 0), (3, 1.5, 53, LEFT, 0), (3, 2, 65, RIGHT, 0)),
        *((3, 0, 73, RIGHT, Sign.GRACE), (3, 0.5, 74, RIGHT, Sign.STACCATO), (3.5, 0.5, 76, RIGHT, 0)),
        *((4.5, 1.5, 48, LEFT, Sign.FERMATA), (4.5, 1.5, 79, RIGHT, Sign.TRILL), (5, 1, 64, RIGHT, 0)),
    ]


def test_a_folder_with_no_scores_is_refused(tmp_path):
    with pytest.raises(RtamtError, match="found no score"):
        read_corpus([tmp_path])


@pytest.mark.parametrize("seed", range(20))
def test_the_player_keeps_each_note_with_its_place_in_the_score(minuet, seed):
    played = player.play(np.random.default_rng(seed), minuet, 0, 200)
    notes, real = played.performance.notes, played.written["staff"] != UNKNOWN
    assert (np.diff(played.clock) > 0).all()
    assert (np.diff(notes["onset_s"]) >= 0).all()
    assert (np.diff(played.performance.pedal_s.ravel()) >= 0).all()
    assert real.sum() > 0.75 * len(WRITTEN)
    assert notes["pitch"][real].tolist() == played.written["pitch"][real].tolist()
    np.testing.assert_allclose(notes["onset_s"], np.interp(played.written["start"], *played.clock), atol=0.25)


def test_the_trainer_makes_weights_that_the_reader_can_use(minuet, tmp_path, monkeypatch):
    task, config = reader.NETWORKS["parts"]
    monkeypatch.setitem(reader.NETWORKS, "parts", (task, replace(config, steps=100, clips=2, frames=48)))
    monkeypatch.setattr(tasks, "optimiser", lambda: optax.adam(0.5))  # Muon is slow to compile
    weights = reader.train_network("parts", [minuet], reader.STEPS, 0, tmp_path)
    monkeypatch.setattr(networks, "shipped", lambda: networks.Networks(weights))
    played = simulated.excerpt(minuet, 0)
    assert np.mean((hands.read_parts(played.performance).left > 0) == (played.written["staff"] == LEFT)) > 0.85


def test_the_tasks_are_those_of_the_shipped_weights(minuet):
    shipped, shapes = networks.shipped().weights, {}
    for kind, config in reader.NETWORKS.values():
        task = kind([minuet], replace(config, clips=1, frames=96))
        shapes |= {name: each.shape for name, each in task.first_params.items()}
        if kind is not tasks.PartsTask:  # which is trained above
            trained = {name: shipped[name] for name in task.first_params}
            assert task.validate(trained)[HELD_OUT_LOSS] < 0.5 * task.validate(task.first_params)[HELD_OUT_LOSS]
    assert shapes == {name: each.shape for name, each in shipped.items()}


def test_the_benchmark_scores_a_simulated_performance(minuet):
    (_, figures), _ = simulated.compare([minuet])
    assert min(figures.values()) > 0.9


def test_the_benchmark_reads_our_own_files_back_and_tells_right_from_wrong(tmp_path):
    beats_s = seconds(np.arange(48))
    right = {"beats_s": list(beats_s), "downbeats_s": list(beats_s[::3]), "meter": "3/8", "key_fifths": 1}
    wrong = {"beats_s": list(beats_s[::2]), "downbeats_s": list(beats_s[1::3]), "meter": "6/8", "key_fifths": 0}
    for name, truth in (("right", right), ("wrong", wrong)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "take.mid").write_bytes(as_midi(play([*MINUET[0], *MINUET[1]]), 1, 120))
        (tmp_path / name / "take.json").write_text(json.dumps(truth))
    (_, good), (_, bad) = performed.compare(performed.annotated(tmp_path), None)
    assert list(good.values()) == [1, 1, 1, 1, 0]
    assert list(bad.values()) == pytest.approx([2 / 3, 0, 0, 0, 0], abs=0.01)
