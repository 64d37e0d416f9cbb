"""``python -m train``: whole recipes, single stages, packs, and the benchmarks that train."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest

from bench.accuracy.ablation import VARIANTS, ablation
from bench.accuracy.recordings import find_recordings
from bench.report import Report
from bench.rigs.jack_server import wait_until
from bench.training.commands import throughput
from rtamt import RtamtError
from rtamt.models.weights import load_model
from rtamt.notes import KEYS
from tests.helpers import NO_JACK, ROOT, run
from tests.train.folders import recordings
from train import pack
from train.loop.trainer import read_log
from train.notes.start import first_model
from train.stages.common import Call, digest
from train.stages.kinds import Average, Train
from train.stages.material import Material
from train.stages.recipe import Recipe
from train.stages.released import released_weights

pytestmark = pytest.mark.usefixtures("unoptimised")

RECIPE = """
[stage.both]
kind = "train"
model = "bilstm"
network = { input_width = 16, width = 16, key_units = 8, semitone_width = 8, scene_units = 4, backward_units = 8 }
steps = 48
clips = 2
keys = 32
frames = 40
stream_seconds = 0.8
interleave = 2
repeats = 11  # the same streams throughout, so that the losses compare
validate_every = 16
validation_clips = 1

[stage.window]
kind = "train"
model = "cnn"
network = { input_width = 16, width = 16, column_width = 8, semitone_width = 8, scene_units = 4 }
minutes = 0.0001
clips = 2
frames = 40
stream_seconds = 0.8
validation_clips = 1

[stage.live]
kind = "calibrate"
init = "both"
model = "lstm"
delays_ms = { balanced = 30 }
validation_clips = 1
most_tries = 3

[stage.files]
kind = "calibrate"
init = "both"
validation_clips = 1
most_tries = 3

[stage.light]
kind = "proposals"
init = "both"
width = 8
steps = 2
clips = 2
validation_clips = 1

[stage.mean]
kind = "average"
shares = { both = 1, files = 3 }

