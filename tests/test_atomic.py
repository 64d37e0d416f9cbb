import os

import pytest

from rtamt import atomic


@pytest.mark.parametrize(("refusals", "content"), [(3, b"new"), (99, b"old")])
def test_a_file_that_is_held_open_as_on_windows_is_tried_again(tmp_path, monkeypatch, refusals, content):
    replace, tries = os.replace, iter(range(100))

    def held(*paths):
        if next(tries) < refusals:
            raise PermissionError
        replace(*paths)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(atomic, "_WAITS_S", [0] * 5)
    (tmp_path / "take.mid").write_bytes(b"old")
    try:
        atomic.write_atomically(tmp_path / "take.mid", b"new")
    except PermissionError:
        assert content == b"old"
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
