import json
import os
import subprocess
import sys

from tests.helpers import NO_JACK, ROOT, run, saved_notes


def test_the_wheel_runs_the_demo_and_latency_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        ROOT,
    ]
    subprocess.run(install, check=True)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "rtamt"}
    environment = {**NO_JACK, "PYTHONPATH": str(site)}
    where = [sys.executable, "-c", "import rtamt; print(rtamt.__file__)"]
    assert os.fsencode(site) in subprocess.check_output(where, cwd=tmp_path, env=environment)
    assert run("rtamt", "demo", "--no-port", cwd=tmp_path, env=environment).returncode == 0
    assert len(saved_notes(tmp_path / "rtamt-demo.mid")) > 30
    timed = run("rtamt", "latency", "--json", "--model", "lstm", cwd=tmp_path, env=environment)
    assert json.loads(timed.stdout)["models"]["lstm"]["hops"] > 100


def test_help_imports_no_jax_and_the_package_no_training_code():
    script = "import sys, rtamt.cli.main as m; m._parser(); assert 'jax' not in sys.modules; "
    script += "import rtamt.cli.live_run, rtamt.cli.latency_run, rtamt.cli.batch; "
    script += "print(*{name.split('.')[0] for name in sys.modules})"
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "jax" in imported
    assert not imported & {"train", "bench", "numba", "soundfile", "sounddevice", "rtmidi"}
