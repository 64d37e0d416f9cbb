"""Driving a monitor. ``python -m tests.monitor.rig [scripted] ARGUMENTS`` is ``rtamt``, with jobs at normal priority.

At the lowest priority, a job would never end on a machine that other tests keep busy.
"""

import asyncio
import http.client
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

import aiohttp

from bench.rigs.jack_server import wait_until
from rtamt.midi.writer import as_midi
from rtamt.monitor import apart
from rtamt.notes import Performance, note_array

BLOCK = 2400


def play(controller, audio):
    """As fast as the worker takes it, and never so fast that it is behind."""
    worker, done = controller.worker, threading.Semaphore(0)
    before = worker.after_hop
    worker.after_hop = lambda: (before(), done.release())
    for block in audio[: len(audio) // BLOCK * BLOCK].reshape(-1, BLOCK, 1):
        worker.source.ring.write(block)
        assert all(done.acquire(timeout=60) for _ in range(BLOCK // worker.engine.hop_samples))
    worker.after_hop = before


def ask(controller, action, **details):
    return controller.handle({"do": action, **details})


def finished_job(controller):
    wait_until(lambda: not controller.editor.jobs.under_way, "the job", 240)
    return controller.editor.jobs.shown[-1]


def write_take(folder, name, rows):
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"{name}.mid").write_bytes(as_midi(Performance(note_array(rows)), 1, 120))
    return path


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def talk(monitor, conversation):
    async def connected():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(monitor.url.replace("/?", "/socket?")) as page,
        ):
            assert "state" in await page.receive_json()
            return await asyncio.wait_for(conversation(page), 120)

    return asyncio.run(connected())


def fetch(monitor, path, *, query=None, body=None, **headers):
    """The status and the body. The request carries the secret unless it is given a ``query`` of its own."""
    query = urlsplit(monitor.url).query if query is None else query
    connection = http.client.HTTPConnection("127.0.0.1", monitor.port)
    target = quote(path, safe="/%?=") + "?&"["?" in path] + query
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", target, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


@contextmanager
def live(*options, env=None, scripted=True):
    """A real ``rtamt live``. Gives the monitor's address."""
    command = [sys.executable, "-m", __name__, *["scripted"] * scripted, "live", "--no-browser", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield next(line for line in process.stdout if line.startswith("The monitor is at")).split()[-1]
        finally:
            process.terminate()
            process.communicate(timeout=60)


if __name__ == "__main__":
    from rtamt.cli.main import main
    from tests.scripted import install

    apart.LOW_PRIORITY = False
    if sys.argv[1] == "scripted":
        install(setattr)
        del sys.argv[1]
    main()
