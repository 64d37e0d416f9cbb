"""The monitor's HTTP side: who may ask, the page's files, the devices and the takes."""

import asyncio
import hmac
import json
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from rtamt.errors import RtamtError
from rtamt.monitor import editor, tasks
from rtamt.monitor.apart import explain
from rtamt.monitor.controller import Controller
from rtamt.monitor.library import MIDI, SOUND, NoSuchTakeError

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_PAGE = Path(__file__).parent / "page"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".mid": "audio/midi",
    ".flac": "audio/flac",
    ".musicxml": "application/vnd.recordare.musicxml+xml",
    ".pdf": "application/pdf",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LONGEST_FILE_NAME = 255


def application(port: int, secret: str, controller: Controller, socket_handler: Handler) -> web.Application:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
    files = {path.name: path.read_bytes() for path in _PAGE.iterdir() if path.suffix in _TYPES}

    @web.middleware
    async def own_page_only(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Any site that the user visits can aim a request here, or point a name of its own at this address."""
        host = request.headers.get("Host", "").lower()
        elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}" or elsewhere:
            raise web.HTTPForbidden(text="The monitor answers only its own page.")
        return await handler(request)

    @web.middleware
    async def own_user_only(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Only the page's own files are open. A cookie would not do: browsers send it to every port of the host."""
        token = request.query.get("token", "").encode(errors="replace")
        if request.match_info.handler is not page and not hmac.compare_digest(token, secret.encode()):
            raise web.HTTPForbidden(text="This needs the secret in the address that rtamt printed.")
        return await handler(request)

    async def page(request: web.Request) -> web.Response:
        if (name := request.match_info["name"] or "index.html") not in files:
            raise web.HTTPNotFound
        return web.Response(body=files[name], content_type=_TYPES[Path(name).suffix], charset="utf-8")

    async def devices(_request: web.Request) -> web.Response:
        found = await asyncio.to_thread(controller.switcher.listing)
        names = {"inputs": [device.name for device in found.inputs], "ports": [name for _, name in found.ports]}
        return web.json_response(found._asdict() | names)

    async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    takes = _Takes(controller)
    app = web.Application(middlewares=[own_page_only, own_user_only, _plain_errors], client_max_size=1024)
    app.on_response_prepare.append(add_headers)
    app.router.add_get("/socket", socket_handler)
    app.router.add_get("/devices", devices)
    app.router.add_get("/takes/", takes.listing)
    app.router.add_post("/takes/", takes.upload)
    app.router.add_get(r"/takes/{name:[^/]+}{suffix:\.(?:mid|flac)}", takes.file)
    app.router.add_get(r"/takes/{name:[^/]+}{suffix:\.(?:musicxml|pdf|svg)}", takes.score)
    app.router.add_get(r"/takes/{name:[^/]+}.notes", takes.notes)
    app.router.add_get(r"/{name:[\w.]*}", page)
    return app


@web.middleware
async def _plain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (RtamtError, OSError) as error:
        status = 404 if isinstance(error, NoSuchTakeError) else 422
        return web.Response(status=status, body=explain(error).encode(errors="replace"), content_type="text/plain")


def _as_download(request: web.Request) -> dict[str, str]:
    name, suffix = request.match_info["name"], request.match_info["suffix"]
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}{suffix}"
    return {"Content-Type": _TYPES[suffix], "Content-Disposition": disposition}


class _Takes:
    """The requests under ``/takes/``. Each lock lets one process run, or one upload be held."""

    def __init__(self, controller: Controller) -> None:
        self._library, self._editor = controller.library, controller.editor
        self._engraving, self._reading, self._uploading = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()

    async def listing(self, _request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self._editor.listing))

    async def file(self, request: web.Request) -> web.StreamResponse:
        path = self._library.file(request.match_info["name"], request.match_info["suffix"])
        if path.suffix == SOUND:
            return web.FileResponse(path, headers=_as_download(request))
        return web.Response(body=path.read_bytes(), headers=_as_download(request))  # it may be rewritten meanwhile

    async def score(self, request: web.Request) -> web.Response:
        async with self._engraving:
            _require_waiting(request)
            name, suffix = request.match_info["name"], request.match_info["suffix"]
            body, notation = await asyncio.to_thread(self._editor.score, name, suffix)
        return web.Response(body=body, headers={**_as_download(request), "Rtamt-Score": json.dumps(notation)})

    async def notes(self, request: web.Request) -> web.Response:
        async with self._reading:
            _require_waiting(request)
            path = self._library.file(request.match_info["name"], MIDI)
            body = await asyncio.to_thread(self._editor.apart.run, tasks.playable, path)
        return web.Response(body=body, content_type="application/json")

    async def upload(self, request: web.Request) -> web.Response:
        """It is answered when the job has ended. What came of it is in the state, for every page."""
        name = request.query.get("name", "recording")[-_LONGEST_FILE_NAME:]
        if request.content_length is None:
            raise web.HTTPLengthRequired(text="A recording must say how large it is.")
        if request.content_length > editor.LARGEST_UPLOAD:
            limit = f"{editor.LARGEST_UPLOAD / 1e9:g} GB"
            return web.Response(status=413, text=f"{name} is larger than {limit}: use `rtamt transcribe` for it")
        if "Content-Encoding" in request.headers:  # it could unpack to any size
            raise web.HTTPUnsupportedMediaType(text="Send a recording as it is.")
        async with self._uploading:
            with tempfile.TemporaryDirectory(prefix="rtamt-") as scratch:
                with (copy := Path(scratch, "recording")).open("wb") as file:
                    async for chunk in request.content.iter_any():
                        file.write(chunk)
                await asyncio.wrap_future(self._editor.add_recording(name, copy))
        return web.Response(status=204)


def _require_waiting(request: web.Request) -> None:
    """A player who leafs through the takes leaves requests behind, which are not worth a process each."""
    if request.transport is None:
        raise RtamtError("the page has gone on to something else")
