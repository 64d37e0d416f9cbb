import os

import pytest

from tests.helpers import NO_JACK


@pytest.fixture(scope="session", autouse=True)
def shared_compilations(tmp_path_factory):
    """The many processes that the tests start would each compile the same networks."""
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path_factory.mktemp("compiled")),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    os.environ |= cache
    NO_JACK.update(cache)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Presets and takes go to folders of the test's own."""
    for kind in ("CONFIG", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path
