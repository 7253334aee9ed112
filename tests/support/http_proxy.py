"""An HTTP proxy before a real API server, which can move to another with no broken connection."""

import asyncio
import itertools
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
from aiohttp import web

from tests.support.control_plane import TOKENS


@asynccontextmanager
async def switching_proxy(plane):
    """Set `plane` to move it. With `mutes_watches` they stay silent, as from a stuck cache.

    `throttles` refuses every other page of a list, and `is_slow` lets pages trickle.
    """
    proxy = SimpleNamespace(
        plane=plane, mutes_watches=False, throttles=False, is_slow=False, requests=[]
    )
    pages = itertools.count()

    async def forward(request):
        proxy.requests.append(request.path_qs)
        if proxy.mutes_watches and "watch" in request.query:
            await asyncio.sleep(int(request.query["timeoutSeconds"]))
            return web.Response()
        is_page = int(request.query.get("limit", 0)) > 1
        if is_page and proxy.throttles and next(pages) % 2:
            return web.Response(status=429, headers={"Retry-After": "1"})
        url = f"https://127.0.0.1:{proxy.plane.port}{request.raw_path}"
        response = web.StreamResponse(status=502)
        with suppress(aiohttp.ClientError, ConnectionError):
            async with http.get(url, ssl=proxy.plane.tls) as answer:
                response.set_status(answer.status)
                await response.prepare(request)
                async for chunk in answer.content.iter_chunked(1000):
                    await response.write(chunk)
                    await asyncio.sleep(0.5 * (is_page and proxy.is_slow))
        return response

    app = web.Application()
    app.router.add_get("/{path:.*}", forward)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    async with aiohttp.ClientSession(headers=headers) as http:
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            proxy.port = runner.addresses[0][1]
            proxy.url = f"http://127.0.0.1:{proxy.port}"
            yield proxy
        finally:
            await runner.cleanup()
