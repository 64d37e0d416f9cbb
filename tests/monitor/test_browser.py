"""The monitor's page in headless Chromium, on a real ``rtamt live`` with a real JACK port."""

import base64
import re
import socket

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from bench.rigs.jack_server import DEVICE, jack_rig, wait_until
from rtamt.assets import DEMO_CLIP
from rtamt.live.presets import load_preset
from rtamt.metrics import file_score
from rtamt.monitor.library import Library
from tests.helpers import assert_every_note_ends, demo_audio, saved_notes
from tests.monitor.rig import button, live
from tests.scripted import CHORD, TUNE, render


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
            expect(page.locator("#route")).to_contain_text(f"{clip.name} → the port {DEVICE}:notes")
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
            expect(page.locator("#route")).to_have_attribute("title", re.compile("CNN on the CPU"))
            expect(page.get_by_label("Response")).to_have_value("accurate")  # as the engine now reports it
            before = len(rig.messages())
            wait_until(lambda: len(rig.messages()) > before + 30, "transposed notes")
            assert {message.note - 30 for _, message in rig.messages()[before:] if message.velocity} == played

            page.get_by_role("button", name="Stop").click()
            button(page, "Takes").click()
            for name, suffix in (("MIDI", "mid"), ("MusicXML", "musicxml")):
                page.locator("#downloads summary").click()
                with page.expect_download(timeout=120000) as download:
                    button(page, name).click()
                download.value.save_as(home / f"take.{suffix}")
        assert_every_note_ends([message for _, message in rig.messages()])
    pitches = set(saved_notes(home / "take.mid")["pitch"])
    assert len(played - pitches) <= 1  # one may have been struck before the take began
    assert {pitch + 30 for pitch in played} <= pitches <= {pitch + step for pitch in played for step in (0, 29, 30)}
    assert b"<pitch>" in (home / "take.musicxml").read_bytes()


def test_the_input_and_the_port_are_chosen_in_the_page_and_a_failed_device_is_told(page, home):
    def sent():
        return [message.bytes() for _, message in rig.messages()]

    starts, ends = ([[status, pitch, velocity] for pitch in CHORD] for status, velocity in ((0x90, 90), (0x80, 0)))
    options = "--device", "absent", "--no-port", "--midi-system", "jack", "--monitor-port", 0
    with jack_rig(period=1024, name="rtamt-browser") as rig, live(*options, env=rig.environment) as url:
        page.goto(url)
        expect(page.locator("#banners")).to_contain_text("absent")
        page.locator("#banners").get_by_role("button", name="Set up").click()
        page.get_by_label("MIDI port").select_option(f"{DEVICE}:notes")
        page.get_by_label("Input", exact=True).select_option(DEVICE)
        expect(page.locator("#route")).to_contain_text(f"{DEVICE} → the port {DEVICE}:notes")
        expect(page.locator("#banners")).to_be_hidden()
        expect(page.locator("#advice")).to_contain_text("Silent")
        button(page, "Record").click()
        expect(page.locator("#record")).to_contain_text("Stop")
        rig.play(chord := render([(1, 90, pitch, 90) for pitch in CHORD], rate=rig.sample_rate), channel=2)
        expect(page.locator("#chord")).to_have_text("C")
        expect(page.locator("#advice")).to_have_text("Good level")

        page.get_by_label("Input channel").select_option("1")
        expect(page.locator("#input-name")).to_have_text("Input 1")
        wait_until(lambda: sent() == starts + ends, "the chord to end with its channel")
        page.get_by_label("Input channel").select_option("2")
        expect(page.locator("#input-name")).to_have_text("Input 2")
        rig.play(chord, channel=2)  # and its messages are counted afresh
        wait_until(lambda: sent() == starts, "the chord again")
        page.get_by_label("MIDI port").select_option("A new port named rtamt")
        expect(page.locator("#route")).to_contain_text("the virtual port rtamt")
        wait_until(lambda: sent() == starts + ends, "the chord to end on the port before")
        assert rig.client.get_ports("^rtamt:rtamt$")
        expect(page.locator("#chord")).to_have_text("C")

        rig.server.kill()
        expect(page.locator("#banners")).to_contain_text(f"udio from {DEVICE} stopped")
        expect(page.locator(".lit")).to_have_count(0)
        expect(page.get_by_label("Input", exact=True)).to_be_enabled()
        page.locator("#record").click()
        expect(page.locator("#notice")).to_contain_text("Saved take-")
    (take,) = Library().folder.glob("*.mid")
    assert saved_notes(take)["pitch"].tolist()[:6] == 2 * list(CHORD)


