"""The two Viterbi decoders, and the windows in which long music reaches the networks."""

import itertools

import numpy as np
import pytest

from rtamt.score.lattice import best_path
from rtamt.score.networks import STEPS, TICKS, in_windows
from rtamt.score.runs import steadiest


@pytest.mark.parametrize("seed", range(5))
def test_the_steadiest_choices_are_the_cheapest_of_all(seed):
    costs = np.random.default_rng(seed).random((6, 3))
    best = min(
        itertools.product(range(3), repeat=6),
        key=lambda path: costs[range(6), path].sum() + 0.3 * np.count_nonzero(np.diff(path)),
    )
    assert steadiest(costs, 0.3) == list(best)


@pytest.mark.parametrize("seed", range(5))
def test_a_path_follows_a_drifting_tempo_through_a_wait_and_some_wrong_advice(seed):
    rng, bar = np.random.default_rng(seed), 3 * TICKS
    steps = rng.choice([6, 12, 24, 36], 600)
    ticks = np.cumsum(steps)
    gaps_s = steps / TICKS * 0.5 * np.exp(0.25 * np.sin(ticks / 400) + rng.normal(0, 0.03, len(steps)))
    gaps_s[300] += 0.8
    advised = np.where(np.arange(len(ticks)) % 20 == 10, ticks + 12, ticks)
    place_odds = np.where(np.arange(bar) == advised[:, None] % bar, 0, -2).astype("f4")
    step_odds = np.where(np.equal(STEPS, steps[:, None]), 0, -3).astype("f4")
    assert best_path(place_odds, step_odds, gaps_s, 0.5)[0].tolist() == ticks.tolist()


@pytest.mark.parametrize("count", [1, 399, 400, 401, 720, 721, 1500])
def test_windows_put_each_step_back_in_its_place_and_away_from_their_edges(count):
    def run(rows, mask):
        return rows, mask.cumsum(axis=0), mask[::-1].cumsum(axis=0)[::-1]

    rows, behind, ahead = (each[:, 0] for each in in_windows(run, np.arange(count)[:, None]))
    assert rows.tolist() == list(range(count))
    assert (behind >= np.minimum(rows + 1, 40)).all()
    assert (ahead >= np.minimum(count - rows, 40)).all()
