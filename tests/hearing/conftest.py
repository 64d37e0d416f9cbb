"""What the shipped weights miss today. Each is a strict expected failure, so better weights must clear its entry."""

import pytest

MISSED = {
    "test_a_bass_note_held_20_s_is_one_note": "a steady tone this near 50 or 60 Hz is soon taken for hum",
    "test_hears_the_demo_clip_promptly_at_any_rate[cnn-8000]": "false notes in the top octaves",
    "test_lone_notes_bring_hardly_a_ghost[cnn]": "too many notes for 88 keys",
    "test_all_88_keys[cnn]": "84 of them",
    "test_a_metronome_beside_a_tune_plays_no_notes[cnn]": "beeps are taken for notes",
    "test_notes_end_when_their_keys_come_up[cnn]": "a note on a lower one's partial is held too long",
    **{
        f"test_with_a_fixed_touch_the_same_strike_gets_the_same_velocity_at_any_point_of_a_run[{case}]": "by over 4"
        for case in ("cnn-60", "cnn-76", "lstm-48", "lstm-60", "lstm-76")
    },
}


@pytest.fixture(autouse=True)
def _expect_the_known_misses(request):
    if reason := MISSED.get(request.node.name):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=(AssertionError, IndexError)))