[ship]
lstm = "live"
cnn = "window"
bilstm = "mean"
"""
MODELS = ("lstm", "cnn", "bilstm")


def written(folder, text=RECIPE):
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"


def test_a_recipe_goes_from_nothing_to_three_models_and_a_killed_run_ends_at_the_same_weights(data, tmp_path):
    whole, broken = data.parent / "whole", data.parent / "broken"
    command = ["train", "--recipe", written(tmp_path), "--data", data, "--checkpoint-seconds", "0", "--out"]
    result = run(*command, whole)
    assert "Ready to ship" in result.stdout, result.stderr
    assert [load_model(whole / f"{name}.npz").architecture for name in MODELS] == list(MODELS)
    losses = [report["loss"] for report in read_log(whole / "both")]
    assert losses[-1] < 0.9 * losses[0]
    assert read_log(whole / "window")[-1]["step"] == 1  # its time was up by then
    both, light = (load_model(whole / stage / "weights.npz") for stage in ("both", "light"))
    assert light.network.proposal_width == 8
    np.testing.assert_equal(light.params, both.params | {"proposals": light.params["proposals"]})

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": NO_JACK}
    with subprocess.Popen([sys.executable, "-m", *map(str, command), broken], cwd=ROOT, **quiet) as process:
        wait_until((broken / "both/checkpoint.npz").exists, "a checkpoint", 200)
        process.kill()
    for stage in ("window", "light"):
        (broken / stage).symlink_to(whole / stage)
    cut = run(*command, broken, "--renderers", "1")
    assert "Resuming at step" in cut.stdout, cut.stderr
    assert not (broken / "both/batches").exists()
    for name in MODELS:
        assert digest(load_model(whole / f"{name}.npz")) == digest(load_model(broken / f"{name}.npz"))

    with pytest.raises(RtamtError, match="different steps"):
        Recipe.read(written(tmp_path, RECIPE.replace("48", "52"))).run(data, whole, Call())
    with pytest.raises(RtamtError, match="different set of data"):
        Recipe.read(written(tmp_path, f'[data]\nhold_out = ["booth*"]\n{RECIPE}')).run(data, whole, Call())


def test_a_stage_on_recordings_stops_when_the_call_is_out_of_time_and_refuses_another_start(tmp_path):
    folder, old = recordings(tmp_path / "own", ["a.flac", "b.flac"], ".mid"), ROOT / "tests/models/version_2"
    options = ["--init", old / "lstm.npz", "--clips", "2", "--frames", "40", "--stream-seconds", "0.8", "--all-keys"]
    options += ["--recordings", folder, "--validation-clips", "1", "--out", tmp_path / "run"]
    result = run("train", *options, "--minutes", "0")
    assert "Out of time (the same command goes on) at step 8" in result.stdout, result.stderr
    assert load_model(tmp_path / "run/weights.npz").network.second_chance

    stage = Train("x", clips=2, frames=40, stream_seconds=0.8, keys=KEYS, validation_clips=1)
    material, start = Material(tmp_path, None, [], [], folder), load_model(old / "lstm.npz")
    assert stage.trainer([start], material, tmp_path / "run").step == 8
    with pytest.raises(RtamtError, match="different --init"):
        stage.trainer([load_model(tmp_path / "run/weights.npz")], material, tmp_path / "run")
    recordings(folder, ["0.flac"], ".mid")
    with pytest.raises(RtamtError, match="different set of data"):
        stage.trainer([start], Material(tmp_path, None, [], [], folder), tmp_path / "run")


def test_a_mean_is_weighted_by_its_shares_and_a_new_part_keeps_its_weights(tmp_path):
    one = load_model(ROOT / "tests/models/version_2/cnn.npz")
    other = replace(one, params=jax.tree.map(lambda array: array + 1, one.params))
    Average({"one": 1, "other": 3}).run([one, other], None, tmp_path, Call())
    mean = load_model(tmp_path / "weights.npz").params
    jax.tree.map(lambda new, old: np.testing.assert_allclose(new, old + 0.75, atol=1e-6), mean, one.params)

    grown = first_model(None, one, 0)
    Average({"grown": 1, "one": 1}).run(
        [replace(grown, params=jax.tree.map(np.ones_like, grown.params)), one], None, tmp_path, Call()
    )
    bias = load_model(tmp_path / "weights.npz").params["head"]["bias"]
    np.testing.assert_allclose(bias, [*(1 + one.params["head"]["bias"]) / 2, 1, 1])
    with pytest.raises(RtamtError, match="one shape"):
        Average({"one": 1, "grown": 1}).run([one, grown], None, tmp_path, Call())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps = 48", "step = 48", "stage both: .*'step'"),
        ("steps = 48", 'steps = "48"', "stage both: steps must be"),
        ('init = "both"', 'init = "later"', "stage live: 'later' is neither"),
        ("balanced = 30", "slow = 30", "no response 'slow'"),
        ('kind = "average"', "", "needs .* a kind"),
        ("[ship]", "[ship", "recipe.toml"),
        ('cnn = "window"', 'gru = "window"', "names a stage for"),
    ],
)
def test_a_mistake_in_a_recipe_is_named_before_any_work(tmp_path, old, new, cause):
    with pytest.raises(RtamtError, match=cause):
        Recipe.read(written(tmp_path, RECIPE.replace(old, new)))


def test_the_recipes_are_valid_and_hold_out_the_same_data():
    recipes = {path.stem: Recipe.read(path) for path in (ROOT / "train/recipes").glob("*.toml")}
    assert all(set(recipe.ship) == set(MODELS) for recipe in recipes.values())
    assert recipes["gpu"].data.hold_out == recipes["shipped"].data.hold_out
    assert max(stage.steps for stage in recipes["gpu"].smoke().stages.values() if isinstance(stage, Train)) == 4


def test_a_pack_holds_the_data_and_the_released_weights_and_as_many_recordings_as_fit(data, tmp_path, capsys):
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    text = f'[data]\nrecordings = "own"\n[ship]\ncnn = "{commit}:cnn"'
    shutil.copytree(data, tmp_path / "full", ignore=shutil.ignore_patterns("*.sf2"))
    recordings(tmp_path / "full/own", [f"{name}.flac" for name in "abcd"], ".mid")
    recipe, out = Recipe.read(written(tmp_path, text)), tmp_path / "pack.tar.xz"
    pack.pack(recipe, tmp_path / "full", out, 1e7, [])
    pack.pack(recipe, tmp_path / "full", out, limit := out.stat().st_size + 50_000, [])  # its four are alike
    assert out.stat().st_size < limit
    assert re.search("without the longest [12] of 3", capsys.readouterr().out)
    with pytest.raises(RtamtError, match="cannot fit"):
        pack.pack(recipe, tmp_path / "full", out, 1e5, [])

    subprocess.run(["tar", "xf", out], cwd=tmp_path, check=True)
    assert released_weights(f"{commit}:cnn", tmp_path / "data", tmp_path).parent == tmp_path / "data/released"
    full, packed = (recipe.data.material(tmp_path / name, tmp_path / "cache").renderers[0] for name in ("full", "data"))
    before, after = (each.render(np.random.default_rng(2), 2.0).audio for each in (full, packed))
    assert np.corrcoef(before, after)[0, 1] > 0.98


def test_an_ablation_trains_and_scores_and_the_throughput_is_reported(material, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.accuracy.ablation.VALIDATION_CLIPS", 1)
    monkeypatch.setattr("bench.accuracy.ablation._MOST_TRIES", 0)
    monkeypatch.setattr("train.loop.cpu.keep_memory", lambda: None)
    clips = find_recordings(recordings(tmp_path / "real", ["g/a.flac"], ".mid"))
    stage = Train(steps=2, clips=1, frames=40, stream_seconds=0.8, interleave=1, keys=32)
    ablation(report := Report(), material, clips, ["format-3"], stage, tmp_path)
    ((name, figures),) = report.tables["taken away"]
    trained = load_model(tmp_path / "ablation/format-3/weights.npz")
    assert (name, figures["steps"], trained.network.feedback) == ("format-3", 2, True)
    first = first_model("lstm", None, 0, VARIANTS[name].network)
    assert np.abs(trained.params["head"]["kernel"] - first.params["head"]["kernel"]).max() > 1e-5

    monkeypatch.setattr("bench.accuracy.ablation.live_model", lambda _path: load_model("cnn"))
    ablation(report, material, clips, ["format-3"], stage, tmp_path)
    assert report.tables["taken away"][0][1]["live F1"] > 0.9  # so it is the run's weights that are scored

    speeds = throughput(replace(stage, network=VARIANTS[name].network), material, 0, 0)
    assert 0 < speeds["audio trained, x real time"] <= speeds["the step alone, x real time"]


def test_a_dry_renderer_adds_no_sound(renderers):
    dry = VARIANTS["acoustics"].renderer(renderers[0])
    rendered = [[each.render(np.random.default_rng(seed), 1.0) for seed in range(40)] for each in (renderers[0], dry)]
    noisy, silent = ([clip.audio.any() for clip in each if not len(clip.truth.notes)] for each in rendered)
    assert any(noisy) and not any(silent)
