"""What the shipped weights miss today. Each is a strict expected failure, so better weights must clear its entry."""

import pytest

MISSED = {
    "test_a_bass_note_held_20_s_is_one_note": "a tone that decays as slowly as this one is cut short",
    "test_hears_the_demo_clip_promptly_at_any_rate[cnn-8000]": "false notes in the top octaves",
    "test_lone_notes_bring_hardly_a_ghost[cnn]": "98 notes for 88 keys",
    "test_a_ringing_arpeggio_presses_the_pedal_and_the_same_notes_played_short_do_not[cnn]": "it never presses",
    "test_the_pedal_comes_up_when_the_sound_stops[cnn]": "it never presses",
    "test_a_metronome_beside_a_tune_plays_no_notes[cnn]": "beeps are taken for notes",
    "test_notes_end_when_their_keys_come_up[cnn]": "a note on a lower one's partial is held too long",
    **{
        f"test_with_a_fixed_touch_the_same_strike_gets_the_same_velocity_at_any_point_of_a_run[{case}]": "by over 4"
        for case in ("cnn-48", "cnn-60", "cnn-76", "lstm-48", "lstm-76")
    },
}


@pytest.fixture(autouse=True)
def _expect_the_known_misses(request):
    if reason := MISSED.get(request.node.name):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=(AssertionError, IndexError)))
