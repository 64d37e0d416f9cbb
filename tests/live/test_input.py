"""From the sound card to the worker: the ring, the choice of channel, and lost audio."""

import numpy as np
import pytest

from rtamt.audio.channels import ChannelPicker
from rtamt.live.microphone import GapFinder
from rtamt.live.ring import RingBuffer
from tests.helpers import demo_audio


@pytest.mark.parametrize("seed", range(5))
def test_the_ring_returns_what_was_written_or_says_that_it_is_gone(seed):
    rng = np.random.default_rng(seed)
    ring = RingBuffer(100, 2)
    audio = rng.normal(size=(20000, 2)).astype(np.float32)
    for size in rng.integers(0, 130, 150):
        ring.write(audio[ring.written : ring.written + size])
        position = rng.integers(max(0, ring.written - 150), ring.written + 1)
        block = ring.read(position, ring.written - position)
        if ring.written - position > 100:
            assert block is None
        else:
            np.testing.assert_array_equal(block, audio[position : ring.written])
    assert ring.wait(ring.written, 0)
    assert not ring.wait(ring.written + 1, 0)


def picked(channels, fixed=None):
    picker = ChannelPicker(len(channels), fixed)
    audio = np.stack(channels, axis=1)
    return np.concatenate(
        [picker.pick(hop) for hop in audio[: len(audio) // 160 * 160].reshape(-1, 160, len(channels))]
    )


@pytest.mark.parametrize("other", ["silence", "dc", "hiss", "loud hum"])
def test_the_piano_is_found_on_input_2(other):
    lead = 4 * 16000
    music = np.r_[np.zeros(lead), demo_audio()]
    first = {
        "silence": 0 * music,
        "dc": 0 * music + 0.5,
        "hiss": np.random.default_rng(0).normal(0, 0.003, len(music)),
        "loud hum": 0.15 * np.sin(2 * np.pi * 50 * np.arange(len(music)) / 16000),
    }[other]
    playing = slice(lead + 7000, lead + 7 * 16000)  # from 40 ms after the first strike
    np.testing.assert_array_equal(picked([first, music])[playing], music[playing])


def test_two_microphones_are_neither_summed_nor_swapped():
    music = demo_audio()[:128000]
    np.testing.assert_array_equal(picked([music, -1.3 * music]), music)
    assert not picked([music, 0 * music], fixed=1).any()


def test_dropped_audio_is_measured_but_late_audio_and_drift_are_not():
    received_s = np.arange(1, 60000) * 0.01

    def lost_s(arrivals):
        finder = GapFinder()
        return sum(finder.lost_s(*pair) for pair in zip(received_s, arrivals, strict=True))

    assert lost_s(5 + received_s * 1.0002) == 0
    assert lost_s(np.where((received_s > 3) & (received_s < 4), 4, received_s)) == 0
    assert lost_s(received_s + 0.7 * (received_s > 3)) == pytest.approx(0.7, abs=0.001)
