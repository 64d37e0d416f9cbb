"""What a pianist reads besides the notes."""

import numpy as np
import pytest

from rtamt.score import figures
from rtamt.score.arrange import notate
from rtamt.score.options import ScoreOptions
from tests.score.music import MINUET, ODE, line, page, parsed, play
from tests.score.test_score import quantised

TUNE = [(at, size, pitch + 12) for at, size, pitch in ODE[0]]


def steady(beat):
    return 1 + 0.6 * beat


def written(rows, clock=steady, **playing):
    score = notate(play(rows, clock, **playing), ScoreOptions(100, "4/4", pickup=0))
    parsed(score)
    assert sum(message.type == "note_on" for message in quantised(score)) == len(rows)
    return page(score)


def bars_with(root, path):
    return [bar for bar, measure in enumerate(root.iter("measure")) for _ in measure.iterfind(f".//{path}")]


def test_plain_playing_has_no_signs():
    root = written(TUNE + ODE[1])
    for sign in ("dynamics", "staccato", "fermata", "ornaments", "grace", "octave-shift", "pedal", "tie"):
        assert not bars_with(root, sign)


def test_a_lasting_level_gets_a_dynamic_and_one_loud_note_does_not():
    root = written(TUNE + ODE[1], velocity=lambda beat: 85 if beat >= 16 or beat == 5 else 48)
    assert (bars_with(root, "dynamics"), bars_with(root, "p"), bars_with(root, "f")) == ([0, 4], [0], [4])


def test_short_notes_keep_their_value_and_get_dots():
    root = written([(at, 0.2 if at % 16 < 8 else size, pitch) for at, size, pitch in TUNE] + ODE[1])
    assert bars_with(root, "staccato") == sorted([0, 1, 4, 5] * 4)
    assert not bars_with(root, "rest")


def test_a_chord_that_is_held_far_past_its_value_gets_a_fermata():
    root = written(TUNE + ODE[1], lambda beat: steady(beat) + 1.2 * np.clip((beat - 14) / 2, 0, 1))
    assert bars_with(root, "fermata") == [3, 3]
    assert len(root.findall(".//measure")) == 8


def test_a_trill_a_mordent_and_a_grace_note_are_signs():
    trill = [(14 + turn / 7, 1 / 7, 74 + 2 * (turn % 2)) for turn in range(13)]
    mordent = [(4, 0.12, 79), (4.12, 0.12, 81), (4.24, 0.76, 79)]
    root = written([row for row in TUNE if row[0] not in (4, 14)] + trill + mordent + [(23.87, 0.13, 71)] + ODE[1])
    assert [bars_with(root, sign) for sign in ("trill-mark", "inverted-mordent", "grace")] == [[3], [1], [6]]
    assert len(root.findall(".//pitch")) == len(TUNE + ODE[1]) + 1
    assert root.findtext(".//trill-mark/../../../type") == "half"


def test_measured_sixteenths_are_not_taken_for_a_trill():
    assert not bars_with(written(line("C5:.25 D5:.25 " * 32) + ODE[1][:4]), "ornaments")


def test_a_high_passage_gets_one_octave_line():
    root = written([(at, size, pitch + 24 * (16 <= at < 24)) for at, size, pitch in TUNE] + ODE[1])
    assert [each.get("type") for each in root.iter("octave-shift")] == ["down", "stop"]
    assert bars_with(root, "octave-shift") == [4, 5]


@pytest.mark.parametrize("seed", range(3))
def test_a_repeated_bar_is_written_the_same_way_however_it_is_touched(seed):
    rng = np.random.default_rng(seed)
    bar = [row for hand in MINUET for row in hand if row[0] < 3]
    rows = [(at + 3 * turn, size * rng.uniform(0.5, 1.1), pitch) for turn in range(10) for at, size, pitch in bar]
    measures = list(page(notate(play(rows, steady, seed=seed), ScoreOptions(100, "3/4", pickup=0))).iter("measure"))
    assert len({" ".join("".join(each.itertext()).split()) for each in measures[1:-1]}) == 1


def test_pooling_gives_each_label_its_median():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=50), rng.integers(7, size=50)
    np.testing.assert_allclose(
        figures.pooled(values, figures.numbered(labels)), [np.median(values[labels == n]) for n in labels]
    )
