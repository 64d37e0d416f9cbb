"""The takes folder, through the monitor."""

import json
import os
import time

import pytest

from bench.rigs.jack_server import wait_until
from rtamt import RtamtError
from rtamt.monitor import editor, library
from rtamt.monitor.apart import Apart
from rtamt.monitor.summaries import Summaries
from tests.monitor.rig import ask, fetch, finished_job, write_take
from tests.scripted import TUNE


def listed(monitor):
    return {take["name"]: take for take in json.loads(fetch(monitor, "/takes/")[1])}


def files(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_takes_of_any_run_are_listed_newest_first_and_each_is_read_only_once(monitor):
    folder = monitor.controller.library.folder
    assert listed(monitor) == {}
    write_take(folder, "take-2020-05-17-201500", TUNE)
    os.utime(write_take(folder, "Étude no. 3", TUNE[:2]), (1.7e9, 1.7e9))
    write_take(folder, "Étude no. 3.live", TUNE[:1])
    (folder / "broken.mid").write_bytes(b"MThd")
    (folder / "notes.txt").write_text("no take")
    wait_until(lambda: all("notes" in take for take in listed(monitor).values()), "the summaries")
    takes = listed(monitor)
    assert [(name, take["notes"], take["length_s"], take["refined"]) for name, take in takes.items()] == [
        ("broken", None, None, False),
        ("Étude no. 3", 2, 0.7, True),
        ("take-2020-05-17-201500", 8, pytest.approx(2.15, abs=0.051), False),
    ]
    assert time.localtime(takes["take-2020-05-17-201500"]["date"])[:5] == (2020, 5, 17, 20, 15)
    assert fetch(monitor, "/takes/Étude no. 3.live.mid") == (200, (folder / "Étude no. 3.live.mid").read_bytes())

    wait_until((folder / ".index.json").exists, "the index")
    (closed := Apart()).close()  # so a later run has only the index to go by
    shelf = library.Library()
    assert len(Summaries(shelf, closed).of(shelf.entries())) == 3
    write_take(folder, "broken", TUNE)
    assert "broken" not in Summaries(shelf, closed).of(shelf.entries())


def test_a_take_is_renamed_deleted_and_brought_back_with_its_sisters_and_its_date(controller):
    folder, name = controller.library.folder, "take-2020-05-17-201500"
    write_take(folder, "other", TUNE)
    for suffix in library.SUFFIXES:
        (folder / (name + suffix)).write_text(suffix)
    date = controller.library.entries()[-1].date
    for bad in ("other", "", " ", "../up", "a/b", "a\\b", ".hidden", "a\nb", "x" * 61, "other.live", "NUL", "c:d"):
        with pytest.raises(RtamtError):
            ask(controller, "rename", name=name, to=bad)
    assert ask(controller, "rename", name=name, to=" 月光 & co ") == {"take": "月光 & co"}
    assert controller.library.entries()[-1][:2] == ("月光 & co", date)
    ask(controller, "delete", name="月光 & co")
    ask(controller, "delete", name="other")
    assert (files(folder), controller.state()["deleted"]) == ([], "other")
    write_take(folder, "月光 & co", TUNE)
    assert [ask(controller, "undo")["take"] for _ in range(2)] == ["other", "月光 & co-2"]
    assert [(folder / f"月光 & co-2{suffix}").read_text() for suffix in library.SUFFIXES] == list(library.SUFFIXES)
    assert len(files(folder)) == 6


def test_a_start_makes_the_folder_private_and_purges_only_what_was_deleted_a_week_ago(controller):
    shelf = controller.library
    old, new = (shelf.delete(write_take(shelf.folder, name, TUNE)) for name in ("old", "new"))
    os.utime(old.parent, (0, time.time() - 7.1 * 86400))
    os.utime(new, (0, 0))
    shelf.folder.chmod(0o755)
    controller.tidy()
    assert shelf.folder.stat().st_mode & 0o777 == 0o700
    assert (old.exists(), new.exists()) == (False, True)


def test_a_take_that_is_being_recorded_is_left_alone(controller):
    ask(controller, "record")
    assert controller.editor.listing() == []
    for action in ("delete", "rename", "refine"):
        with pytest.raises(RtamtError, match="still being recorded"):
            ask(controller, action, name=controller.state()["recording"]["name"], to="new")


def test_no_name_reaches_outside_the_folder(monitor):
    controller, folder = monitor.controller, monitor.controller.library.folder
    write_take(folder / "inner", "deep", TUNE)
    outside = write_take(folder.parent, "outside", TUNE)
    (folder / "link.mid").symlink_to(outside)
    assert listed(monitor) == {}
    for name in ("../outside", str(outside.with_suffix("")), "inner/deep", "link", "", "a\0b", "x" * 400):
        quoted = name.replace("/", "%2F")
        assert {fetch(monitor, f"/takes/{quoted}.{end}")[0] for end in ("mid", "flac", "notes", "svg")} == {404}
        for action in ("rename", "delete", "refine", "keep_sound", "correct_score"):
            with pytest.raises(RtamtError, match="no take"):
                ask(controller, action, name=name, to="new", meter=None, key=None, tempo_bpm=None)
    assert fetch(monitor, "/takes/?name=..%2F..%2Fdropped.mid", body=outside.read_bytes())[0] == 204
    assert finished_job(controller).notice == "Added dropped"
    assert files(folder) == ["dropped.mid", "inner", "link.mid"]
    assert files(folder.parent) == ["outside.mid", "takes"]


def test_a_dropped_file_that_is_too_large_or_no_recording_is_refused_in_words(monitor):
    code, text = fetch(monitor, "/takes/?name=big.wav", body=b"", Content_Length=str(editor.LARGEST_UPLOAD + 1))
    assert (code, b"big.wav is larger than 1 GB" in text) == (413, True)
    assert fetch(monitor, "/takes/?name=letter.txt", body=b"Dear Sir")[0] == 204
    assert finished_job(monitor.controller).error.startswith("Transcribing letter.txt failed: cannot read it as audio")
    assert listed(monitor) == {}
