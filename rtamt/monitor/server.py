"""The monitor's thread, and its WebSocket to each open page."""

import asyncio
import errno
import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiohttp import WSMsgType, web

from rtamt.errors import RtamtError
from rtamt.monitor import site
from rtamt.monitor.apart import explain
from rtamt.monitor.controller import Controller
from rtamt.monitor.secret import load_secret
from rtamt.monitor.view import HOPS_PER_FRAME
from rtamt.options import require_range

LONGEST_MESSAGE = 2048
UNSEEN_FRAMES = 32  # a page that is this far behind is sent no more until it says that it has seen some
MOST_PAGES = 8
_WATCH_S = 0.3
# On Windows, ``errno`` has the sockets' own numbers, for which ``os.strerror`` has no words.
_CAUSES = {errno.EADDRINUSE: "it is already in use", errno.EACCES: "it is reserved"}
_CAUSES[getattr(errno, "WSAEACCES", errno.EACCES)] = _CAUSES[errno.EACCES]


def listen(port: int) -> socket.socket:
    """Claim a port on loopback, and on nothing else. Port 0 is any free one."""
    require_range("the monitor's port", port, 0, 65535)
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0, error.strerror)
        raise RtamtError(f"the monitor cannot use port {port} ({cause}): choose another with --monitor-port") from error


@dataclass(eq=False)
class _Page:
    """Only the newest state and frame wait for a page, so a frozen one costs no memory."""

    socket: web.WebSocketResponse
    due: dict[str, Any] = field(default_factory=dict)
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    unseen: int = 0

    def offer(self, **news: Any) -> None:
        self.due |= news
        self.wake.set()


class Monitor:
    """Serves from ``start`` until ``close``."""

    def __init__(self, listener: socket.socket, controller: Controller) -> None:
        self.controller, self._listener = controller, listener
        self.port: int = listener.getsockname()[1]
        self._secret = load_secret()
        self.url = f"http://127.0.0.1:{self.port}/?token={self._secret}"
        self.visited = threading.Event()
        self._pages: set[_Page] = set()
        self._state: dict[str, Any] = {}
        self._hops = 0
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve()], daemon=True)

    def start(self) -> None:
        self.controller.worker.after_hop = self._after_hop
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(timeout=1)

    def _after_hop(self) -> None:
        """A hop's notes have just gone out, so this is the longest gap in which to use the interpreter."""
        self._hops += 1
        if self._hops % HOPS_PER_FRAME == 0 and any(page.unseen < UNSEEN_FRAMES for page in self._pages.copy()):
            self._loop.call_soon_threadsafe(self._offer_frame)

    def _offer_frame(self) -> None:
        frame = self.controller.view.frame()
        for page in self._pages:
            if page.unseen < UNSEEN_FRAMES:
                page.offer(frame=frame)

    async def _serve(self) -> None:
        app = site.application(self.port, self._secret, self.controller, self._socket)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        watcher = asyncio.create_task(self._watch())
        await self._closing.wait()
        watcher.cancel()
        for page in self._pages:
            page.offer(stopped=True)
        await asyncio.sleep(0.05)
        await runner.cleanup()

    async def _watch(self) -> None:
        """For what changes by itself: a job's progress, a device that fails, and files that others touch."""
        await asyncio.to_thread(self.controller.tidy)
        while True:
            await asyncio.sleep(_WATCH_S)
            self.controller.takes.watch_folder()
            if self._pages:
                self._offer_state()

    def _offer_state(self) -> dict[str, Any]:
        before, self._state = self._state, self.controller.state()
        if self._state != before:
            for page in self._pages:
                page.offer(state=self._state)
        return self._state

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        """A browser hides why a WebSocket was refused, so the page then asks here by plain HTTP."""
        if len(self._pages) >= MOST_PAGES:
            raise web.HTTPServiceUnavailable(text="Too many pages are open.")
        page = _Page(web.WebSocketResponse(max_msg_size=LONGEST_MESSAGE, compress=False))
        if not page.socket.can_prepare(request):
            return web.Response(status=204)
        await page.socket.prepare(request)
        self._pages.add(page)
        self.visited.set()
        page.offer(state=self._offer_state())
        sender = asyncio.create_task(self._send(page))
        try:
            async for message in page.socket:
                if message.type != WSMsgType.TEXT:
                    break
                await self._receive(page, message.data)
        finally:
            self._pages.discard(page)
            sender.cancel()
        return page.socket

    async def _send(self, page: _Page) -> None:
        last_event = 0
        with suppress(ConnectionError):
            while await page.wake.wait():
                page.wake.clear()
                news, page.due = page.due, {}
                if "frame" in news:
                    page.unseen += 1
                    if events := self.controller.view.events_after(last_event):
                        news["events"], last_event = events, events[-1][0]
                await page.socket.send_json(news)

    async def _receive(self, page: _Page, text: str) -> None:
        try:
            request = json.loads(text)
        except (ValueError, RecursionError):
            request = None
        if request == {"do": "seen"}:
            page.unseen = 0
        else:
            await self._handle(page, request)

    async def _handle(self, page: _Page, request: object) -> None:
        try:
            reply = await asyncio.to_thread(self.controller.handle, request)
        except Exception as error:  # whatever it was, the page waits for an answer
            reply = {"error": explain(error)}
        page.offer(state=self._offer_state(), reply=reply)
