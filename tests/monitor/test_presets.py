"""The presets file."""

import json

import pytest

from rtamt import RtamtError
from rtamt.live import presets
from rtamt.options import LiveOptions


def test_a_preset_saved_by_version_0_1_opens_whole(home):
    stored = {"sensitivity": 0.7, "tuning_hz": 442, "note_range": [30, 90], "transpose": 2, "midi_channel": 3}
    stored |= {"velocity_curve": 0.1, "gain_db": 6, "gate_db": -50}
    presets.presets_path().parent.mkdir(parents=True)
    presets.presets_path().write_text(json.dumps({"version": 1, "presets": {"old": {"model": "cnn", **stored}}}))
    assert presets.load_preset("old") == ("cnn", LiveOptions(0.7, 442, (30, 90), 2, 3, 0.1, 6, -50, "balanced"))


def test_presets_survive_an_editor_and_a_damaged_file_is_never_replaced(home):
    preset = presets.Preset("cnn", LiveOptions(note_range=(30, 90), gate_db=-50, response="fast"))
    presets.save_preset("../Étude", preset)
    presets.save_preset("plain", presets.Preset())
    path = presets.presets_path()
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert presets.load_preset("../Étude") == preset
    with pytest.raises(RtamtError, match="plain"):
        presets.load_preset("absent")
    for content, cause in (('{"version": 2}', "newer"), ('{"version": 1, "presets": {', "damaged"), ("[]", "damaged")):
        path.write_text(content)
        with pytest.raises(RtamtError, match=cause):
            presets.save_preset("new", preset)
        with pytest.raises(RtamtError, match=cause):
            presets.delete_preset("plain")
        assert path.read_text() == content


def test_deleting_a_preset_leaves_the_others_whole(home):
    kept = presets.Preset("cnn", LiveOptions(touch_db=(-40, -20)))
    presets.save_preset("kept", kept)
    presets.save_preset("gone", presets.Preset())
    presets.delete_preset("gone")
    assert (presets.preset_names(), presets.load_preset("kept")) == (["kept"], kept)
