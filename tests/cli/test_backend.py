"""Choosing a device, the cache of compiled code, and training on several devices."""

import subprocess
import sys

import pytest
import soundfile

from tests.helpers import NO_JACK, ROOT, SMALL_SOUNDFONT, assert_one_line, demo_audio, run, saved_notes

SHARDED = """
import sys, jax, numpy as np
jax.config.update("jax_num_cpu_devices", 4)
from pathlib import Path
from train.loop.config import TrainConfig
from train.loop.trainer import Trainer
from train.papers.classifier import Classifier
from train.papers.frames import Frames, Piece
from train.papers.task import FrameTask

rng = np.random.default_rng(0)
frames = Frames.of([Piece(rng.normal(size=(99, 8)), rng.random((99, 88)) < 0.1)])
devices = jax.devices()
for count in (4, 1):
    jax.devices, jax.device_count = (lambda: devices[:count]), (lambda: count)
    task = FrameTask(Classifier.untrained("saputra-mlp", frames, 0), frames, frames, 1)
    trainer = Trainer(task, TrainConfig(0, 20, 0.01, 8, 1), Path(sys.argv[1], str(count)))
    trainer.run(budget_s=1e9, checkpoint_s=1e9, validate_every=20)
    assert trainer.mesh.size == count
many, one = (Classifier.load(Path(sys.argv[1], count, "weights.npz")).params["out"] for count in "41")
assert np.abs(one - task.first_params["out"]).max() > 5e-3
np.testing.assert_allclose(many, one, atol=2e-4)
"""
THREADS = """
import os, pathlib, time
from rtamt import backend
backend.prepare("cpu", live=True)
time.sleep(0.2)  # for the threads to name themselves
names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
print(sum("XLAEigen" in name for name in names), "PJRT_NPROC" in os.environ)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the threads' names")
def test_a_live_command_gives_xla_one_thread_and_leaves_its_children_all_of_them():
    assert subprocess.check_output([sys.executable, "-c", THREADS], text=True).split() == ["1", "False"]


def test_a_batch_shared_among_four_devices_trains_as_on_one(tmp_path):
    subprocess.run([sys.executable, "-c", SHARDED, tmp_path], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    "command",
    [
        ("rtamt", "live", "--no-port"),
        ("rtamt", "transcribe", ROOT / "rtamt/assets/demo.flac", "-o", "OUT"),
        ("train", "--soundfont", SMALL_SOUNDFONT, "--out", "OUT"),
        ("bench", "files", "--out", "OUT"),
    ],
)
def test_an_absent_gpu_gets_one_line(command, tmp_path):
    arguments = [tmp_path / "out.mid" if each == "OUT" else each for each in command]
    assert_one_line(run(*arguments, "--backend", "gpu", env=NO_JACK | {"JAX_PLATFORMS": "cpu"}), "no GPU")
    assert not list(tmp_path.iterdir())


def test_compiled_code_is_cached_and_a_damaged_cache_does_no_harm(tmp_path):
    soundfile.write(clip := tmp_path / "clip.wav", demo_audio()[:16000], 16000)
    env = {name: value for name, value in NO_JACK.items() if not name.startswith("JAX_")}
    env |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def play(take):
        result = run("rtamt", "live", "--input", clip, "--no-port", "--backend", "cpu", "--record", take, env=env)
        assert (result.returncode, result.stderr) == (0, "")
        return saved_notes(take)["pitch"].tolist()

    first = play(tmp_path / "first.mid")
    cached = list(tmp_path.rglob("rtamt/jit_*"))
    assert first and cached
    for path in cached:
        path.write_bytes(path.read_bytes()[:50])
    assert play(tmp_path / "second.mid") == first
