"""``rtamt.transcribe``, with the shipped weights."""

import csv
import itertools
from dataclasses import replace

import mido
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import rtamt
from rtamt.metrics import file_score, match_onsets
from rtamt.midi.reader import read_midi
from rtamt.models.weights import load_model
from rtamt.notes import Performance, note_array
from rtamt.offline import picture, segments, sparse
from tests.helpers import assert_every_note_ends, demo_audio, piano


def every_key(model):
    return replace(model, network=replace(model.network, proposal_width=0))


@pytest.mark.parametrize("model", ["bilstm", "lstm"])
@pytest.mark.parametrize("samples", [0, 1, 32000])
def test_no_sound_gives_a_valid_empty_file(transcribe_audio, tmp_path, model, samples):
    result = transcribe_audio(np.full(samples, 0.5 * (samples == 1)), model=model)
    for suffix in ("mid", "csv", "png") if model == "bilstm" else ["mid"]:
        result.save(tmp_path / f"out.{suffix}")
    assert all(message.is_meta for message in mido.MidiFile(tmp_path / "out.mid"))
    assert not result.damaged


def test_a_batch_of_segments_gives_what_one_at_a_time_does(monkeypatch):
    """A GPU takes batches, of every key. The last one here ends in a short segment."""
    monkeypatch.setattr(segments, "_EVERY_KEY_BLOCKS", 4)
    model, audio = every_key(load_model("bilstm")), demo_audio()[: 5 * 16000]
    single, batched = (
        np.concatenate(
            [
                each.final.frame.onset_logit
                for some in segments.bilstm_blocks(model, iter([audio]), 5, 440, batch)
                for each in some
            ]
        )
        for batch in (1, 3)
    )
    assert len(single) == 13 * segments.BLOCK_FRAMES
    np.testing.assert_allclose(batched, single, atol=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_the_segments_own_blocks_are_the_recording_once_and_each_has_its_neighbours_overlap(seed):
    rng = np.random.default_rng(seed)
    audio = rng.random(rng.integers(1, 1500)).astype("f4")
    cut = list(segments._segments(iter([audio]), 1, int(rng.integers(3, 12))))
    own = np.concatenate([each.hops[each.own] for each in cut]).ravel()
    assert 20 <= len(own) - len(audio) < 60
    np.testing.assert_array_equal(own, np.pad(audio, (0, len(own) - len(audio))))
    for one, following in itertools.pairwise(cut):
        np.testing.assert_array_equal(one.hops[-6:], following.hops[:6])
        assert len(one.hops) - one.own.stop == following.own.start == 3


def test_skipping_the_keys_that_are_not_proposed_loses_no_note_even_of_a_cluster(transcribe_audio, monkeypatch):
    counts, chosen = [], sparse._chosen
    monkeypatch.setattr(sparse, "_chosen", lambda margins: counts.append((keys := chosen(margins)).size) or keys)
    run = [(0.3 + 0.05 * n, 3, 30 + 3 * n // 2, 80) for n in range(44)]
    audio = np.r_[piano(run), demo_audio()[: 4 * 16000]]
    some = transcribe_audio(audio).notes
    assert min(counts) < 16 < 24 < max(counts)
    every = transcribe_audio(audio, model=every_key(load_model("bilstm"))).notes
    assert len(every) > 44
    assert file_score(every, some).onset_f1 > 0.97


def test_where_the_segments_fall_changes_nothing(transcribe_audio, demo, monkeypatch):
    """The clip slides past their edges in steps of whole frames, so strikes and held notes cross them."""
    monkeypatch.setattr(segments, "SEGMENT_BLOCKS", 11)
    for frames in (1, 7, 13, 211, 390):
        notes = transcribe_audio(np.r_[np.zeros(160 * frames), demo_audio()]).sustained()
        for time in ("onset_s", "offset_s"):
            notes[time] -= frames / 100
        pairs = match_onsets(demo.notes, notes)
        assert len(pairs) == len(notes) == len(demo.notes)
        np.testing.assert_allclose(notes["onset_s"][pairs[:, 1]], demo.notes["onset_s"][pairs[:, 0]], atol=0.005)
        assert file_score(demo.sustained(), notes).frame_f1 > 0.95


@pytest.mark.parametrize("tuning_hz", [432, 440, 446])
def test_tuning_is_estimated(transcribe_audio, demo, tuning_hz):
    result = transcribe_audio(demo_audio(), rate=round(16000 * tuning_hz / 440))
    assert result.tuning_hz == pytest.approx(tuning_hz, abs=1.5)
    assert sorted(result.notes["pitch"]) == sorted(demo.notes["pitch"])


def test_tuning_names_a_baroque_piano_and_the_options_apply(transcribe_audio, demo):
    result = transcribe_audio(
        demo_audio(), rate=round(16000 * 415 / 440), tuning_hz=415, note_range=(60, 72), transpose=2
    )
    assert result.tuning_hz == 415
    assert sorted(result.notes["pitch"]) == sorted(pitch + 2 for pitch in demo.notes["pitch"] if 60 <= pitch <= 72)


@pytest.mark.parametrize("tempo_bpm", [20, 73.5, 400])
def test_tempo_changes_the_file_and_not_when_notes_sound(demo, tmp_path, tempo_bpm):
    demo.save(tmp_path / "out.mid", tempo_bpm=tempo_bpm)
    messages = list(mido.MidiFile(tmp_path / "out.mid"))
    assert_every_note_ends(messages)
    assert mido.tempo2bpm(messages[0].tempo) == pytest.approx(tempo_bpm, abs=0.001)
    saved = read_midi(tmp_path / "out.mid")
    by_key = (np.sort(each.notes, order=["pitch", "onset_s"]).tolist() for each in (saved, demo))
    np.testing.assert_allclose(*by_key, atol=0.002)
    np.testing.assert_allclose(saved.pedal_s, demo.pedal_s, atol=0.002)


def test_a_table_has_one_row_a_note_and_an_existing_file_is_kept(demo, tmp_path):
    demo.save(tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [int(row["pitch"]) for row in rows] == demo.notes["pitch"].tolist()
    assert (rows[0]["name"], float(rows[0]["onset_s"])) == ("C4", pytest.approx(0.4, abs=0.015))
    with pytest.raises(rtamt.RtamtError, match="exists"):
        demo.save(tmp_path / "out.csv")


def test_a_picture_colours_misses_and_false_notes(demo, tmp_path):
    def pixels(truth, colour):
        demo.save(tmp_path / "out.png", truth=Performance(truth), overwrite=True)
        return (np.abs(imread(tmp_path / "out.png")[60:, :, :3] - to_rgb(colour)).max(axis=-1) < 0.1).sum()

    extra = np.sort(np.r_[demo.notes, note_array([(2, 4, 90, 64)])], order="onset_s")
    assert pixels(demo.notes, picture._MISSED) == 0 < pixels(extra, picture._MISSED)
    assert pixels(demo.notes, picture._FALSE) == 0 < pixels(demo.notes[5:], picture._FALSE)


def test_a_bilstm_is_refused_for_a_stream():
    with pytest.raises(rtamt.RtamtError, match="cannot run live"):
        rtamt.StreamingTranscriber(16000, "bilstm")
