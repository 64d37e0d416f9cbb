import os
import shutil
import tempfile

import pytest

# The tests' many processes would each compile the same networks. JAX reads these when it is imported.
_OWNS_THE_CACHE = "PYTEST_XDIST_WORKER" not in os.environ
if _OWNS_THE_CACHE:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="rtamt-compiled-")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


def pytest_unconfigure():
    if _OWNS_THE_CACHE:
        shutil.rmtree(os.environ["JAX_COMPILATION_CACHE_DIR"])


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Presets and takes go to folders of the test's own."""
    for kind in ("CONFIG", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path