def test_with_the_shipped_weights_a_take_is_refined_and_a_dropped_file_gets_a_score(page, home, demo):
    soundfile.write(home / "piano.wav", np.tile(demo_audio(), 40), 16000)
    folder = Library().folder
    with live("--input", home / "piano.wav", "--no-port", "--monitor-port", 0, scripted=False) as url:
        page.goto(url)
        page.wait_for_selector('.lit[data-pitch="60"]')
        expect(page.locator("#a4")).to_have_text(re.compile(r"4(39|40|41)\.\d Hz"))
        button(page, "Takes").click()
        button(page, "Save what I just played").click()
        button(page, "Refine").click()
        expect(page.locator("#job")).to_contain_text("Refining take-")
        expect(button(page, "Live")).to_be_visible(timeout=240000)
        (live_version,) = folder.glob("*.live.mid")
        refined = live_version.with_name(live_version.name.replace(".live", ""))
        assert saved_notes(refined).tolist() != saved_notes(live_version).tolist()
        assert len(saved_notes(refined))
        assert not list(folder.glob("*.flac"))

        dropped = page.evaluate_handle(
            """(content) => {
                const dropped = new DataTransfer();
                const bytes = Uint8Array.from(atob(content), (each) => each.charCodeAt(0));
                dropped.items.add(new File([bytes], "Minuet & co.flac"));
                return dropped;
            }""",
            base64.b64encode(DEMO_CLIP.read_bytes()).decode(),
        )
        page.dispatch_event("body", "drop", {"dataTransfer": dropped})
        expect(page.get_by_label("The take's name")).to_have_value("Minuet & co", timeout=240000)
        assert file_score(demo.notes, saved_notes(folder / "Minuet & co.mid")).onset_f1 == 1
        button(page, "Score").click()
        expect(page.get_by_alt_text("The engraved score")).to_be_visible(timeout=240000)
        page.wait_for_function("() => document.getElementById('score').naturalWidth > 0")
        expect(page.get_by_label("Metre")).to_contain_text("(guess)")
        with page.expect_response(re.compile(r"\.svg"), timeout=240000) as answer:
            page.get_by_label("Metre").select_option("5/4")
        assert '"used": {"meter": "5/4"' in answer.value.headers["rtamt-score"]


def test_the_page_names_its_controls_and_follows_the_engine_through_a_restart(page, clip):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        options = ["--input", clip, "--no-port", "--monitor-port", spare.getsockname()[1]]
    name = "<b>Étude</b> ../月光"
    with live(*options) as url:
        page.goto(url)
        expect(page.locator("#link")).to_have_text("Live")
        assert page.evaluate("[...document.querySelectorAll('input, select')].every((each) => each.labels.length)")
        expect(page.get_by_role("button", name="Synth")).to_have_attribute("aria-pressed", "false")
        page.get_by_role("button", name="Synth").press("Enter")
        page.get_by_label("Sensitivity").fill("0.7")
        page.get_by_label("Pedal").select_option("Send")
        page.get_by_role("button", name="Presets").press("Enter")
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_label("Name", exact=True).press("Enter")
        expect(page.locator("#preset-list span")).to_have_text(name)
        page.get_by_label("Sensitivity").fill("0.2")
        button(page, "Mute").click()
        expect(page.locator("#muted")).to_contain_text("no notes reach the MIDI port")
        button(page, "Record").click()
        page.wait_for_function("() => /Stop 0:(?!0[01])/.test(document.getElementById('record').textContent)")
        expect(page.locator(".lit").first).to_be_visible()
        page.get_by_role("button", name="Presets").click()
    expect(page.locator("#link")).to_have_text("Stopped")
    expect(page.locator("#preset-status")).to_contain_text("nothing can be saved")
    expect(button(page, "Save")).to_be_disabled()
    button(page, "Close").click()
    (take,) = Library().folder.glob("*.mid")
    expect(page.locator("#banners")).to_contain_text(f"It is saved as {take.stem}")
    expect(page.get_by_label("Sensitivity")).to_be_disabled()
    assert load_preset(name).options.sensitivity == 0.7
    with live(*options, "--preset", name, "--transpose", 3) as again:
        assert again == url
        expect(page.locator("#link")).to_have_text("Live")
        expect(page.get_by_label("Sensitivity")).to_have_value("0.7")
        expect(page.get_by_label("Transpose")).to_have_value("3")
        expect(page.get_by_label("Pedal")).to_have_value("true")
        expect(button(page, "Muted")).to_have_attribute("aria-pressed", "true")
        button(page, "Show it").click()
        expect(page.get_by_role("option", name=take.stem)).to_contain_text(f"{len(saved_notes(take))} notes")
