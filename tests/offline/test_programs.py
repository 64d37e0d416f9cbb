"""Compiled programs that are kept between launches."""

import jax.numpy as jnp
import numpy as np

from rtamt.offline import programs


def test_a_program_is_traced_once_for_its_settings_and_shapes_and_again_if_its_file_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path)
    traces = []

    def powers(exponent, values):
        traces.append(exponent)
        return {"sum": jnp.sum(values**exponent)}

    def launch(exponent, count):
        return programs.stored(powers)(exponent, np.arange(count, dtype="f4"))["sum"]

    assert [launch(2, 4), launch(2, 4), launch(3, 4), launch(2, 3)] == [14, 14, 36, 5]
    assert traces == [2, 3, 2]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-200])
    assert [launch(2, 4), launch(2, 4)] == [14, 14]
    assert traces == [2, 3, 2, 2]

    monkeypatch.setattr(programs, "cache_folder", lambda: next(tmp_path.iterdir()) / "not a folder")
    assert launch(2, 4) == 14
