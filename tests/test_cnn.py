import jax
import numpy as np

from rtamt import features, network
from rtamt.cnn import WINDOW_FRAMES
from rtamt.cqt import design_bank
from rtamt.weights import load_model
from tests.helpers import demo_audio


def test_one_new_column_a_hop_equals_the_network_on_the_whole_window():
    model, keys = load_model("cnn"), network.all_keys(1)
    bank = design_bank(model.front_end, 16000)
    _, frames = features.extract(bank, features.initial_state(bank, 1), demo_audio()[:16000].reshape(100, 1, 160))
    run = jax.jit(model.network.run)
    blank = model.network.initial_state(keys)

    def newest(state, first, last):
        state, (beliefs,) = run(model.params, state, jax.tree.map(lambda array: array[first : last + 1], frames), keys)
        return state, np.stack(beliefs._replace(pedal=0 * beliefs.pedal))[:, -1]  # the pedal alone remembers

    state = blank
    for last in range(100):
        state, streamed = newest(state, last, last)
        if last >= WINDOW_FRAMES:
            np.testing.assert_allclose(streamed, newest(blank, last - WINDOW_FRAMES + 1, last)[1], atol=1e-3)
            assert np.abs(streamed - newest(blank, last - WINDOW_FRAMES + 2, last)[1]).max() > 0.01
