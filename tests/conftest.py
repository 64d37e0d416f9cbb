import os
import shutil
import tempfile
from pathlib import Path

import pytest
import soundfile

import rtamt
from rtamt.assets import DEMO_CLIP

# The tests' many processes would each compile the same networks. JAX reads these when it is imported.
_OWNS_THE_CACHE = "PYTEST_XDIST_WORKER" not in os.environ
if _OWNS_THE_CACHE:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="rtamt-compiled-")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # Compiling is much of the suite's time. At this level it takes a quarter less, and the programs are as fast.
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_backend_optimization_level=1".strip()
os.environ["XDG_STATE_HOME"] = os.path.join(os.environ["JAX_COMPILATION_CACHE_DIR"], "state")
os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent)  # for commands that run in another folder


def pytest_unconfigure():
    if _OWNS_THE_CACHE:
        shutil.rmtree(os.environ["JAX_COMPILATION_CACHE_DIR"])


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Presets and takes go to folders of the test's own."""
    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def scripted(monkeypatch):
    """Every live engine in this process reads its notes from ``tests.scripted.render``'s audio."""
    from tests.scripted import install

    install(monkeypatch.setattr)


@pytest.fixture
def transcribe_audio(tmp_path):
    def of_audio(audio, rate=16000, **options):
        soundfile.write(tmp_path / "in.wav", audio, rate)
        return rtamt.transcribe(tmp_path / "in.wav", **options)

    return of_audio


@pytest.fixture(scope="session")
def demo():
    return rtamt.transcribe(DEMO_CLIP)


@pytest.fixture
def unoptimised(monkeypatch):
    """For networks that take far longer to compile than to run, here and in the commands that a test starts."""
    import jax

    from tests.helpers import NO_JACK

    monkeypatch.setitem(NO_JACK, "JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
