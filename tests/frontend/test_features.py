import jax
import numpy as np
import pytest

from rtamt.frontend import cqt, features
from tests.helpers import demo_audio

BANK = cqt.design_bank(cqt.CqtSettings(), 16000)


def extract(audio, state=None):
    return jax.jit(features.extract)(BANK, state or features.initial_state(BANK, 1), audio.reshape(-1, 1, 160))


@pytest.mark.parametrize("gain_db", [-30, -12, 20])
def test_only_the_level_depends_on_the_gain(gain_db):
    audio = demo_audio()[6400:22400] + np.random.default_rng(0).normal(0, 1e-3, 16000).astype(np.float32)
    (_, plain), (_, scaled) = extract(audio), extract(audio * np.float32(10 ** (gain_db / 20)))
    assert plain.base.std() > 0.5
    for name in ("base", "fine"):
        assert np.percentile(np.abs(getattr(scaled, name) - getattr(plain, name)), 99) < 0.05
    np.testing.assert_allclose(scaled.level_db, plain.level_db + gain_db, atol=0.01)


def test_chunks_add_up_to_the_whole():
    audio = demo_audio()[:16000]
    state, first = extract(audio[:8000])
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), first, extract(audio[8000:], state)[1])
    jax.tree.map(lambda ours, whole: np.testing.assert_allclose(ours, whole, atol=0.01), joined, extract(audio)[1])
