"""The monitor's server, on a worker that the test feeds."""

import asyncio
import http.client
import json
import socket

import aiohttp
import numpy as np
import pytest

from bench.jack_rig import wait_until
from rtamt import RtamtError, StreamingTranscriber, presets
from rtamt.cli import DEMO_CLIP
from rtamt.live.outlet import Outlet
from rtamt.live.worker import Worker
from rtamt.monitor import keeper, server
from rtamt.monitor.chords import chord_name
from rtamt.monitor.desk import Desk
from rtamt.options import LiveOptions
from tests.helpers import CHORD, assert_every_note_ends, assert_one_line, demo_audio, held_chord, run, saved_notes
from tests.test_worker import RATE, Filled, Port


@pytest.fixture
def desk(home):
    worker = Worker(Filled(np.zeros(0), ended=False), StreamingTranscriber(RATE), Outlet(Port(), None), None)
    desk = Desk(worker, "lstm")
    worker.start()
    yield desk
    worker.stopping = True
    worker.join()
    assert worker.error is None


@pytest.fixture
def monitor(desk):
    monitor = server.Monitor(server.listen(0), desk)
    monitor.start()
    yield monitor
    monitor.close()


def play(desk, audio):
    """As fast as the worker takes it, and never so fast that it is behind."""
    worker, hops = desk.worker, []
    before = worker.after_hop
    worker.after_hop = lambda: hops.append(before())
    blocks = audio[: len(audio) // 2400 * 2400].reshape(-1, 2400, 1)
    for count, block in enumerate(blocks, start=1):
        worker.source.ring.write(block)
        wait_until(lambda count=count: len(hops) == 15 * count, "the worker")
    worker.after_hop = before


def talk(monitor, conversation):
    async def connected():
        async with aiohttp.ClientSession() as session, session.ws_connect(monitor.url + "socket") as page:
            assert "state" in await page.receive_json()
            return await asyncio.wait_for(conversation(page), 120)

    return asyncio.run(connected())


def status(monitor, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", monitor.port)
    connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    return connection.getresponse().status


def test_only_its_own_page_is_answered(monitor):
    own = f"localhost:{monitor.port}"
    assert status(monitor, "/", Host=own, Origin=f"http://{own}") == 200
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec_WebSocket_Version": "13"}
    upgrade["Sec_WebSocket_Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    assert status(monitor, "/socket", **upgrade) == 101
    for foreign in (
        {"Host": f"example.test:{monitor.port}"},
        {"Host": "example.test", "Origin": "http://example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert [status(monitor, "/", **foreign), status(monitor, "/socket", **upgrade, **foreign)] == [403, 403]
    assert status(monitor, "/takes/a.mid", Sec_Fetch_Site="cross-site") == 403
    assert {status(monitor, path) for path in ("/../server.py", "/%2e%2e%2fserver.py", "/takes/a.mid")} == {404}
    with server.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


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
    before = json.loads(json.dumps(monitor.desk.state()))

    async def conversation(page):
        for text in texts:
            await page.send_str(text)
            news = await page.receive_json()
            assert news["reply"]["error"]
            assert news["state"] == before
        await page.send_str(" " * 2 * server.LONGEST_MESSAGE)
        return await page.receive()

    assert talk(monitor, conversation).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG


def test_a_frozen_page_loses_frames_and_the_port_loses_no_notes(monitor):
    async def conversation(page):
        await asyncio.to_thread(play, monitor.desk, demo_audio())
        await page.send_json({"do": "panic"})
        frames = 0
        while "reply" not in await page.receive_json():
            frames += 1
        await page.send_json({"do": "seen"})
        await asyncio.to_thread(play, monitor.desk, np.zeros(RATE))
        return frames, await page.receive_json()

    frames, thawed = talk(monitor, conversation)
    assert 0 < frames <= server.UNSEEN_FRAMES + 1
    assert thawed["frame"]["time_s"] > len(demo_audio()) / RATE - 0.2
    assert sum(message.type == "note_on" for message in monitor.desk.worker.outlet.port.sent) >= 35


def test_a_port_in_use_gets_one_line_and_claims_no_take(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = run("rtamt", "demo", "--no-port", "--monitor-port", other.getsockname()[1], cwd=tmp_path)
    assert_one_line(result, "already in use", "--monitor-port")
    assert not list(tmp_path.iterdir())


def test_mute_and_panic_end_each_note_and_a_take_goes_on_through_them(desk):
    sent, chords = desk.worker.outlet.port.sent, held_chord(RATE, 3)
    desk.obey({"do": "record"})
    play(desk, chords[:9600])
    frame = desk.view.frame()
    assert (sorted(frame["sounding"]), frame["chord"], frame["clipped"]) == (list(CHORD), "C/G", False)
    desk.obey({"do": "mute", "muted": True})
    play(desk, chords[9600:21600])
    assert sum(not message.is_cc() for message in sent) == 6
    desk.obey({"do": "mute", "muted": False})
    play(desk, chords[21600:33600])
    desk.obey({"do": "panic"})
    assert not desk.view.frame()["sounding"]
    play(desk, np.zeros(RATE))
    assert_every_note_ends(sent)
    assert [message.channel for message in sent if message.is_cc(123)] == list(range(16))
    desk.worker.outlet.finish(4)  # as the end of a run does, with the page's take still recording
    assert np.isin(saved_notes(desk.worker.outlet.branch.take.path)["pitch"], CHORD).sum() == 9


def test_what_was_just_played_is_saved_and_older_notes_are_forgotten(desk):
    with pytest.raises(RtamtError, match="nothing has been played"):
        desk.obey({"do": "keep"})
    play(desk, np.r_[held_chord(RATE, 1), np.zeros(RATE)])
    desk.worker.engine.skip(keeper.KEPT_S * RATE)
    play(desk, held_chord(RATE, 1)[:9600])
    first, second = desk.keeper.keep(), desk.keeper.keep()
    assert first != second
    assert saved_notes(first)["onset_s"].tolist() == pytest.approx([0.5] * 3, abs=0.03)


def test_learning_the_room_sets_the_gate_unless_the_piano_plays(desk):
    room = 0.003 * np.sin(np.arange(4 * RATE) * 2 * np.pi * 50 / RATE)  # -50 dBFS
    play(desk, np.zeros(2 * RATE))
    play(desk, room)
    assert desk.view.frame()["too_quiet"]
    desk.obey({"do": "learn"})
    assert desk.state()["settings"]["gate_db"] == -44
    play(desk, np.clip(9 * held_chord(RATE, 4)[: 3 * RATE], -1, 1))
    with pytest.raises(RtamtError, match="too loud"):
        desk.obey({"do": "learn"})
    assert desk.worker.engine.options.gate_db == -44
    play(desk, np.ones(2400))
    assert desk.view.frame()["clipped"]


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
        assert path.read_text() == content


def test_chord_names():
    chords = [(), (60,), (48, 64, 67), (64, 67, 72), (60, 62, 69, 74, 77), (57, 60, 64, 67), (46, 62, 68), (60, 61, 62)]
    assert [chord_name(each) for each in chords] == ["", "", "C", "C/E", "Dm7/C", "Am7", "B♭7", ""]
