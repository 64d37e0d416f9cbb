"""The data folder, and recordings with their truth."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtamt import RtamtError
from tests.helpers import assert_one_line, run
from tests.train.folders import recordings
from train.data.corpus import Corpus, split
from train.notes.batches import frame_targets
from train.render.recordings import Recordings, read_truth, split_recordings


def test_validation_has_its_own_pianos_rooms_and_noises(data, renderers):
    corpus = Corpus(data, [], ["booth*"])
    assert [[path.name for path in part] for part in corpus.rooms] == [["hall_1.wav", "hall_2.wav"], ["booth_1.wav"]]
    assert [[path.name for path in part] for part in corpus.pianos] == [["fluid"], ["tim.sf2"]]
    assert [[len(each.pitch) for each in renderer.pianos] for renderer in renderers] == [[14], [90]]
    assert [len(renderer.rooms) for renderer in renderers] == [1, 2]  # both places in the hall stay together
    assert [len(collection) for collection in renderers[0].collections] == [1, 1]
    names = [Path(f"room{letter}_{place}.wav") for letter in "abcdefghijklmnop" for place in (1, 2)]
    assert len(split(names, []).held_out) == 4


def test_maestro_keeps_its_own_split_and_its_test_set_unused(tmp_path):
    recordings(tmp_path, ["2004/a.wav", "2004/b.wav", "2006/c.wav"], ".midi")
    rows = [
        "title, Split ,audio_filename",
        '"Étude, op. 1", Train,2004/a.wav',
        "x,TEST,2004/b.wav",
        "x,validation ,2006\\c.wav",
    ]
    (tmp_path / "maestro-v3.0.0.csv").write_text("\n".join(rows), "utf-8")
    assert split_recordings(tmp_path, []) == ([tmp_path / "2004/a.wav"], [tmp_path / "2006/c.wav"])
    for last, cause in (("x,dev,2006/c.wav", "c.wav in 'dev'"), ("", "no row for .*c.wav")):
        (tmp_path / "maestro-v3.0.0.csv").write_text("\n".join([*rows[:-1], last]), "utf-8")
        with pytest.raises(RtamtError, match=cause):
            split_recordings(tmp_path, [])


@pytest.mark.parametrize("seed", range(4))
def test_a_duet_has_both_stretches_notes_and_no_pedal(tmp_path, seed):
    paths = [recordings(tmp_path, ["a.wav"], ".mid") / "a.wav"]
    solo, duet = (Recordings(paths, duet_share=share).draw(np.random.default_rng(seed), 2.0) for share in (0, 1))
    assert (solo.pedal_known, duet.pedal_known, len(duet.truth.pedal_s)) == (True, False, 0)
    assert len(duet.loudness_db) == len(duet.truth.notes) > len(solo.truth.notes)
    ends_s = np.arange(1, 201) / 100
    assert (frame_targets(duet, ends_s).sounding >= frame_targets(solo, ends_s).sounding).all()


def test_maps_holds_out_a_whole_piano_and_its_clips_match_their_truth(tmp_path):
    recordings(tmp_path, ["AkPnBcht/MUS/a.wav", "ENSTDkCl/MUS/b.wav", "ENSTDkCl/MUS/c.wav"], ".txt")
    parts = split_recordings(tmp_path, [])
    assert [path.name for path in parts.held_out] == ["b.wav", "c.wav"]
    clip = Recordings(parts.training).draw(np.random.default_rng(1), 3.0)
    notes = clip.truth.notes[(clip.truth.notes["onset_s"] > 0.15) & (clip.truth.notes["onset_s"] < 2.8)]

    def level(start_s, pitch):
        place = round(16000 * start_s) + np.arange(1600)
        return abs(
            np.hanning(1600) * clip.audio[place] @ np.exp(2j * np.pi * 440 * 2 ** ((pitch - 69) / 12) * place / 16000)
        )

    assert len(notes) >= 8
    for earlier_s, semitones in ((0.1, 0), (0, 1), (0, -1)):  # each note is louder at its own time and pitch
        assert np.median([level(at, pitch) / level(at - earlier_s, pitch + semitones) for at, _, pitch, _ in notes]) > 2


def test_bad_truth_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("OnsetTime OffsetTime MidiPitch\n0,5 1,0 60\n")
    with pytest.raises(RtamtError, match="line 2"):
        read_truth(tmp_path / "a.txt")
    soundfile.write(tmp_path / "b.wav", np.zeros(9), 8000)
    with pytest.raises(RtamtError, match=r"b\.wav has no truth"):
        split_recordings(tmp_path, [])


def test_a_file_that_is_no_soundfont_gets_one_line(tmp_path):
    (tmp_path / "piano.sf2").write_text("words")
    assert_one_line(run("train", "--soundfont", tmp_path / "piano.sf2", "--out", tmp_path / "run"), "piano.sf2")
