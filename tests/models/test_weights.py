import json
import zipfile

import jax
import numpy as np
import pytest

from rtamt import RtamtError, StreamingTranscriber
from rtamt.decoding.online import DecoderSettings, OnsetThresholds
from rtamt.frontend.cqt import CqtSettings
from rtamt.models.weights import LiveModel, load_model, save_model
from rtamt.networks.lstm import LstmSettings
from tests.helpers import ROOT

SHIPPED = ROOT / "rtamt/models/lstm.npz"


def test_shipped_weights_are_small_and_hold_no_pickle():
    for path in SHIPPED.parent.glob("*.npz"):
        assert path.stat().st_size < 5e6
        with np.load(path, allow_pickle=False) as archive:
            assert all(array.dtype.kind in "fU" for array in archive.values())


def test_a_file_carries_its_own_settings(tmp_path):
    shape = LstmSettings(partial_offsets=(-12, 0, 12), input_width=8, width=8, key_units=4)
    front_end = CqtSettings(hop_s=0.02, semitones=91)
    model = LiveModel(
        shape.initial_params(91, 0), front_end, shape, DecoderSettings(fast=OnsetThresholds(3)), {"seed": 0}
    )
    save_model(model, tmp_path / "tiny")
    loaded = load_model(tmp_path / "tiny")
    assert (loaded.front_end, loaded.network, loaded.decoder) == (front_end, shape, model.decoder)
    jax.tree.map(np.testing.assert_array_equal, loaded.params, model.params)
    assert StreamingTranscriber(16000, tmp_path / "tiny").hop_samples == 320


def altered(path, change):
    with np.load(SHIPPED) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays["header"]))
    change(header, arrays)
    np.savez(path, **{**arrays, "header": json.dumps(header)})
    return path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header.update(version=99), "newer rtamt"),
        (lambda header, _: header["network"].update(width=7), "do not fit"),
        (lambda header, _: header.pop("front_end"), "damaged"),
        (lambda _, arrays: arrays["head/bias"].fill(np.nan), "not finite"),
        (lambda _, arrays: arrays.update(extra=np.array([{}])), "not an rtamt weights file"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, change, cause):
    with pytest.raises(RtamtError, match=cause):
        load_model(altered(tmp_path / "bad.npz", change))


def test_other_files_are_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:5000])
    np.save(tmp_path / "array.npy", np.zeros(3))
    np.savez_compressed(packed := tmp_path / "packed.npz", header=np.arange(9999))
    packed.write_bytes(packed.read_bytes()[:80] + bytes(range(99)) + packed.read_bytes()[179:])
    zipfile.ZipFile(tmp_path / "zip", "w").close()
    for path in tmp_path.iterdir():
        with pytest.raises(RtamtError, match="not an rtamt weights file"):
            load_model(path)


@pytest.mark.parametrize("name", ["lstm", "cnn", "bilstm"])
def test_the_shipped_files_pass_the_checks_that_others_get(name):
    assert load_model(ROOT / f"rtamt/models/{name}.npz").architecture == name
