"""The monitor's page in headless Chromium, on a real ``rtamt live`` with a real JACK port."""

import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from bench.rigs.jack_server import DEVICE, jack_rig, wait_until
from rtamt.live.presets import load_preset
from tests.helpers import assert_every_note_ends, demo_audio, saved_notes
from tests.scripted import TUNE, render

expect.set_options(timeout=40000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 720, "height": 420})
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert not errors
        assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in requests)


@contextmanager
def live(*options, env=None, module="tests.scripted"):
    command = [sys.executable, "-m", module, "live", "--no-browser", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
            process.communicate(timeout=30)


@pytest.fixture
def clip(home):
    """A scripted tune, over and over, under a name that would be markup."""
    soundfile.write(path := home / "<img src=x> & co.wav", np.tile(render(TUNE), 60), 16000)
    return path


def test_keys_light_transposition_moves_the_midi_and_a_take_downloads(page, clip, home):
    played = {pitch for *_, pitch, _ in TUNE}
    with jack_rig(period=1024, name="rtamt-browser") as rig:
        with live("--input", clip, "--port", f"{DEVICE}:notes", "--monitor-port", 0, env=rig.environment) as url:
            page.goto(url)
            expect(page.locator("#route")).to_contain_text(f"LSTM on CPU · {clip.name} → the port {DEVICE}:notes")
            page.get_by_role("button", name="Record").click()
            page.evaluate("""() => {
                window.lit = new Set();
                setInterval(() => document.querySelectorAll(".lit").forEach((key) => lit.add(+key.dataset.pitch)), 20);
            }""")
            wait_until(lambda: played <= set(page.evaluate("[...lit]")), "each key of the clip to light")
            assert set(page.evaluate("[...lit]")) == played

            page.get_by_label("Transpose").fill("29")
            page.get_by_label("Transpose").press("ArrowRight")
            page.get_by_label("Response").select_option("accurate")
            page.get_by_label("Model").select_option("cnn")
            expect(page.locator("#route")).to_contain_text("CNN")
            expect(page.get_by_label("Response")).to_have_value("accurate")  # as the engine now reports it
            before = len(rig.messages())
            wait_until(lambda: len(rig.messages()) > before + 30, "transposed notes")
            assert {message.note - 30 for _, message in rig.messages()[before:] if message.velocity} == played

            page.get_by_role("button", name="Stop").click()
            page.get_by_role("button", name="Takes (1)").click()
            for name, suffix in (("MIDI", "mid"), ("MusicXML", "musicxml")):
                with page.expect_download(timeout=90000) as download:
                    page.get_by_role("button", name=name).click()
                download.value.save_as(home / f"take.{suffix}")
        assert_every_note_ends([message for _, message in rig.messages()])
    pitches = set(saved_notes(home / "take.mid")["pitch"])
    assert len(played - pitches) <= 1  # one may have been struck before the take began
    assert {pitch + 30 for pitch in played} <= pitches <= {pitch + step for pitch in played for step in (0, 29, 30)}
    assert b"<pitch>" in (home / "take.musicxml").read_bytes()


def test_the_shipped_weights_light_the_keys_of_a_piano_and_its_tuning_is_shown(page, home):
    soundfile.write(home / "piano.wav", np.tile(demo_audio(), 15), 16000)
    with live("--input", home / "piano.wav", "--no-port", "--monitor-port", 0, module="rtamt") as url:
        page.goto(url)
        page.wait_for_selector('.lit[data-pitch="60"]')
        expect(page.locator("#a4")).to_have_text(re.compile(r"4(39|40|41)\.\d Hz"))


def test_the_page_fits_names_its_controls_and_follows_the_engine_through_a_restart(page, clip):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        options = ["--input", clip, "--no-port", "--monitor-port", spare.getsockname()[1]]
    name = "<b>Étude</b> ../月光"
    with live(*options) as url:
        page.goto(url)
        expect(page.locator("#link")).to_have_text("Live")
        assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
            720,
            420,
        ]
        assert page.evaluate("[...document.querySelectorAll('input, select')].every((each) => each.labels.length)")
        expect(page.get_by_role("button", name="Synth")).to_have_attribute("aria-pressed", "false")
        page.get_by_role("button", name="Synth").press("Enter")
        page.get_by_label("Sensitivity").fill("0.7")
        page.get_by_label("Pedal").select_option("Off")
        page.get_by_role("button", name="Presets").press("Enter")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Name").press("Enter")
        expect(page.locator("#preset-list span")).to_have_text(name)
        page.get_by_label("Sensitivity").fill("0.2")
        expect(page.locator(".lit").first).to_be_visible()
    expect(page.locator("#link")).to_have_text("Engine stopped")
    expect(page.get_by_label("Sensitivity")).to_be_disabled()
    assert load_preset(name).options.sensitivity == 0.7
    with live(*options, "--preset", name, "--transpose", 3):
        expect(page.locator("#link")).to_have_text("Live")
        expect(page.get_by_label("Sensitivity")).to_have_value("0.7")
        expect(page.get_by_label("Transpose")).to_have_value("3")
        expect(page.get_by_label("Pedal")).to_have_value("false")
