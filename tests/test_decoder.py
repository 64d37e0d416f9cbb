import numpy as np
import pytest

from rtamt.decoder import DecoderSettings, NoteDecoder
from rtamt.network import Beliefs
from rtamt.notes import KEYS
from rtamt.options import RESPONSES
from rtamt.voices import PEDAL


def frame(struck, sounding=5.0, age_s=0.0, velocity=64.0, loudness_db=-30.0, pedal=-5.0):
    return Beliefs(*(np.full(KEYS, value) for value in (struck, sounding, age_s, velocity, loudness_db, 0, 0, pedal)))


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_network_says_starts_and_ends_alternate_in_order(seed):
    rng = np.random.default_rng(seed)
    decoder = NoteDecoder(DecoderSettings(), rng.random(), list(RESPONSES)[seed % 3])
    events = []
    for now_s in np.arange(1, 300) / 100:
        new = decoder.step(frame(*rng.normal(0, [[3], [3], [0.1], [200], [50], [3]], (6, KEYS))), now_s)
        assert all(0 <= event.time_s <= now_s and 0 <= event.velocity <= 127 for event in new)
        events += new
    events += decoder.release_all(3.0)
    for key in [*range(KEYS), PEDAL]:
        own = [event for event in events if event.key == key]
        assert own
        assert [event.velocity > 0 for event in own] == [True, False] * (len(own) // 2)
        assert [event.time_s for event in own] == sorted(event.time_s for event in own)


def test_a_doubtful_strike_waits_and_a_sure_one_does_not():
    settings = DecoderSettings(early_threshold=2, late_threshold=0, patience_s=0.06)

    def fired_at(logit):
        decoder = NoteDecoder(settings)
        return [age for age in range(1, 9) if decoder.step(frame(logit, age_s=age / 100), 1 + age / 100)]

    assert [fired_at(logit) for logit in (4, 0.5, -0.5)] == [[1], [5], []]
