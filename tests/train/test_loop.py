"""The loop's schedule and its supply of batches."""

import multiprocessing
import os

import pytest

from rtamt import RtamtError
from train.loop import feed
from train.loop.config import TrainConfig


@pytest.mark.parametrize(("repeats", "windows", "interleave"), [(0, 1, 1), (1, 1, 16), (3, 5, 2)])
def test_streams_take_turns_in_order_and_repeat_wherever_a_run_resumes(repeats, windows, interleave):
    config = TrainConfig(0, 320, 1, 1, 1, None, repeats, windows, interleave)

    def used(start):
        return list(feed.batches(lambda numbers: ([(n, w) for w in range(windows)] for n in numbers), config, start))

    whole = used(0)
    assert {whole.count(batch) for batch in whole} == {1 + repeats}
    assert all(
        whole[step] == (number, window - 1) for step, (number, window) in enumerate(whole, -interleave) if window
    )
    assert len({number for number, _ in whole[:interleave]}) == interleave
    assert all(used(start) == whole[start:] for start in range(150))


def test_a_schedule_fits_its_steps_or_its_minutes():
    by_steps, by_time = TrainConfig(0, 1000, 0.5, 1, 1), TrainConfig(0, 10**9, 0.5, 1, 1, minutes=10)
    rates = [0.5, 0.5, 0.25, 0]
    assert [by_steps.rate(step, 10**6) for step in (100, 300, 650, 1000)] == pytest.approx(rates)
    assert [by_time.rate(100, spent_s) for spent_s in (60, 180, 390, 600)] == pytest.approx(rates)


def test_a_renderer_that_dies_ends_the_run_with_its_cause(tmp_path):
    with pytest.raises(RtamtError, match="process died"), feed.renderers(os._exit, 1, 1, tmp_path / "batches") as drawn:
        next(drawn(iter(range(9))))
    assert not multiprocessing.active_children()
    assert not list(tmp_path.iterdir())
