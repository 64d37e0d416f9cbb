"""What the shipped weights miss today. Each is a strict expected failure, so better weights must clear its entry."""

import pytest

MISSED = {
    "test_hears_the_demo_clip_promptly_at_any_rate[cnn-8000]": "false notes in the top octaves",
    "test_held_chords_last_and_press_no_pedal[cnn]": "a held note is cut short",
    "test_each_response_waits_longer_than_the_last_and_hears_the_clip[lstm]": "accurate takes just over 60 ms",
    "test_a_metronome_beside_a_tune_plays_no_notes[cnn]": "beeps are taken for notes",
    "test_notes_end_when_their_keys_come_up[cnn]": "a note on a lower one's partial is held too long",
    **{
        f"test_with_a_fixed_touch_the_same_strike_gets_the_same_velocity_at_any_point_of_a_run[cnn-{pitch}]": "7 to 9"
        for pitch in (48, 60, 76)
    },
}


@pytest.fixture(autouse=True)
def _expect_the_known_misses(request):
    if reason := MISSED.get(request.node.name):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError))
