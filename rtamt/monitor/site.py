"""The monitor's HTTP side: who may ask, the page's files, and the takes."""

import asyncio
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

from rtamt.monitor.takes import TakeManager

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_PAGE = Path(__file__).parent / "page"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".mid": "audio/midi",
    ".musicxml": "application/vnd.recordare.musicxml+xml",
    ".pdf": "application/pdf",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def application(port: int, takes: TakeManager, socket_handler: Handler) -> web.Application:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
    files = {path.name: path.read_bytes() for path in _PAGE.iterdir() if path.suffix in _TYPES}
    engraving = asyncio.Lock()

    @web.middleware
    async def own_page_only(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Any site that the user visits can aim a request here, or point a name of its own at this address."""
        host = request.headers.get("Host", "").lower()
        elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}" or elsewhere:
            raise web.HTTPForbidden(text="The monitor answers only its own page.")
        return await handler(request)

    async def page(request: web.Request) -> web.Response:
        if (name := request.match_info["name"] or "index.html") not in files:
            raise web.HTTPNotFound
        return web.Response(body=files[name], content_type=_TYPES[Path(name).suffix], charset="utf-8", headers=_HEADERS)

    async def take(request: web.Request) -> web.Response:
        name = Path(request.match_info["name"])
        path = next((each.path for each in takes.finished if each.path.stem == name.stem), None)
        if path is None or not path.is_file():
            raise web.HTTPNotFound(text="there is no such take")
        if name.suffix == ".mid":
            body = path.read_bytes()
        else:
            async with engraving:
                body = await _score(path, name.suffix)
        headers = {**_HEADERS, "Content-Disposition": f'attachment; filename="{path.stem}{name.suffix}"'}
        return web.Response(body=body, content_type=_TYPES[name.suffix], headers=headers)

    app = web.Application(middlewares=[own_page_only], client_max_size=1024)
    app.router.add_get("/socket", socket_handler)
    app.router.add_get(r"/takes/{name:[\w-]+\.(?:mid|musicxml|pdf)}", take)
    app.router.add_get(r"/{name:[\w.]*}", page)
    return app


async def _score(take: Path, suffix: str) -> bytes:
    """In a process of its own, since it would hold the interpreter for seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        score = Path(scratch, f"score{suffix}")
        command = [sys.executable, "-P", "-m", "rtamt", "transcribe", str(take), "-o", str(score)]
        process = await asyncio.create_subprocess_exec(
            *command, stdout=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
        )
        try:
            _, errors = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise web.HTTPUnprocessableEntity(text=errors.decode(errors="replace").strip().rpartition("\n")[2])
        return score.read_bytes()
