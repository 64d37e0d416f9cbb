"""Training the note networks: targets, carried state, new shapes for trained weights, and thresholds."""

import itertools
from dataclasses import replace

import jax
import numpy as np
import pytest

from rtamt import RtamtError
from rtamt.decoding.online import OnsetThresholds
from rtamt.engine.frames import SETTLING_HOPS, NetworkFrames
from rtamt.frontend.cqt import CqtSettings, design_bank
from rtamt.models.weights import load_model
from rtamt.networks import layers
from rtamt.networks.layers import all_keys
from rtamt.notes import KEYS, Performance, note_array
from tests.helpers import demo_audio
from tests.train.folders import TINY
from train.data.clip import Clip
from train.loop.config import TrainConfig
from train.notes import objective
from train.notes.batches import WindowDrawer, choose_keys, frame_targets
from train.notes.start import converted, first_model
from train.notes.task import NoteTask
from train.notes.thresholds import search
from train.notes.widen import widened

pytestmark = pytest.mark.usefixtures("unoptimised")

BANK = design_bank(CqtSettings(), 16000)
predict = jax.jit(objective.predict, static_argnums=0)


def shaken(model):
    """Random weights, with none of the zeros that would hide a layer."""
    rng = np.random.default_rng(0)
    return replace(
        model, params=jax.tree.map(lambda array: array + rng.normal(0, 0.1, array.shape).astype("f4"), model.params)
    )


def outputs_of(model, hops):
    state = objective.initial_state(model.network, BANK, hops.shape[1])
    return [each for each, _ in predict(model.network, model.params, BANK, state, hops, all_keys(hops.shape[1]))[1]]


def test_targets_and_the_weights_of_sampled_keys():
    truth = Performance(note_array([(0.015, 0.025, 60, 90)]), np.array([[0.02, 0.045]]))
    targets = frame_targets(Clip(np.zeros(0), truth, np.array([-20.0])), np.arange(1, 6) / 100)
    assert targets.age_s[:, 60 - 21].tolist() == pytest.approx([100, 0.005, 0.015, 0.025, 0.035], abs=2e-5)
    assert (targets.held[:, 39].tolist(), targets.sounding[:, 39].tolist()) == ([0, 1, 0, 0, 0], [0, 1, 1, 1, 0])
    rng, total = np.random.default_rng(0), np.zeros(KEYS)
    for _ in range(2000):
        keys, weights = choose_keys(rng, targets, 28)
        assert len(set(keys)) == 28
        assert 60 - 21 in keys
        total[keys] += weights / 2000
    np.testing.assert_allclose(total, 1, atol=0.2)


def test_the_pedals_rarer_state_counts_for_more_and_an_unknown_one_for_nothing():
    clip = Clip(np.zeros(0), Performance(note_array([]), np.array([[0.5, 1.5]])), np.zeros(0))
    known, unknown = (frame_targets(each, np.arange(4.0)).pedal for each in (clip, replace(clip, pedal_known=False)))
    assert known.ravel().tolist() == [-1, 2, -1, -1]
    assert not unknown.any()


def test_windows_are_the_streams_in_order_and_a_key_that_starts_afresh_is_not_judged_at_once(renderers):
    config = TrainConfig(0, 1, 1, clips=1, frames=50, windows=4)
    windows = WindowDrawer(renderers[0].render, CqtSettings(), 20)(np.random.default_rng(3), config)
    clip = renderers[0].render(np.random.default_rng(3), 2.0)
    np.testing.assert_array_equal(np.concatenate([each.hops for each in windows]).ravel(), clip.audio.astype("f4"))
    assert (windows[0].first_frames == 24).all()
    for before, after in itertools.pairwise(windows):
        np.testing.assert_array_equal(after.first_frames, np.where(np.isin(after.keys, before.keys), 0, 8))


@pytest.mark.parametrize(
    ("architecture", "network", "at_once"),
    [("lstm", {"feedback": True}, True), ("lstm", {"depth": 2}, True), ("lstm", {}, False), ("cnn", {}, True)],
)
def test_training_over_carried_state_computes_what_streaming_does(monkeypatch, architecture, network, at_once):
    """A GPU takes a window's frames at once, and a CPU one by one."""
    monkeypatch.setattr(layers, "at_once", lambda: at_once)
    model = shaken(first_model(architecture, None, 0, TINY | network))
    clips = demo_audio()[: 2 * 12800].reshape(2, -1)
    frames = NetworkFrames(model, 16000, 440)
    streamed = [frames.hop(hop) for hop in clips[1].reshape(-1, 160)]
    hops = np.pad(clips, ((0, 0), (160 * SETTLING_HOPS, 0))).reshape(2, -1, 160).transpose(1, 0, 2)
    state, trained = objective.initial_state(model.network, BANK, 2), []
    for window in np.split(hops, 4):
        state, ((outputs, _),) = predict(model.network, model.params, BANK, state, window, all_keys(2))
        trained += list(np.stack(outputs, axis=1)[:, :, 1])
    errors = np.abs(np.subtract(trained[SETTLING_HOPS:], streamed)).max(axis=(0, 2))
    assert (errors < 0.05 * np.std(streamed, axis=0).mean(axis=-1)).all()  # of each output's own movement


