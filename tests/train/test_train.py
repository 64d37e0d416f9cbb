"""Training, on Debian's SoundFonts and on folders that these tests lay out."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest
import soundfile

from bench.accuracy.ablation import VARIANTS, ablation
from bench.accuracy.recordings import find_recordings
from bench.report import Report
from bench.rigs.jack_server import wait_until
from rtamt import RtamtError, StreamingTranscriber
from rtamt.frontend.cqt import design_bank
from rtamt.midi.writer import as_midi
from rtamt.models.weights import load_model
from rtamt.networks.layers import all_keys
from rtamt.notes import KEYS, Performance, note_array
from tests.helpers import ROOT, SMALL_SOUNDFONT, assert_one_line, demo_audio, piano, run
from train.data.clip import Clip
from train.data.corpus import Corpus, split
from train.data.recordings import Recordings, read_truth, split_recordings
from train.demo_clip import demo_notes
from train.loop import feed
from train.notes.batches import Targets, choose_keys, frame_targets
from train.notes.objective import predict
from train.notes.start import first_model
from train.notes.widen import widened
from train.render import instrument

DEMO_MIDI = as_midi(Performance(demo_notes(), np.array([[1.0, 2.0]])), 1, 120)
SMALL = ["--clips", "2", "--frames", "40", "--validation-clips", "2"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("pianos/fluid", "midi/loose", "rooms", "noise"):
        (folder / name).mkdir(parents=True)
    pitches = range(24, 108, 6)
    played = piano([(2 * index, 2 * index + 1.4, pitch, 90) for index, pitch in enumerate(pitches)], 32000)
    for index, pitch in enumerate(pitches):
        soundfile.write(folder / f"pianos/fluid/{pitch:03}_01.flac", played[64000 * index :][:44000], 32000)
    (folder / "pianos/fluid/._024_01.flac").write_text("macOS left this")
    (folder / "pianos/tim.sf2").symlink_to(SMALL_SOUNDFONT)
    (folder / "midi/loose/prelude.MID").write_bytes(DEMO_MIDI)
    with tarfile.open(folder / "midi/packed.tar.xz", "w:xz") as archive:
        archive.add(folder / "midi/loose", "bach")
    rng = np.random.default_rng(0)
    for name in ("rooms/hall_1", "rooms/hall_2", "rooms/booth_1", "noise/door", "noise/fan"):
        soundfile.write(folder / f"{name}.wav", rng.normal(0, 0.1, 8000) * np.exp(-np.arange(8000) / 900), 16000)
    return folder


@pytest.fixture(scope="module")
def renderers(data):
    return Corpus(data, [], []).renderers(data / "cache")


def recordings(folder, names, truth_suffix):
    table = "\ufeffOnsetTime\tOffsetTime\tMidiPitch\r\n" + "".join(
        f"{a}\t{b}\t{p}\r\n\r\n" for a, b, p, _ in demo_notes()
    )
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.tile(demo_audio(44100)[:, None], 2), 44100)
        (folder / name).with_suffix(truth_suffix).write_bytes(table.encode() if truth_suffix == ".txt" else DEMO_MIDI)
    return folder


def test_validation_has_its_own_pianos_rooms_and_noises(data, renderers):
    corpus = Corpus(data, [], ["booth*"])
    assert [[path.name for path in part] for part in corpus.rooms] == [["hall_1.wav", "hall_2.wav"], ["booth_1.wav"]]
    assert [[path.name for path in part] for part in corpus.pianos] == [["fluid"], ["tim.sf2"]]
    assert [[len(each.pitch) for each in renderer.pianos] for renderer in renderers] == [[14], [90]]
    assert [len(renderer.rooms) for renderer in renderers] == [1, 2]  # both places in the hall stay together
    assert [len(collection) for collection in renderers[0].collections] == [1, 1]
    names = [Path(f"room{letter}_{place}.wav") for letter in "abcdefghijklmnop" for place in (1, 2)]
    assert len(split(names, []).held_out) == 4


@pytest.mark.parametrize("seed", range(6))
def test_a_rendered_note_has_its_labels_time_and_pitch(renderers, seed):
    pitch = 57 + 5 * seed
    score = Performance(note_array([(0.5, 1.0, pitch, 80)]))
    audio, _ = instrument.play(np.random.default_rng(seed), renderers[seed % 2].pianos, score, 32000)
    assert not audio[:8000].any()
    assert np.abs(audio[8000:8320]).max() > 0.2 * np.abs(audio).max() > np.abs(audio[24000:]).max()
    partial = np.abs(np.fft.rfft(audio)).argmax() / 2 / (440 * 2 ** ((pitch - 69) / 12))
    assert partial == pytest.approx(round(partial), rel=0.03)


def test_rendering_is_seeded_finite_and_reaches_every_key(renderers):
    clips = [renderers[0].render(np.random.default_rng(seed), 2.0) for seed in range(400)]
    assert all(clip.audio.shape == (32000,) and np.isfinite(clip.audio).all() for clip in clips)
    assert {pitch for clip in clips for pitch in clip.truth.notes["pitch"]} == set(range(21, 109))
    np.testing.assert_array_equal(renderers[0].render(np.random.default_rng(7), 2.0).audio, clips[7].audio)


def test_targets_and_the_weights_of_sampled_keys():
    truth = Performance(note_array([(0.015, 0.025, 60, 90)]), np.array([[0.02, 0.045]]))
    stacked = frame_targets(Clip(np.zeros(0), truth, np.array([-20.0])), np.arange(1, 6) / 100)
    targets = Targets(*stacked[:, :, 60 - 21])
    assert targets.age_s.tolist() == pytest.approx([100, 0.005, 0.015, 0.025, 0.035])
    assert (targets.held.tolist(), targets.sounding.tolist()) == ([0, 1, 0, 0, 0], [0, 1, 1, 1, 0])
    rng, total = np.random.default_rng(0), np.zeros(KEYS)
    for _ in range(2000):
        keys, weights = choose_keys(rng, stacked, 28)
        assert len(set(keys)) == 28
        assert 60 - 21 in keys
        total[keys] += weights / 2000
    np.testing.assert_allclose(total, 1, atol=0.2)


def test_maestro_keeps_its_own_split_and_its_test_set_unused(tmp_path):
    recordings(tmp_path, ["2004/a.wav", "2004/b.wav", "2006/c.wav"], ".midi")
    rows = [
        "title,split,audio_filename",
        '"Étude, op. 1",train,2004/a.wav',
        "x,test,2004/b.wav",
        "x,validation,2006/c.wav",
    ]
    (tmp_path / "maestro-v3.0.0.csv").write_text("\n".join(rows), "utf-8")
    assert split_recordings(tmp_path, []) == ([tmp_path / "2004/a.wav"], [tmp_path / "2006/c.wav"])


def test_maps_holds_out_a_whole_piano_and_its_clips_match_their_truth(tmp_path):
    recordings(tmp_path, ["AkPnBcht/MUS/a.wav", "ENSTDkCl/MUS/b.wav", "ENSTDkCl/MUS/c.wav"], ".txt")
    parts = split_recordings(tmp_path, [])
    assert [path.name for path in parts.held_out] == ["b.wav", "c.wav"]
    clip = Recordings(parts.training).draw(np.random.default_rng(1), 3.0)
    heard = [out for out in StreamingTranscriber(16000).process(clip.audio) if out.type == "note_on" and out.time > 0.3]
    notes = clip.truth.notes
    right = [np.any((notes["pitch"] == out.note) & (np.abs(notes["onset_s"] - out.time) < 0.03)) for out in heard]
    assert sum(right) >= max(8, len(heard) - 1)


def test_bad_truth_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("OnsetTime OffsetTime MidiPitch\n0,5 1,0 60\n")
    with pytest.raises(RtamtError, match="line 2"):
        read_truth(tmp_path / "a.txt")
    soundfile.write(tmp_path / "b.wav", np.zeros(9), 8000)
    with pytest.raises(RtamtError, match=r"b\.wav has no truth"):
        split_recordings(tmp_path, [])


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one_and_learns(data, tmp_path):
    config = ["--data", data, "--steps", "49", "--all-keys", "--repeats", "1", *SMALL]
    config += ["--checkpoint-seconds", "0", "--out"]
    whole = run("train", *config, tmp_path / "whole", "--validate-every", "10")
    assert "Finished at step 49" in whole.stdout, whole.stderr
    losses = [json.loads(line)["loss"] for line in (tmp_path / "whole/log.jsonl").read_text().splitlines()]
    assert losses[-1] < 0.9 * losses[0]

    command = [sys.executable, "-m", "train", *map(str, config), tmp_path / "broken"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "broken/checkpoint.npz").exists, "a checkpoint", 200)
        process.kill()
    assert "Resuming at step" in run("train", *config, tmp_path / "broken", "--renderers", "2").stdout
    assert not (tmp_path / "broken/batches").exists()
    first, second = (load_model(tmp_path / name / "weights.npz").params for name in ("whole", "broken"))
    np.testing.assert_equal(first, second)
    assert_one_line(run("train", *config, tmp_path / "whole", "--seed", "1"), "different seed")


def test_a_bilstm_starts_from_the_lstm_on_recordings_and_stops_at_its_time_budget(tmp_path):
    folder = recordings(tmp_path / "own", ["a.flac", "b.flac"], ".mid")
    options = ["--model", "bilstm", "--init", "lstm", "--minutes", "0", *SMALL]
    result = run("train", "--recordings", folder, *options, "--out", tmp_path / "run")
    assert "Out of time" in result.stdout, result.stderr
    assert json.loads((tmp_path / "run/log.jsonl").read_text())["onset_f1"] > 0.8
    assert load_model(tmp_path / "run/weights.npz").architecture == "bilstm"


def test_a_file_that_is_no_soundfont_gets_one_line(tmp_path):
    (tmp_path / "piano.sf2").write_text("words")
    assert_one_line(run("train", "--soundfont", tmp_path / "piano.sf2", "--out", tmp_path / "run"), "piano.sf2")


def test_an_ablation_trains_and_scores_and_a_dry_renderer_adds_no_sound(data, renderers, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.accuracy.ablation._VALIDATION_CLIPS", 2)
    monkeypatch.setattr("train.loop.cpu.keep_memory", lambda: None)
    monkeypatch.setattr(Corpus, "renderers", lambda *_: renderers)
    monkeypatch.setattr("train.notes.task._ALL_KEYS_SHARE", 1)
    clips = find_recordings(recordings(tmp_path / "real", ["g/a.flac"], ".mid"))
    ablation(report := Report(), Corpus(data, [], []), clips, ["neighbours"], 2, tmp_path)
    ((name, figures),) = report.tables["taken away from a run of 2 steps"]
    assert (name, figures["live F1"]) == ("neighbours", 0)
    assert load_model(tmp_path / "ablation/neighbours/weights.npz").network == VARIANTS["neighbours"].network

    dry = VARIANTS["acoustics"].renderer(renderers[0])
    rendered = [
        [renderer.render(np.random.default_rng(seed), 1.0) for seed in range(40)] for renderer in (renderers[0], dry)
    ]
    noisy, silent = ([clip.audio.any() for clip in each if not len(clip.truth.notes)] for each in rendered)
    assert any(noisy) and not any(silent)


def test_a_bilstms_forward_network_is_an_lstm():
    np.testing.assert_equal(first_model("lstm", "bilstm", 0).params, load_model("bilstm").params["forward"])
    with pytest.raises(RtamtError, match="cannot start from cnn"):
        first_model("lstm", "cnn", 0)


def test_a_widened_network_believes_the_same_and_has_new_units_to_train():
    narrow = load_model("bilstm")
    wide = widened(narrow, 1.3, 0)
    hops, bank = demo_audio()[:16000].reshape(-1, 1, 160), design_bank(narrow.front_end, 16000)
    believe = jax.jit(predict, static_argnums=0)
    before, after = (believe(each.network, each.params, bank, hops, all_keys(1)) for each in (narrow, wide))
    np.testing.assert_allclose(jax.tree.leaves(after), jax.tree.leaves(before), atol=0.01)
    assert wide.network.backward_units > narrow.network.backward_units
    assert wide.params["forward"]["partials"]["kernel"][:, narrow.network.forward.input_width :].all()
    with pytest.raises(RtamtError, match="lstm or a bilstm"):
        widened(load_model("cnn"), 2, 0)


@pytest.mark.parametrize("repeats", [0, 1, 3])
def test_each_batch_is_repeated_a_round_later_wherever_a_run_resumes(repeats):
    def used(steps):
        return list(feed.repeated(feed.fresh_steps(steps, repeats), steps, repeats))

    whole = used(range(12 * feed.ROUND))
    assert set(np.unique(whole, return_counts=True)[1]) == {1 + repeats}
    assert all(len(set(whole[start : start + feed.ROUND])) == feed.ROUND for start in range(150))
    assert all(used(range(start, len(whole))) == whole[start:] for start in range(150))
