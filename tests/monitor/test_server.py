"""The monitor's server: who gets in, and what a page may send."""

import asyncio
import errno
import json
import re
import socket
from pathlib import Path
from urllib.request import url2pathname

import aiohttp
import numpy as np
import pytest

from rtamt import RtamtError
from rtamt.assets import DEMO_CLIP
from rtamt.monitor import secret, server
from tests.helpers import assert_notes, assert_one_line, notes_of, run
from tests.live.rig import RATE
from tests.monitor.rig import fetch, play, talk, write_take
from tests.scripted import TUNE, render

UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec_WebSocket_Version": "13"}
UPGRADE["Sec_WebSocket_Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="


def status(*args, **options):
    return fetch(*args, **options)[0]


def test_only_its_own_page_is_answered(monitor):
    own = f"localhost:{monitor.port}"
    assert status(monitor, "/", Host=own, Origin=f"http://{own}") == 200
    assert status(monitor, "/socket", **UPGRADE) == 101
    for foreign in (
        {"Host": f"example.test:{monitor.port}"},
        {"Host": "example.test", "Origin": "http://example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert [status(monitor, "/", **foreign), status(monitor, "/socket", **UPGRADE, **foreign)] == [403, 403]
    assert status(monitor, "/takes/a.mid", Sec_Fetch_Site="cross-site") == 403
    assert {status(monitor, path) for path in ("/../server.py", "/%2e%2e%2fserver.py", "/takes/a.mid")} == {404}
    with server.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_without_the_secret_no_take_sound_or_control_is_reached(monitor):
    folder, token = monitor.controller.library.folder, monitor.url.partition("=")[2]
    write_take(folder, "a", TUNE).with_suffix(".flac").write_bytes(b"sound")
    assert fetch(monitor, "/takes/a.flac") == (200, b"sound")
    paths = ["/devices", "/takes/", *(f"/takes/a.{end}" for end in ("mid", "flac", "notes", "svg", "pdf", "musicxml"))]
    for query in ("", "token=", f"token={token[:-1]}", f"token={token}0", "token=%C3%A9%ff"):
        assert {status(monitor, path, query=query) for path in paths} == {403}
        assert status(monitor, "/socket", query=query, **UPGRADE) == 403
        assert status(monitor, "/takes/", query=query, body=b"MThd") == 403
        code, page = fetch(monitor, "/", query=query)
        assert code == 200
        assert token.encode() not in page
    assert not monitor.visited.is_set()
    assert not monitor.controller.editor.jobs.shown


def test_the_secret_is_private_and_outlasts_a_restart_unless_others_could_read_it(home):
    first, path = secret.load_secret(), secret.secret_path()
    assert home in path.parents
    assert (secret.load_secret(), path.stat().st_mode & 0o777) == (first, 0o600)
    path.chmod(0o644)
    assert (second := secret.load_secret()) != first
    path.write_bytes(b"")
    assert re.fullmatch(r"\w{32}", secret.load_secret())
    assert (secret.load_secret() != second, path.stat().st_mode & 0o777) == (True, 0o600)


def test_the_browser_is_given_a_private_file_and_not_the_secret(home):
    with secret.forwarding_page("http://127.0.0.1:8788/?token=hidden") as address:
        page = Path(url2pathname(address.removeprefix("file://")))
        assert "hidden" not in address
        assert "?token=hidden" in page.read_text()
        assert page.parent.stat().st_mode & 0o777 == 0o700
    assert not list(home.iterdir())


def test_a_bad_message_changes_nothing_and_a_long_one_ends_the_connection(monitor):
    settings = [
        *({"sensitivity": value} for value in (2, float("nan"), "1", True, None, [1], 10**400)),
        *({"note_range": value} for value in (5, [1], [70, 60], [21.5, 80], ["a", "b"])),
        *({"model": value} for value in ("bilstm", str(DEMO_CLIP), [], None)),
        {"transpose": 1.5},
        {"transpose": 3, "midi_channel": 17},
        {"gain": 1},
        {"pedal": 0},
    ]
    texts = [json.dumps({"do": "set", "settings": each}) for each in settings]
    texts += ["", "{", "[" * 2000, "7", '{"do": "mute", "muted": 1}', '{"do": "save_preset", "name": "\\n"}']
    texts += [
        json.dumps({"do": action, **details})
        for action, details in (
            ("channel", {"channel": 2}),
            ("channel", {"channel": True}),
            ("input", {"name": 1}),
            ("port", {"name": "x"}),
            ("learn_touch", {"soft_from_s": 0, "loud_from_s": float("nan")}),
            ("delete_preset", {"name": "absent"}),
            *((action, {"name": "absent"}) for action in ("delete", "refine", "keep_sound")),
            ("correct_score", {"name": "absent", "meter": None, "key": None, "tempo_bpm": None}),
            ("undo", {}),
        )
    ]
    before = json.loads(json.dumps(monitor.controller.state()))

    async def conversation(page):
        for text in texts:
            await page.send_str(text)
            news = await page.receive_json()
            assert not re.search("internal|Errno", news["reply"]["error"])
            assert news["state"] == before
        await page.send_str(" " * 2 * server.LONGEST_MESSAGE)
        return await page.receive()

    assert talk(monitor, conversation).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG


def test_a_frozen_page_loses_frames_and_the_port_loses_no_notes(monitor):
    async def conversation(page):
        await asyncio.to_thread(play, monitor.controller, render(TUNE))
        await page.send_json({"do": "panic"})
        frames = 0
        while "reply" not in await page.receive_json():
            frames += 1
        await page.send_json({"do": "seen"})
        await asyncio.to_thread(play, monitor.controller, np.zeros(RATE))
        return frames, await page.receive_json()

    frames, thawed = talk(monitor, conversation)
    assert 0 < frames <= server.UNSEEN_FRAMES + 1
    assert thawed["frame"]["time_s"] > len(render(TUNE)) / RATE - 0.2
    assert_notes(notes_of(monitor.controller.worker.router.output.port.sent), TUNE)


def test_a_port_in_use_gets_one_line_and_claims_no_take(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = run("tests.scripted", "demo", "--no-port", "--monitor-port", other.getsockname()[1], cwd=tmp_path)
    assert_one_line(result, "already in use", "--monitor-port")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("number", "words"), [(errno.EACCES, "it is reserved"), (10050, "The network is down")])
def test_any_refusal_of_the_port_is_put_in_words(monkeypatch, number, words):
    def refuse(_address):
        raise OSError(number, "The network is down")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(RtamtError, match=words):
        server.listen(8788)
