import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from rtamt.monitor import apart, server
from rtamt.monitor.controller import Controller
from tests.live.rig import Filled, worker_for

expect.set_options(timeout=60000)
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def controller(home, scripted, monkeypatch):
    """On a worker that the test feeds."""
    monkeypatch.setattr(apart, "LOW_PRIORITY", False)
    worker = worker_for(Filled(np.zeros(0), ended=False))
    worker.router.output.port.name = "list"
    controller = Controller(worker, "lstm")
    worker.start()
    yield controller
    worker.stopping = True
    worker.join()
    controller.editor.apart.close()
    assert worker.error is None


@pytest.fixture
def monitor(controller):
    monitor = server.Monitor(server.listen(0), controller)
    monitor.start()
    yield monitor
    monitor.close()


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu", *_OFFLINE])


@pytest.fixture
def page(chromium):
    """At the smallest size that it must fit. It may raise no error, and ask nothing of another host."""
    with chromium.new_context(viewport={"width": 720, "height": 420}) as context:
        errors, requests = [], []
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: requests.append(request.url))
        context.set_default_timeout(60000)
        yield context.new_page()
    assert not errors
    assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in requests)
