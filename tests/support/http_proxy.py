"""An HTTP proxy before a real API server, which can move to another with no broken connection."""

import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
from aiohttp import web

from tests.support.control_plane import TOKENS


@asynccontextmanager
async def switching_proxy(plane):
    """Set `plane` to move it. With `mutes_watches` they stay silent, as from a stuck cache."""
    proxy = SimpleNamespace(plane=plane, mutes_watches=False, requests=[])

    async def forward(request):
        proxy.requests.append(request.path_qs)
        if proxy.mutes_watches and "watch" in request.query:
            await asyncio.sleep(int(request.query["timeoutSeconds"]))
            return web.Response()
        url = f"https://127.0.0.1:{proxy.plane.port}{request.raw_path}"
        response = web.StreamResponse(status=502)
        with suppress(aiohttp.ClientError, ConnectionError):
            async with http.get(url, ssl=proxy.plane.tls) as answer:
                response.set_status(answer.status)
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
        return response

    app = web.Application()
    app.router.add_get("/{path:.*}", forward)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    async with aiohttp.ClientSession(headers=headers) as http:
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            proxy.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield proxy
        finally:
            await runner.cleanup()
