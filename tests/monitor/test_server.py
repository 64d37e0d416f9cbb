"""The monitor's server, on a worker that the test feeds."""

import asyncio
import http.client
import json
import socket

import aiohttp
import numpy as np
import pytest

from bench.rigs.jack_server import wait_until
from rtamt import RtamtError
from rtamt.assets import DEMO_CLIP
from rtamt.live import presets
from rtamt.midi.reader import read_midi
from rtamt.monitor import server, takes
from rtamt.monitor.chords import chord_name
from rtamt.monitor.controller import Controller
from rtamt.options import LiveOptions
from tests.helpers import assert_every_note_ends, assert_notes, assert_one_line, notes_of, run, saved_notes
from tests.live.rig import RATE, Filled, worker_for
from tests.scripted import CHORD, TUNE, held_chord, render


@pytest.fixture
def controller(home, scripted):
    worker = worker_for(Filled(np.zeros(0), ended=False))
    controller = Controller(worker, "lstm")
    worker.start()
    yield controller
    worker.stopping = True
    worker.join()
    assert worker.error is None


@pytest.fixture
def monitor(controller):
    monitor = server.Monitor(server.listen(0), controller)
    monitor.start()
    yield monitor
    monitor.close()


def play(controller, audio):
    """As fast as the worker takes it, and never so fast that it is behind."""
    worker, hops = controller.worker, []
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
    before = json.loads(json.dumps(monitor.controller.state()))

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


def test_mute_and_panic_end_each_note_and_a_take_goes_on_through_them(controller):
    played = [(at, at + 0.7, pitch, 90) for at in (0.2, 1, 1.8) for pitch in CHORD]
    sent, chords = controller.worker.router.output.port.sent, render(played)
    controller.handle({"do": "record"})
    play(controller, chords[:9600])
    frame = controller.view.frame()
    assert (sorted(frame["sounding"]), frame["chord"], frame["clipped"]) == (list(CHORD), "C", False)
    controller.handle({"do": "mute", "muted": True})
    play(controller, chords[9600:21600])
    assert len(sent) == 6
    controller.handle({"do": "mute", "muted": False})
    play(controller, chords[21600:33600])
    controller.handle({"do": "panic"})
    assert not controller.view.frame()["sounding"]
    play(controller, np.zeros(RATE))
    assert_every_note_ends(sent)
    assert [message.channel for message in sent if message.is_cc(123)] == list(range(16))
    controller.worker.router.finish(4)  # as the end of a run does, with the page's take still recording
    assert_notes(
        saved_notes(controller.takes.recorder.take.path), [(on, min(off, 2.1), *rest) for on, off, *rest in played]
    )


def test_what_was_just_played_is_saved_and_older_notes_are_forgotten(controller):
    with pytest.raises(RtamtError, match="nothing has been played"):
        controller.handle({"do": "keep"})
    play(controller, render(TUNE))
    controller.worker.engine.skip(takes.KEPT_S * RATE)
    play(controller, held_chord(0.6))
    first, second = controller.takes.keep(), controller.takes.keep()
    assert first != second
    assert_notes(saved_notes(first), [(0.5, 0.9, pitch, 90) for pitch in CHORD])


def test_learning_the_room_sets_the_gate_unless_the_piano_plays(controller):
    room = 0.003 * np.sin(np.arange(4 * RATE) * 2 * np.pi * 50 / RATE)  # -50 dBFS
    play(controller, np.zeros(2 * RATE))
    play(controller, room)
    assert controller.view.frame()["too_quiet"]
    controller.handle({"do": "learn"})
    assert controller.state()["settings"]["gate_db"] == -44
    play(controller, held_chord(3))
    with pytest.raises(RtamtError, match="too loud"):
        controller.handle({"do": "learn"})
    assert controller.worker.engine.options.gate_db == -44
    play(controller, np.ones(2400))
    assert controller.view.frame()["clipped"]


def test_the_pedal_is_shown_and_kept(controller):
    play(controller, held_chord(0.6, pedal=[(0.3, 9)]))
    assert controller.view.frame()["pedal"]
    np.testing.assert_allclose(read_midi(controller.takes.keep()).pedal_s, [[0.6, 0.9]], atol=0.001)
    controller.handle({"do": "set", "settings": {"pedal": False}})
    play(controller, np.zeros(2400))
    assert not controller.view.frame()["pedal"]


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
