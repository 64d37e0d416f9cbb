"""Chord names, and how they follow the playing."""

import itertools
import re

import numpy as np
import pytest

from bench.monitor.chords import as_played, held_chords, names
from rtamt.monitor.chords import QUALITIES, Chord, chord_of
from rtamt.notes import note_array

FRAME_S = 0.03


@pytest.mark.parametrize(
    ("pitches", "name"),
    [
        *(((), ""), ((60,), ""), ((60, 61, 62), ""), ((48, 64, 67), "C"), ((64, 67, 72), "C/E")),
        *(((60, 62, 69, 74, 77), "Dm7/C"), ((57, 60, 64, 67), "Am7"), ((46, 62, 68), "B♭7")),
        *(((56, 64, 71), "E/G♯"), ((53, 61, 68), "D♭/F"), ((52, 61, 68), "C♯m/E"), ((56, 59, 63), "G♯m")),
        *(((56, 60, 63), "A♭"), ((54, 63, 70), "E♭m/G♭"), ((51, 59, 66), "B/D♯"), ((58, 61, 64), "A♯dim")),
    ],
)
def test_chord_names(pitches, name):
    assert str(chord_of(pitches) or "") == name


def test_every_name_reads_back_as_its_root_and_bass():
    for root, quality in itertools.product(range(12), range(len(QUALITIES))):
        for bass in Chord(root, quality, root).classes:
            spelled = re.findall(r"(?:^|/)([A-G])([♯♭]?)(?![♯♭])", str(Chord(root, quality, bass)))
            read = [("C D EF G A B".index(letter) + {"♯": 1, "♭": -1, "": 0}[sign]) % 12 for letter, sign in spelled]
            assert read == list(dict.fromkeys([root, bass]))


@pytest.mark.parametrize("seed", range(5))
def test_a_held_chord_is_named_within_300_ms_whatever_came_before(seed):
    rng, rows, at_s = np.random.default_rng(seed), [], 0.0
    for _ in range(12):
        for _ in range(rng.integers(8)):
            rows.append((at_s, at_s := at_s + rng.uniform(0.05, 0.3), rng.integers(40, 90), 64))
        chord = Chord(int(rng.integers(12)), int(rng.integers(len(QUALITIES) - 1)), 0)
        rows += [
            (at_s + rng.uniform(0, 0.03), at_s + 0.6, each + 12 * rng.integers(3, 7), 64) for each in chord.classes
        ]
        at_s += 0.6
    notes = note_array(rows)
    shown, held = names(as_played(notes)), list(held_chords(notes))
    assert len(held) == 12
    for start_s, name in held:
        assert set(shown[int((start_s + 0.3) / FRAME_S) : int((start_s + 0.59) / FRAME_S)]) == {name}


def test_broken_chords_under_a_tune_get_one_name_a_bar_and_silence_gets_none():
    bars = [
        ((48, 55, 52, 55), (72, 76, 77, 79)),
        ((45, 52, 48, 52), (81, 79, 76, 72)),
        ((43, 50, 47, 50), (71, 74, 76, 79)),
    ]
    rows = [(10, 10.1, 60, 64)]
    for bar, (bass, tune) in enumerate(bars):
        rows += [(2 * bar + n / 8, 2 * bar + (n + 1) / 8, bass[n % 4], 50) for n in range(16)]
        rows += [(2 * bar + n / 2, 2 * bar + (n + 0.9) / 2, pitch, 70) for n, pitch in enumerate(tune)]
    shown = names(as_played(note_array(rows)))
    assert [shown[int(at_s / FRAME_S)] for at_s in (1.9, 3.9, 5.9, 9)] == ["C", "Am", "G", ""]
    assert min(len(list(run)) for name, run in itertools.groupby(shown) if name) * FRAME_S > 0.5
