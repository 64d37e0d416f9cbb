import json

import numpy as np
import pytest
import soundfile

from bench.accuracy.errors import sort_errors
from bench.accuracy.false_notes import false_notes
from bench.accuracy.home import at_home
from bench.accuracy.recordings import Conditions, find_recordings, replays
from bench.accuracy.scorers import group_means, score_groups
from bench.accuracy.streaming import stream
from bench.accuracy.tradeoff import tradeoff
from bench.report import Report
from rtamt import StreamingTranscriber
from rtamt.live.latency.clip import demo_notes
from rtamt.metrics import Share
from rtamt.midi.reader import from_messages
from rtamt.midi.writer import as_midi
from rtamt.models.weights import live_model, load_model
from rtamt.notes import Performance, note_array
from tests.helpers import assert_one_line, demo_audio, run
from tests.scripted import render


def lay_out(folder, names, notes, audio=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.mid").write_bytes(as_midi(Performance(notes), 1, 120))
        if audio is not None:
            soundfile.write(folder / f"{name}.flac", audio, 16000)
    return folder


def test_the_mean_is_of_groups_and_not_of_clips(tmp_path):
    lay_out(tmp_path, ["big/a", "big/b", "big/c", "small/d"], demo_notes(), np.zeros(9))
    rows = score_groups(find_recordings(tmp_path), lambda recording: {"F1": float(recording.group == "big")})
    assert rows == [("big", {"F1": 1}), ("small", {"F1": 0}), ("mean", {"F1": 0.5})]


def test_shares_are_pooled_within_a_group():
    clips = [("a", Share.of([True])), ("a", Share.of([False] * 3)), ("a", Share.of([])), ("b", Share.of([True] * 9))]
    rows = group_means([(group, {"whole": share}) for group, share in clips])
    assert [row["whole"] for _, row in rows] == [0.25, 1, 0.625]


def test_the_figures_at_home_count_what_the_engine_sent(tmp_path, scripted):
    chords = [(at, at + 0.5, pitch, 80) for at in (0.5, 1.5) for pitch in (48, 60, 64, 67)]
    heard = render([*chords[:-1], (2.5, 2.9, 90, 80)], 3, pedal=[(0.6, 0.8), (1.6, 1.8)])
    lay_out(tmp_path / "staged", ["chords/a", "metronome/a"], note_array(chords), heard)
    assert at_home(live_model("lstm"), {"pedal": True}, [], tmp_path) == pytest.approx(
        {
            "staged whole chords": 0.5,
            "their false notes": 1 / 8,
            "false presses a minute": 40,
            "metronome notes a minute": 20,
        }
    )


def test_a_message_is_timed_by_the_audio_fed_and_not_by_its_claim():
    class Late:
        sample_rate, fed = 44100, 0

        def process(self, samples):
            self.fed += len(samples)
            return ["note"] * (self.fed - len(samples) < 1000 <= self.fed)

        def flush(self):
            return ["end"]

    assert stream(Late(), np.zeros(4410)) == [(1102 / 44100, "note"), (0.1, "end")]


def test_conditions_change_the_audio_and_its_truth_together(tmp_path):
    (recording,) = find_recordings(lay_out(tmp_path, ["g/a"], demo_notes(), demo_audio()))
    conditions = Conditions(sample_rate=48000, peak_db=-40, clip_db=6, piano_hz=400)
    audio, rate = recording.audio(conditions)
    assert (rate, round(len(audio) / len(demo_audio()), 3)) == (48000, 3.3)
    assert np.isclose(np.abs(audio), 0.01).sum() > 100 and np.abs(audio).max() <= 0.010001
    np.testing.assert_allclose(recording.truth(conditions).notes["onset_s"], 1.1 * demo_notes()["onset_s"], atol=0.001)


def test_models_are_printed_beside_the_peers(tmp_path):
    real = lay_out(tmp_path / "real", ["g/a"], demo_notes(), demo_audio())
    lay_out(tmp_path / "peers/half", ["g/a"], demo_notes()[:12])
    result = run("bench", "accuracy", real, "--out", tmp_path)
    assert "live F1" in result.stdout, result.stderr
    onset_f1 = {line.split()[0]: float(line.split()[1]) for line in result.stdout.splitlines()[-5:-1]}
    assert onset_f1["half"] == round(24 / 49, 3)
    assert min(onset_f1["lstm"], onset_f1["cnn"], onset_f1["bilstm"]) > 0.93
    saved = json.loads((tmp_path / "accuracy.json").read_text())
    assert saved["tables"]["half"]["mean"]["onset F1"] == 24 / 49
    assert saved["machine"]["cores"] and saved["machine"]["jax"]
    assert (tmp_path / "accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert_one_line(run("bench", "accuracy", real, "--midi", tmp_path, "--out", tmp_path), "a.mid")


def test_false_notes_are_counted_by_the_minute(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "piano_1.wav", np.pad(demo_audio(), (0, 12 * 16000 - len(demo_audio()))), 16000)
    monkeypatch.setattr("bench.accuracy.false_notes._steady_sounds", list)
    ((kind, figures),) = false_notes(tmp_path, ["*"], load_model("lstm"), 0.5, "balanced")
    assert (kind, figures["minutes"]) == ("piano", 0.2)
    assert abs(figures["false notes a minute"] - 5 * 37) <= 10


def test_a_replay_gives_the_engines_notes_and_the_tradeoff_their_figures(tmp_path):
    recordings = find_recordings(lay_out(tmp_path, ["g/a"], demo_notes(), demo_audio()))
    model = load_model("lstm")
    ((_, _, replay),) = replays(model, recordings, half_hops=True)
    for response in ("balanced", "fast"):
        engine = StreamingTranscriber(16000, model, response=response)
        streamed = from_messages(stream(engine, recordings[0].audio(Conditions())[0])).notes
        replayed = replay.decode(model, response=response).notes
        assert replayed[["onset_s", "pitch"]].tolist() == streamed[["onset_s", "pitch"]].tolist()

    tradeoff(report := Report(), {"$\\mine$": model}, recordings, [0, 1])
    dull, keen = (row["delay p50 ms"] for _, row in report.tables["$\\mine$, balanced"])
    assert keen < dull
    report.save(tmp_path / "tradeoff")
    assert len(json.loads((tmp_path / "tradeoff.json").read_text())["tables"]) == 3


def test_errors_are_sorted_by_kind():
    truth = [(1, 2, 60, 80), (1, 2, 72, 80), (1, 2, 65, 50), (2, 3, 60, 80), (4, 5, 50, 80), (6, 7, 40, 80)]
    heard = [(1.02, 60), (1.03, 48), (1.1, 60), (1.5, 72), (4.15, 50), (6.02, 40), (6.02, 59), (8, 90)]
    found = sort_errors(note_array(truth), note_array((at, at + 0.05, pitch, 64) for at, pitch in heard))
    assert list(found) == [
        ("missed: soft, under a loud note", 65),
        ("missed: on a lower note's partial", 72),
        ("missed: repeat of a ringing key", 60),
        ("missed: late", 50),
        ("false: octave ghost", 48),
        ("false: doubled", 60),
        ("false: ringing key, struck anew", 72),
        ("false: late", 50),
        ("false: fifth ghost", 59),
        ("false: other, with no strike", 90),
    ]
