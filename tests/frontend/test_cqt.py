import librosa
import numpy as np
import pytest
from scipy import signal

from rtamt.frontend import cqt

SETTINGS = cqt.CqtSettings()


def stages(audio, rate, tuning_hz=440.0):
    bank = cqt.design_bank(SETTINGS, rate, tuning_hz)
    hop = SETTINGS.hop_samples(rate)
    hops = audio[: len(audio) // hop * hop].reshape(-1, 1, hop).astype(np.float32)
    out = np.asarray(cqt.advance(bank, bank.initial_state(1), hops)[1])[:, 0]
    return out[:, 0] + 1j * out[:, 1]


def tone(frequency_hz, rate, seconds=2):
    return np.sin(2 * np.pi * frequency_hz * np.arange(seconds * rate) / rate)


@pytest.mark.parametrize("rate", [16000, 22050, 48000])
def test_a_hop_in_closed_form_equals_the_filters_run_sample_by_sample(rate):
    audio = np.random.default_rng(0).normal(0.3, 0.2, rate // 2)
    got = stages(audio, rate)
    hop = SETTINGS.hop_samples(rate)
    dc_pole = np.exp(-2 * np.pi * SETTINGS.dc_cutoff_hz / rate)
    for index in (0, 100, 293):
        frequency = SETTINGS.frequencies_hz()[index]
        pole = np.exp(2 * np.pi * (1j * frequency - (0.013 * frequency + 4)) / rate)
        expected = audio - signal.lfilter([1 - dc_pole], [1, -dc_pole], audio)
        for stage in range(cqt.STAGES):
            expected = signal.lfilter([1 - abs(pole)], [1, -pole], expected)
            np.testing.assert_allclose(got[:, stage, index], expected[hop - 1 :: hop], atol=2e-6)


@pytest.mark.filterwarnings("ignore:n_fft")
@pytest.mark.parametrize("rate", [16000, 44100])
def test_peaks_agree_with_librosa_on_steady_tones(rate):
    centres = SETTINGS.frequencies_hz()
    for index in range(1, 270, 17):
        audio = tone(centres[index] * 2 ** (4 / 1200), rate, 3)
        theirs = librosa.cqt(audio, sr=rate, fmin=centres[0], n_bins=276, bins_per_octave=36, scale=False, norm=1)
        ours = np.abs(stages(audio, rate)[-20:, -1]).mean(axis=0)
        assert ours.argmax() == np.abs(theirs[:, theirs.shape[1] // 2]).argmax() == index


def test_tuning_moves_the_bins():
    assert np.abs(stages(tone(415, 16000), 16000, tuning_hz=415)[-1, -1]).argmax() == 3 * (69 - 21) + 1


def test_dc_dies_away_and_bins_above_nyquist_are_silent():
    assert np.abs(stages(np.ones(32000), 16000)[-1]).max() < 1e-5
    noise = np.random.default_rng(0).normal(size=8000)
    assert not stages(noise, 8000)[:, :, SETTINGS.frequencies_hz() >= 4000].any()


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 44900, 48000, 192000])
def test_a_live_hop_in_pieces_equals_the_whole_one(rate):
    for settings, bank in zip((SETTINGS, SETTINGS.half_hop()), cqt.design_live_banks(SETTINGS, rate, 432), strict=True):
        hops = np.random.default_rng(rate).normal(0.3, 0.2, (20, 2, settings.hop_samples(rate))).astype(np.float32)
        whole = cqt.design_bank(settings, rate, 432)
        got, expected = (cqt.advance(each, each.initial_state(2), hops)[1] for each in (bank, whole))
        np.testing.assert_allclose(got, expected, atol=2e-6)
        assert len(bank.drive) < 230 or len(whole.drive) == 449  # which is prime
