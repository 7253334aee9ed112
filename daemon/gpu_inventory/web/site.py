"""The routes, and the one middleware that guards, times and explains them."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from gpu_inventory.api import openapi
from gpu_inventory.api.routes import ROUTES, Route
from gpu_inventory.api.teams import TeamView
from gpu_inventory.config.settings import Team
from gpu_inventory.core.basics.errors import Forbidden, InputError, suggest
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.holds.errors import StoreUnreachable, TooManyHolds
from gpu_inventory.fleet.reading import read
from gpu_inventory.fleet.waiting import Closing
from gpu_inventory.web import fits, metrics
from gpu_inventory.web.access import TEAM, Access, team_of
from gpu_inventory.web.events import EventFeed
from gpu_inventory.web.fits import MAX_BODY_BYTES, Answered, FitRoutes
from gpu_inventory.web.listener import Listener
from gpu_inventory.web.problems import Refusal, problem

if TYPE_CHECKING:
    from gpu_inventory.fleet.holds.store import HoldStore

READY_AFTER_SECONDS = 60

_PROBES = ("/-/healthy", "/-/ready")
_OPEN_TO_TEAMS = {
    *("/v1/inventory", "/v1/nodes", "/v1/pods", "/v1/namespaces", "/v1/usage", "/v1/queues"),
    *("/v1/waiting", "/v1/why"),
    *("/v1/fit", "/v1/holds", "/v1/holds/{id}", "/v1/events", "/openapi.json"),
}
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


class Site:
    def __init__(
        self,
        fleet: Fleet,
        exporter: metrics.Exporter,
        access: Access,
        store: "HoldStore | None" = None,
    ) -> None:
        self.access = access
        self.listener = Listener(lambda: len(fleet.watchers))
        self.events = EventFeed(fleet)
        self.fits = FitRoutes(fleet, store, lambda request: self.access.check_hold(request))
        self._fleet = fleet
        self._exporter = exporter
        self._ready_at = time.monotonic() + READY_AFTER_SECONDS
        self._static = {
            "/" if file.name == "index.html" else f"/static/{file.name}": file
            for file in Path(__file__).with_name("static").iterdir()
        }
        handlers: dict[str, Handler] = {
            **{path: partial(self._read, route) for path, route in ROUTES.items()},
            **dict.fromkeys(self._static, self._page),
            "/v1/fit": self.fits.fit,
            "/v1/holds": self.fits.holds,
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
        self.app.router.add_post("/v1/fit", self.fits.fit)
        self.app.router.add_post("/v1/holds", self.fits.hold)
        self.app.router.add_delete("/v1/holds/{id}", self.fits.release)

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
        has_waited = isinstance(response, Answered) and response.has_waited
        if (timer := self._timers.get(request.path)) and not has_waited:
            timer.observe(time.perf_counter() - started)
        if not response.prepared and not isinstance(response, web.FileResponse):
            try:
                async with asyncio.timeout(fits.CLIENT_SECONDS):
                    await response.prepare(request)
                    await response.write_eof()
            except OSError:
                if request.transport:
                    request.transport.abort()
        return response

    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Every route passes through here, and is closed to teams unless it is listed."""
        team = None
        if request.path not in _PROBES:
            team = self.access.check(request, holds_data=request.path not in self._static)
        request[TEAM], route = team, request.match_info.route.resource
        if team and route and route.canonical not in _OPEN_TO_TEAMS:
            raise Forbidden("this route is not open to a team's token")
        response = await handler(request)
        if isinstance(response, Answered):
            response.body = msgspec.json.encode(self._view(team)(response.answer))
        return response

    def _view(self, team: Team | None) -> Callable[[object], object]:
        return TeamView(team, self._fleet.holds) if team else lambda body: body

    async def _respond(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await self._guarded(request, handler)
        except Forbidden as error:
            return problem(403, str(error))
        except InputError as error:
            return problem(400, str(error), error.path)
        except Refusal as error:
            return problem(error.status, str(error), headers=error.headers)
        except TooManyHolds as error:
            return problem(
                429, f"{error}; end some, or try again shortly", headers={"Retry-After": "5"}
            )
        except StoreUnreachable as error:
            return problem(
                503, f"the store of holds cannot be used: {error}", headers={"Retry-After": "1"}
            )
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
        return Answered(await read(self._fleet, route, request.query.items(), team_of(request)))

    async def _events(self, request: web.Request) -> web.StreamResponse:
        team = team_of(request)

        def still_allowed() -> None:
            if self.access.check(request) != team:
                raise Refusal(403, "the token's rights have changed")

        view = self._view(team) if team else None
        return await self.events.stream(request, still_allowed, view)

    async def _metrics(self, request: web.Request) -> web.Response:
        compress = "gzip" in request.headers.get("Accept-Encoding", "")
        headers = {"Content-Type": metrics.CONTENT_TYPE} | (
            {"Content-Encoding": "gzip"} if compress else {}
        )
        return web.Response(
            body=await self._exporter.render(self._fleet, self.fits.holding, compress=compress),
            headers=headers,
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
