import numpy as np
import pytest

from rtamt.decoding.online import DecoderSettings, NoteDecoder, OnsetThresholds
from rtamt.decoding.presence import REST_S
from rtamt.networks.outputs import FrameOutputs
from rtamt.notes import KEYS, PEDAL
from rtamt.options import RESPONSES, LiveOptions


def frame(onset, sounding=5.0, age_s=0.0, velocity=64.0, loudness_db=-30.0, second=-9.0, second_age_s=0.15, pedal=-5.0):
    values = onset, sounding, age_s, velocity, loudness_db, second, second_age_s, pedal
    return FrameOutputs(*(np.full(KEYS, value) for value in values))


def one_key(**rows):
    """Key 40's events, as (frame, time, whether it starts), for its outputs in each frame after another key's note."""
    decoder, events = NoteDecoder(DecoderSettings(), LiveOptions(sensitivity=rows.pop("sensitivity", 0.5))), []
    decoder.step(frame(np.where(np.arange(KEYS) == 0, 9, -9)), 0.5)
    for n, values in enumerate(zip(*rows.values(), strict=True)):
        outputs = frame(-9.0)
        for name, value in zip(rows, values, strict=True):
            getattr(outputs, name)[40] = value
        new = decoder.step(outputs, 1 + n / 100)
        events += [(n, round(event.time_s, 3), event.velocity > 0) for event in new if event.key == 40]
    return events


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_network_says_starts_and_ends_alternate_in_order(seed):
    rng = np.random.default_rng(seed)
    decoder = NoteDecoder(DecoderSettings(), LiveOptions(rng.random(), response=list(RESPONSES)[seed % 3]))
    events = []
    for now_s in np.arange(1, 300) / 100:
        new = decoder.step(frame(*rng.normal(0, [[3], [3], [0.1], [200], [50], [1], [0.3], [3]], (8, KEYS))), now_s)
        assert all(0 <= event.time_s <= now_s and 0 <= event.velocity <= 127 for event in new)
        events += new
    events += decoder.release_all(3.0)
    for key in [*range(KEYS), PEDAL]:
        own = [event for event in events if event.key == key]
        assert own
        assert [event.velocity > 0 for event in own] == [True, False] * (len(own) // 2)
        assert [event.time_s for event in own] == sorted(event.time_s for event in own)


def test_a_doubtful_strike_waits_and_a_sure_one_does_not():
    settings = DecoderSettings(balanced=OnsetThresholds(2, 0), patience_s=0.06)

    def fired_at(logit):
        decoder = NoteDecoder(settings, LiveOptions())
        decoder.step(frame(9), 0.5)  # somebody is playing
        decoder.step(frame(-9, -9), 0.6)
        return [age for age in range(1, 9) if decoder.step(frame(logit, age_s=age / 100), 1 + age / 100)]

    assert [fired_at(logit) for logit in (4, 0.5, -0.5)] == [[1], [5], []]


def test_after_a_rest_a_strike_must_be_certain_or_last_and_then_the_next_need_not():
    def starts(logits, key=40):
        decoder, struck = NoteDecoder(DecoderSettings(), LiveOptions()), np.full((len(logits), KEYS), -9.0)
        struck[:, key] = logits
        events = (decoder.step(frame(row), 1 + n / 100) for n, row in enumerate(struck))
        return [n for n, new in enumerate(events) if any(event.velocity for event in new)]

    assert starts([-9, 4, 4, -9]) == []
    assert starts([-9, 4, 4, 4, 4, 4]) == [4]
    assert starts([-9, 4], key=0) == [1]
    assert starts([-9, 9, *[-9] * 100, 4]) == [1, 102]
    assert starts([-9, 9, *[-9] * round(100 * REST_S), 4]) == [1]


def test_a_new_model_is_not_judged_against_the_last_ones_pedal():
    decoder, quiet = NoteDecoder(DecoderSettings(), LiveOptions()), np.full(88, -9.0)
    one = np.where(np.arange(88) == 30, 9.0, quiet)
    for n in range(100):
        decoder.step(frame(quiet if n else one, one, pedal=-20), n / 10)
    decoder.change_model(DecoderSettings())
    assert decoder.step(frame(quiet, one, pedal=-2), 10) == []
    assert decoder.step(frame(quiet, one, pedal=2), 10.1) == [(10.1, PEDAL, 127)]


def test_a_damped_note_lifts_the_pedal_whatever_the_network_says():
    decoder, quiet = NoteDecoder(DecoderSettings(), LiveOptions()), np.full(88, -9.0)
    chord, one = (np.where(np.isin(np.arange(88), keys), 9.0, quiet) for keys in ((30, 40), (30,)))
    frames = [frame(chord, chord, pedal=9), frame(quiet, chord, pedal=9), frame(quiet, one, pedal=9)]
    events = [event for n, each in enumerate(frames) for event in decoder.step(each, 1 + n / 20)]
    assert [(key, velocity) for _, key, velocity in events][2:] == [(PEDAL, 127), (40, 0), (PEDAL, 0)]


def test_a_missed_strike_gets_one_second_chance_dated_back_if_its_key_still_sounds():
    late = [-9] * 10 + [3] * 12
    assert one_key(second_chance_logit=late) == [(10, 0.95, True)]
    assert one_key(second_chance_logit=late, frame_logit=[-1] * 22) == []
    assert one_key(second_chance_logit=late, sensitivity=0) == []
    assert one_key(second_chance_logit=late, onset_logit=[9] + [-9] * 21) == [(0, 1, True)]


def test_doubtful_frames_end_a_note_only_if_they_last_and_a_sure_one_ends_it_at_once():
    def ends(logits):
        return [
            n for n, _, starts in one_key(onset_logit=[9] + [-9] * len(logits), frame_logit=[5, *logits]) if not starts
        ]

    assert ends([5, -2, -2, 5, -2, -2, 5]) == []
    assert ends([5, -2, -2, -2, 5]) == [4]
    assert ends([5, -6, 5]) == [2]
    assert one_key(onset_logit=[9] + [-9] * 4, frame_logit=[5, 5, -2, -2, -2])[-1] == (4, 1.02, False)
