"""How soon the Takes view shows a large library."""

import shutil
import tempfile
import time
from pathlib import Path

from bench.report import Rows
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.live.router import MidiRouter
from rtamt.live.sources import Silence
from rtamt.live.worker import Worker
from rtamt.midi.writer import as_midi
from rtamt.monitor.controller import Controller
from rtamt.monitor.server import Monitor, listen
from rtamt.notes import Performance, note_array

_NOTES = 1500
# From the click until the frame after the one in which every row is there.
_OPEN = """async (count) => {
    const frame = () => new Promise(requestAnimationFrame);
    const started = performance.now();
    document.querySelector("[value=takes]").click();
    while (document.getElementById("take-list").children.length < count) await frame();
    await frame();
    return (performance.now() - started) / 1000;
}"""


def opening(count: int) -> Rows:
    """When rtamt has never seen the takes, and when its index holds them all."""
    from playwright.sync_api import expect, sync_playwright

    take = as_midi(Performance(note_array((n / 5, n / 5 + 0.15, 40 + n % 40, 64) for n in range(_NOTES))), 1, 120)
    rows: Rows = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for number in range(count):
            Path(folder, f"{number}.mid").write_bytes(take)
        offline = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        source = Silence()
        worker = Worker(source, StreamingTranscriber(source.sample_rate), MidiRouter(), None)
        monitor = Monitor(listen(0), controller := Controller(worker, "lstm", folder=Path(folder)))
        monitor.start()
        for label in ("with no index", "with the index"):
            page.goto(monitor.url)
            expect(page.locator("#record")).to_be_enabled(timeout=60000)
            rows.append((label, {"until the list shows s": page.evaluate(_OPEN, count)}))
            page.goto("about:blank")
            while "notes" not in controller.editor.listing()[-1]:
                time.sleep(1)
        monitor.close()
    return rows
