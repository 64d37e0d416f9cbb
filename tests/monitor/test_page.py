"""The page in headless Chromium, on a monitor in this process, whose audio the test feeds."""

import numpy as np
import pytest
from playwright.sync_api import expect

from rtamt.live import presets
from rtamt.monitor import server
from tests.live.rig import RATE
from tests.monitor.rig import ask, button, play, write_take
from tests.scripted import TUNE, render

# Whatever sticks out of the window, or out of its own box with no way to scroll and no ellipsis.
CLIPPED = """() => [document.documentElement, ...document.querySelectorAll("body *")].filter((each) => {
    const style = getComputedStyle(each);
    const meant = style.textOverflow === "ellipsis" || style.overflowY === "auto" || each.matches("input");
    const over = each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 2;
    return over && !meant && each.clientWidth && !each.closest(".unseen, #stage, .bar");
}).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture
def opened(page, monitor):
    page.goto(monitor.url)
    expect(page.get_by_label("Sensitivity")).to_be_enabled()
    return page


def hear(page, controller, audio):
    """Slowly enough that the page is never so far behind that it is sent no frames."""
    for part in np.split(audio, range(7200, len(audio), 7200)):
        play(controller, part)
        page.wait_for_timeout(30)


def test_every_view_fits_the_smallest_window(opened, controller):
    write_take(controller.library.folder, "A long name " * 4 + "at last", TUNE)
    write_take(controller.library.folder, "A long name " * 4 + "at last.live", TUNE)
    ask(controller, "set", settings={"velocity_curve": -0.55, "gate_db": -80, "touch_db": [-40, -20], "gain_db": -24})
    hear(opened, controller, render(TUNE))
    for view, shown in (("Play", "#controls"), ("Set up", "#forget"), ("Takes", "#versions")):
        button(opened, view).click()
        expect(opened.locator(shown)).to_be_visible()
        assert opened.evaluate(CLIPPED) == []
        assert opened.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
            720,
            420,
        ]


def test_a_page_says_whether_it_lacks_the_secret_or_is_one_too_many(page, monitor, monkeypatch):
    bare = monitor.url.partition("?")[0]
    page.goto(bare)
    expect(page.locator("#banners")).to_contain_text("lacks rtamt's secret")
    expect(button(page, "Record")).to_be_disabled()
    monkeypatch.setattr(server, "MOST_PAGES", 1)
    page.goto(monitor.url)
    expect(button(page, "Record")).to_be_enabled()
    (extra := page.context.new_page()).goto(bare)  # this browser now knows the secret
    expect(extra.locator("#link")).to_have_text("Too many pages")
    page.close()
    expect(button(extra, "Record")).to_be_enabled()


def test_the_preset_dialog_saves_only_what_was_meant_and_shows_each_error(opened):
    name, status = opened.get_by_label("Name", exact=True), opened.locator("#preset-status")
    button(opened, "Presets…").click()
    name.fill("cancelled")
    name.press("Escape")
    button(opened, "Presets…").press("Enter")
    expect(name).to_have_value("")
    name.fill("   ")
    name.press("Enter")
    expect(status).to_contain_text("printable characters")
    name.fill("Hall")
    name.press("Enter")
    expect(name).to_be_hidden()
    assert presets.preset_names() == ["Hall"]
    button(opened, "Presets…").click()
    opened.once("dialog", lambda question: question.accept())
    button(opened, "Delete: Hall").click()
    expect(opened.locator("#preset-list li")).to_have_count(0)
    presets.presets_path().write_text("{")
    expect(status).to_contain_text("presets.json is damaged")


def test_double_clicks_and_crossed_ends_do_no_harm(opened, controller):
    opened.get_by_label("Highest key").fill("70")
    opened.get_by_label("Lowest key").fill("90")
    expect(opened.get_by_label("Lowest key")).to_have_value("70")
    opened.get_by_label("Lowest key").fill("40")
    button(opened, "Record").dblclick(delay=100)
    expect(opened.locator("#record")).to_contain_text("Stop")
    assert controller.state()["settings"]["note_range"] == (40, 70)
    hear(opened, controller, render(TUNE))
    opened.locator("#record").dblclick(delay=100)
    button(opened, "Save what I just played").dblclick(delay=100)
    button(opened, "Panic").click()
    expect(opened.locator("#notice")).to_have_text("Ended every note.")
    assert (len(controller.library.entries()), controller.state()["recording"]) == (2, None)


def test_learning_my_touch_needs_no_hand_off_the_keys(opened, controller):
    button(opened, "Set up").click()
    button(opened, "Learn my touch").click()
    for velocity, prompt in ((50, "Now play loudly"), (80, "fixed to your touch")):
        hear(opened, controller, np.pad(render([(*row[:3], velocity) for row in TUNE]), (0, 2 * RATE)))
        expect(opened.locator("#touch-hint")).to_contain_text(prompt)
    soft_db, loud_db = controller.state()["settings"]["touch_db"]
    assert loud_db - soft_db == pytest.approx(30 * 0.36)
    button(opened, "Forget").click()
    expect(opened.locator("#touch-hint")).to_contain_text("follows your recent playing")


def test_a_take_among_a_thousand_is_found_played_renamed_deleted_and_brought_back(opened, controller):
    folder, name = controller.library.folder, opened.get_by_label("The take's name")
    content = write_take(folder, "<img src=x> 100% #1?", TUNE).read_bytes()
    for number in range(999):
        (folder / f"take-2020-01-01-12{number // 60:02}{number % 60:02}.mid").write_bytes(content)
    button(opened, "Takes").click()
    expect(opened.locator("#take-list li")).to_have_count(1000)
    expect(opened.locator("#take-list li").first).to_contain_text("0:02 · 8 notes")
    opened.locator("#take-list").press("End")
    expect(name).to_have_value("take-2020-01-01-120000")
    opened.get_by_label("Find a take").fill("IMG")
    expect(name).to_have_value("<img src=x> 100% #1?")
    expect(opened.locator("#clock")).to_have_text("0:00 / 0:02")

    opened.evaluate("""() => {
        const Tone = OscillatorNode;
        window.pitches = [];
        OscillatorNode = class extends Tone {
            constructor(context, options) {
                super(context, options);
                pitches.push(Math.round(69 + 12 * Math.log2(options.frequency / 440)));
            }
        };
    }""")
    button(opened, "Listen").click()
    expect(opened.locator("#clock")).to_have_text("0:02 / 0:02")
    played = iter(pitch for *_, pitch, _ in TUNE)
    assert (heard := opened.evaluate("pitches"))
    assert all(pitch in played for pitch in heard)  # in order; a page that stalls skips those that are over

    name.fill("a/b")
    name.press("Enter")
    expect(opened.locator("#notice")).to_contain_text("cannot hold")
    name.fill("Nocturne")
    name.press("Enter")
    expect(opened.locator("#chosen-take")).to_contain_text("Nocturne")
    button(opened, "Delete").click()
    expect(opened.locator("#take-list li")).to_have_count(999)
    button(opened, "Undo").click()
    expect(name).to_have_value("Nocturne")
    assert (folder / "Nocturne.mid").read_bytes() == content
