"""The routes, and the one middleware that guards, times and explains them."""

import asyncio
import time
from functools import partial
from pathlib import Path

import msgspec
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from gpu_inventory.api import fits, openapi
from gpu_inventory.api.queries import FitQuery, parse_query
from gpu_inventory.api.routes import ROUTES, Route
from gpu_inventory.core.errors import InputError, suggest
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.waiting import Closing, WaitingFits
from gpu_inventory.web import metrics
from gpu_inventory.web.access import Access
from gpu_inventory.web.events import EventFeed
from gpu_inventory.web.listener import Listener
from gpu_inventory.web.problems import Cap, Refusal, problem

MAX_BODY_BYTES = 1 << 20
READY_AFTER_SECONDS = 60
CLIENT_SECONDS = 20.0
"""How long a client may idle, or take to send a request or to read an answer."""

_PROBES = ("/-/healthy", "/-/ready")
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Server": "gpu-inventory",
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}

log = structlog.get_logger()


def _json(body: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), content_type="application/json")


class _Waited(web.Response):
    """The answer to a request that was held on purpose, and so is not timed."""


class Site:
    def __init__(self, fleet: Fleet, exporter: metrics.Exporter, access: Access) -> None:
        self.access = access
        self.listener = Listener(lambda: len(fleet.watchers))
        self.events = EventFeed(fleet)
        self.waiters = Cap("waiting fits")
        self._fleet = fleet
        self._exporter = exporter
        self.waiting = WaitingFits(fleet)
        self._ready_at = time.monotonic() + READY_AFTER_SECONDS
        self._static = {
            "/" if file.name == "index.html" else f"/static/{file.name}": file
            for file in Path(__file__).with_name("static").iterdir()
        }
        handlers: dict[str, Handler] = {
            **{path: partial(self._read, route) for path, route in ROUTES.items()},
            **dict.fromkeys(self._static, self._page),
            "/v1/fit": self._fit,
            "/v1/events": self._events,
            "/metrics": self._metrics,
            "/openapi.json": self._openapi,
            "/-/healthy": self._healthy,
            "/-/ready": self._ready,
        }
        self._timers = {
            path: exporter.requests.labels(path) for path in (*ROUTES, "/v1/fit", "/metrics")
        }
        self._paths = handlers.keys() - self._static.keys()
        self.app = web.Application(
            middlewares=[self._middleware], client_max_size=MAX_BODY_BYTES + 1
        )
        self.app.on_response_prepare.append(self._add_headers)
        for path, handler in handlers.items():
            self.app.router.add_get(path, handler, allow_head=path != "/v1/events")
        self.app.router.add_post("/v1/fit", self._fit)

    def note_settled(self) -> None:
        """Readiness is about the start: a context that a reload adds later does not end it."""
        if self._fleet.is_settled:
            self._ready_at = 0

    @web.middleware
    async def _middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        with self.listener.in_use(request.transport):
            return await self._timed(request, handler)

    async def _timed(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        started = time.perf_counter()
        response = await self._respond(request, handler)
        if (timer := self._timers.get(request.path)) and not isinstance(response, _Waited):
            timer.observe(time.perf_counter() - started)
        if not response.prepared and not isinstance(response, web.FileResponse):
            try:
                async with asyncio.timeout(CLIENT_SECONDS):
                    await response.prepare(request)
                    await response.write_eof()
            except OSError:
                if request.transport:
                    request.transport.abort()
        return response

    async def _respond(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path not in _PROBES:
                self.access.check(request, holds_data=request.path not in self._static)
            return await handler(request)
        except InputError as error:
            return problem(400, str(error), error.path)
        except Refusal as error:
            return problem(error.status, str(error), headers=error.headers)
        except Closing:
            return problem(503, "the daemon is stopping; ask again", headers={"Retry-After": "1"})
        except web.HTTPMethodNotAllowed as error:
            allowed = ", ".join(sorted(error.allowed_methods))
            return problem(405, f"this route takes {allowed}", headers={"Allow": allowed})
        except web.HTTPNotFound:
            return problem(404, f"there is no such route; {suggest(request.path, self._paths)}")
        except Exception:
            log.exception("request failed by a bug", path=request.path)
            return problem(500, "internal error; please report it with the daemon's log")

    @staticmethod
    async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def _read(self, route: Route, request: web.Request) -> web.Response:
        return _json(route.answer(self._fleet.state(), request.query.items()))

    async def _fit(self, request: web.Request) -> web.Response:
        if request.method != "POST":
            question = fits.question_from_query(parse_query(FitQuery, request.query.items()))
        elif request.query:
            raise InputError("a POST takes its fields in the body", next(iter(request.query))[:100])
        else:
            question = fits.question_from_body(await _body(request))
        result = fits.answer(self._fleet.state(), question)
        if result.fits or not question.wait_seconds:
            return _json(result)
        with self.waiters.admit(request.content.total_bytes + len(request.query_string)):
            result = await self.waiting.answer(question)
        return _Waited(body=msgspec.json.encode(result), content_type="application/json")

    async def _events(self, request: web.Request) -> web.StreamResponse:
        return await self.events.stream(request, lambda: self.access.check(request))

    async def _metrics(self, request: web.Request) -> web.Response:
        compress = "gzip" in request.headers.get("Accept-Encoding", "")
        headers = {"Content-Type": metrics.CONTENT_TYPE} | (
            {"Content-Encoding": "gzip"} if compress else {}
        )
        return web.Response(
            body=await self._exporter.render(self._fleet, compress=compress), headers=headers
        )

    async def _openapi(self, request: web.Request) -> web.Response:
        return web.Response(body=openapi.document(), content_type="application/json")

    async def _page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(self._static[request.path], headers=_PAGE_HEADERS)

    async def _healthy(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, request: web.Request) -> web.Response:
        self.note_settled()
        if time.monotonic() < self._ready_at:
            raise Refusal(503, "a context is still syncing; try again shortly")
        return web.Response(text="ok\n")


async def _body(request: web.Request) -> bytes:
    too_large = Refusal(413, "the body is larger than 1 MiB; send one workload's manifest at most")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(CLIENT_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise Refusal(
            408, f"the body did not arrive within {CLIENT_SECONDS:g} s; send it again"
        ) from None
    except (web.RequestPayloadError, ConnectionError):
        raise InputError("the body is cut short or wrongly encoded; send it again") from None