@pytest.mark.parametrize("architecture", ["lstm", "bilstm"])
def test_sampled_keys_carry_their_own_state_and_an_lstm_keeps_that_of_the_others_too(architecture):
    model = shaken(first_model(architecture, None, 0, TINY | {"neighbour_offsets": (-KEYS,)}))
    first, second = demo_audio()[4800:11200].reshape(2, 20, 1, 160)
    state = objective.initial_state(model.network, BANK, 1)
    state, _ = predict(model.network, model.params, BANK, state, first, np.array([[3, 39, 50]]))
    _, ((sampled, _), *_) = predict(model.network, model.params, BANK, state, second, np.array([[39, 43, 50]]))
    whole, *_ = outputs_of(model, np.r_[first, second])
    errors = np.abs(sampled.onset_logit[:, 0] - whole.onset_logit[20:, 0, [39, 43, 50]]).max(axis=0)
    assert (errors < 1e-3).tolist() == [True, architecture == "lstm", True]


def test_a_bilstm_gives_the_same_at_once_as_frame_by_frame(monkeypatch):
    model, hops = shaken(first_model("bilstm", None, 0, TINY)), demo_audio()[4800:9600].reshape(-1, 1, 160)
    one_by_one = outputs_of(model, hops)
    monkeypatch.setattr(layers, "at_once", lambda: True)
    at_once = outputs_of(model, hops[:, [0, 0]])  # another shape, so that it is traced anew
    np.testing.assert_allclose(np.array(jax.tree.leaves(at_once))[:, :, :1], jax.tree.leaves(one_by_one), atol=0.01)


def test_a_bilstms_forward_network_is_an_lstm():
    np.testing.assert_equal(converted(load_model("bilstm"), "lstm", 0).params, load_model("bilstm").params["forward"])
    with pytest.raises(RtamtError, match="cannot start from cnn"):
        converted(load_model("cnn"), "lstm", 0)


def test_a_bilstm_that_is_widened_and_trained_keeps_its_proposals(material, tmp_path):
    shipped = load_model("bilstm")
    task = NoteTask(first_model(None, shipped, 0, widen=1.2), material.training, [], KEYS)
    task.save(jax.tree.map(np.zeros_like, task.first_params), {}, tmp_path / "trained.npz")
    np.testing.assert_equal(load_model(tmp_path / "trained.npz").params["proposals"], shipped.params["proposals"])


def test_a_wider_and_deeper_network_gives_the_same_outputs_and_has_new_units_to_train():
    narrow = shaken(first_model("bilstm", None, 0, TINY | {"depth": 2}))
    wide, hops = first_model(None, narrow, 0, {"depth": 3}, widen=2), demo_audio()[4800:9600].reshape(-1, 1, 160)
    np.testing.assert_allclose(*(jax.tree.leaves(outputs_of(each, hops)) for each in (wide, narrow)), atol=0.01)
    assert (wide.network.backward_units, wide.network.forward.depth) == (2 * narrow.network.backward_units, 3)
    assert wide.params["forward"]["partials"]["kernel"][:, narrow.network.forward.input_width :].all()
    with pytest.raises(RtamtError, match="lstm or a bilstm"):
        widened(load_model("cnn"), 2, 0)
    with pytest.raises(RtamtError, match="cannot change their width"):
        first_model(None, narrow, 0, {"width": 99})


def test_the_search_climbs_to_the_best_thresholds_within_its_tries():
    tried = []

    def quality(each):
        tried.append(each)
        return -abs(each.early - 3.5) - abs(each.late + 1)

    start, moves = OnsetThresholds(0, 0, 0), [{"early": 1}, {"late": 1}, {"second_chance": 1}]
    assert search(start, moves, quality, 99) == OnsetThresholds(3.5, -1, 0)
    assert len(tried) == len(set(tried))
    assert search(start, moves, quality, 3) == OnsetThresholds(2, 0, 0)
