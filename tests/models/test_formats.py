"""Small weights files that rtamt wrote in format 1, and what its networks then made of the bundled clip."""

import json

import jax
import numpy as np
import pytest

from rtamt import StreamingTranscriber
from rtamt.frontend.cqt import design_bank
from rtamt.models.weights import ARCHITECTURES, load_model, save_model
from rtamt.networks import layers
from tests.helpers import ROOT, demo_audio
from train.notes.objective import predict
from train.notes.start import as_begun, first_model
from train.notes.task import NoteTask

FOLDER = ROOT / "tests/models/version_1"


def struck(model):
    hops = demo_audio()[:16000].reshape(100, 1, 160)
    output = jax.jit(predict, static_argnums=0)(
        model.network, model.params, design_bank(model.front_end, 16000), hops, layers.all_keys(1)
    )
    return (output[1].frame if model.architecture == "bilstm" else output).onset_logit[30, 0, ::11]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_computes_what_it_did_and_so_does_the_grown_network_that_training_starts_from(name, tmp_path):
    old, grown = load_model(FOLDER / f"{name}.npz"), first_model(None, str(FOLDER / f"{name}.npz"), 0)
    assert grown.network != old.network
    expected = json.loads((FOLDER / "struck.json").read_text())[name]
    np.testing.assert_allclose([struck(old), struck(grown)], [expected] * 2, atol=0.002)
    save_model(old, tmp_path / "again.npz")
    assert load_model(tmp_path / "again.npz").network == old.network


def test_it_runs_live_with_no_pedal():
    messages = StreamingTranscriber(16000, FOLDER / "lstm.npz", sensitivity=1).process(demo_audio()[:16000])
    assert not any(message.is_cc() for message in messages)


def test_an_unfinished_run_goes_on_in_its_own_shape():
    weights = FOLDER / "lstm.npz"
    begun = as_begun(first_model(None, str(weights), 0), weights)
    with np.load(weights) as archive:
        stored = json.loads(str(archive["header"]))["network"]  # as its checkpoint has it too
    assert json.loads(json.dumps(NoteTask(begun, None, []).identity)) == {"network": stored, "--all-keys": None}
    assert as_begun(first_model(None, "lstm", 0), weights).network == begun.network
    other = first_model(None, "cnn", 0)
    assert as_begun(other, weights) is other
