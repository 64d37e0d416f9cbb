import jax
import numpy as np

from rtamt.frontend import features
from rtamt.frontend.cqt import design_bank
from rtamt.models.weights import load_model
from rtamt.networks import layers
from rtamt.networks.cnn import WINDOW_FRAMES
from tests.helpers import demo_audio


def test_one_new_column_a_hop_equals_the_network_on_the_whole_window():
    model, keys = load_model("cnn"), layers.all_keys(1)
    bank = design_bank(model.front_end, 16000)
    _, frames = features.extract(bank, features.initial_state(bank, 1), demo_audio()[:16000].reshape(100, 1, 160))
    run = jax.jit(model.network.run)
    blank = model.network.initial_state(keys)

    def newest(state, first, last):
        state, (outputs, _) = run(
            model.params, state, jax.tree.map(lambda array: array[first : last + 1], frames), keys
        )
        return state, np.stack(outputs._replace(pedal_logit=0 * outputs.pedal_logit))[
            :, -1
        ]  # the pedal alone remembers

    state = blank
    for last in range(100):
        state, streamed = newest(state, last, last)
        if last >= WINDOW_FRAMES:
            np.testing.assert_allclose(streamed, newest(blank, last - WINDOW_FRAMES + 1, last)[1], atol=1e-3)
            assert np.abs(streamed - newest(blank, last - WINDOW_FRAMES + 2, last)[1]).max() > 0.01
