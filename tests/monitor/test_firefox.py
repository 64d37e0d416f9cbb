"""The page in headless Firefox, steered by WebDriver BiDi."""

import asyncio
import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager

import aiohttp

from rtamt.monitor.secret import forwarding_page
from tests.monitor.rig import play
from tests.scripted import held_chord

# No name is looked up, so the browser reaches nothing but the monitor's own address.
OFFLINE = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0, "fission.autostart": False}
OFFLINE |= {f"network.{service}-service.enabled": False for service in ("captive-portal", "connectivity")}
OFFLINE |= {"dom.ipc.processPrelaunch.enabled": False, "browser.newtabpage.enabled": False}


@contextmanager
def firefox(profile):
    """Gives the address of its BiDi socket."""
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in OFFLINE.items())
    (profile / "user.js").write_text("".join(lines))
    program = shutil.which("firefox-esr") or "firefox"
    command = [
        program,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
        "about:blank",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "BiDi listening" in line).split()[-1] + "/session"
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers, self._context = socket, itertools.count(), None

    async def call(self, method, **params):
        await self._socket.send_json({"id": (number := next(self._numbers)), "method": method, "params": params})
        while (answer := await self._socket.receive_json()).get("id") != number:
            pass
        return answer.get("result", answer)

    async def open(self, url):
        await self.call("session.new", capabilities={})
        self._context = (await self.call("browsingContext.getTree"))["contexts"][0]["context"]
        await self.call("browsingContext.navigate", context=self._context, url=url)

    async def until(self, selector, condition="true"):
        """Wait for an element, named ``it``, to meet a condition."""
        expression = f"((it) => it && ({condition}) && it)(document.querySelector({json.dumps(selector)}))"
        for _ in range(1200):
            answer = await self.call(
                "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=False
            )
            if "sharedId" in answer.get("result", {}):
                return {"sharedId": answer["result"]["sharedId"]}
            await asyncio.sleep(0.15)
        raise AssertionError(f"{selector}: {condition}: {answer}")

    async def click(self, selector):
        origin = {
            "type": "element",
            "element": await self.until(selector, "it.matches(':enabled') && it.checkVisibility()"),
        }
        moves = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        moves += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        await self.call(
            "input.performActions",
            context=self._context,
            actions=[{"type": "pointer", "id": "mouse", "actions": moves}],
        )


def test_firefox_is_led_to_the_page_and_shows_a_chord_its_take_and_its_score(monitor, home):
    async def visit(address, url):
        async with aiohttp.ClientSession() as session, session.ws_connect(address) as socket:
            await (tab := Tab(socket)).open(url)
            await tab.click("#mute")
            await tab.until("#mute", "it.textContent === 'Muted'")
            await asyncio.to_thread(play, monitor.controller, held_chord(0.75))
            await tab.until("#chord", "it.textContent === 'C' && document.querySelectorAll('.lit').length === 3")
            await tab.click("#keep")
            await tab.click("[value=takes]")
            await tab.until("#take-list li", "it.textContent.includes('3 notes')")
            await tab.click("#listen")
            await tab.until("#clock", "it.textContent === '0:01 / 0:01'")
            await tab.click("[value=score]")
            await tab.until("#score", "it.naturalWidth > 0 && it.checkVisibility()")

    with firefox(home / "profile") as address, forwarding_page(monitor.url) as url:
        asyncio.run(visit(address, url))
    assert monitor.controller.state()["muted"]
    assert len(monitor.controller.library.entries()) == 1
