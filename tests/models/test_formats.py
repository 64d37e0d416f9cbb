"""Small weights files that rtamt wrote in formats 1 and 2, and what its networks then made of the bundled clip."""

import json

import jax
import numpy as np
import pytest

from rtamt import StreamingTranscriber
from rtamt.decoding.online import OnsetThresholds
from rtamt.frontend import features
from rtamt.frontend.cqt import design_bank
from rtamt.models.weights import ARCHITECTURES, load_model, save_model
from rtamt.networks.layers import all_keys
from tests.helpers import ROOT, demo_audio, pedal_moves
from train.notes import objective
from train.notes.start import first_model

pytestmark = pytest.mark.usefixtures("unoptimised")

FOLDER = ROOT / "tests/models"


def onset_logits(model):
    """The stored ones were taken with the network starting at frame 40."""
    bank, hops = design_bank(model.front_end, 16000), demo_audio()[:16000].reshape(100, 1, 160)
    blank = objective.initial_state(model.network, bank, 1)
    state = blank._replace(front_end=jax.jit(features.extract)(bank, blank.front_end, hops[:40])[0])
    predict = jax.jit(objective.predict, static_argnums=0)
    outputs, _ = predict(model.network, model.params, bank, state, hops[40:], all_keys(1))[1][-1]
    return (outputs.frame if model.architecture == "bilstm" else outputs).onset_logit[30, 0, ::11]


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("version", ["version_1", "version_2"])
def test_it_computes_what_it_did_and_so_does_the_grown_network_that_training_starts_from(version, name, tmp_path):
    old = load_model(FOLDER / version / f"{name}.npz")
    expected = json.loads((FOLDER / version / "struck.json").read_text())[name]
    np.testing.assert_allclose(onset_logits(old), expected, atol=0.002)
    if version == "version_1":  # it lacks all that version 2 does
        grown = first_model(None, old, 0)
        assert grown.network != old.network
        np.testing.assert_allclose(onset_logits(grown), expected, atol=0.002)
    save_model(old, tmp_path / "again.npz")
    again = load_model(tmp_path / "again.npz")
    assert (again.network, again.decoder) == (old.network, old.decoder)


def test_version_2_keeps_its_thresholds_and_its_way_of_ending_notes():
    decoder = load_model(FOLDER / "version_2/cnn.npz").decoder
    thresholds = [OnsetThresholds(-0.65, 2.5), OnsetThresholds(3.6, 0.9), OnsetThresholds(3.7, 0.8)]
    assert decoder.half_hops == ("fast",)
    assert [decoder.fast, decoder.balanced, decoder.accurate, decoder.release_sum] == [*thresholds, 0]


def test_version_1_runs_live_with_no_pedal_while_its_notes_ring():
    model = load_model(FOLDER / "version_1/lstm.npz")
    model.params["head"]["bias"][:2] += 20  # its weights are random, and would start no note
    messages = StreamingTranscriber(16000, model, pedal=True).process(demo_audio()[:16000])
    assert len({message.note for message in messages if message.type == "note_on"}) == 88
    assert pedal_moves(messages) == []
