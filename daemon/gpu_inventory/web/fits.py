"""The routes that take a job: fits and holds."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from aiohttp import web

from gpu_inventory.api.queries import FitQuery, FitRequest, HoldRequest, parse_query
from gpu_inventory.api.questions import Question, question_from_body, question_from_query
from gpu_inventory.api.routes import ROUTES
from gpu_inventory.api.teams import check_question
from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.fleet.fitting import Fitting
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.holds.errors import StoreUnreachable, TooManyHolds
from gpu_inventory.fleet.holds.holding import Holding
from gpu_inventory.web.access import team_of
from gpu_inventory.web.problems import Cap, Refusal

if TYPE_CHECKING:
    from gpu_inventory.fleet.holds.store import HoldStore

MAX_BODY_BYTES = 1 << 20
CLIENT_SECONDS = 20.0
"""How long a client may idle, or take to send a request or to read an answer."""

_MOST_BYTES_ON_THE_LOOP = 8 << 10
_MOST_YAML_BYTES = 64 << 10
"""YAML takes far longer to read than JSON."""


class Answered(web.Response):
    """A JSON answer. The middleware encodes it, once it is narrowed to what the caller may see."""

    def __init__(self, answer: object, *, status: int = 200, has_waited: bool = False) -> None:
        super().__init__(content_type="application/json", status=status)
        self.answer = answer
        self.has_waited = has_waited
        """It was kept waiting on purpose, and so is not timed."""


class FitRoutes:
    def __init__(
        self, fleet: Fleet, store: "HoldStore | None", check_access: Callable[[web.Request], None]
    ) -> None:
        self.waiters = Cap("waiting fits")
        self.fitting = Fitting(fleet)
        self.holding = Holding(fleet, self.fitting, store)
        self._fleet = fleet
        self._check_access = check_access
        self._reading = asyncio.Lock()

    def close(self) -> None:
        self.fitting.line.close()
        self.holding.line.close()

    async def fit(self, request: web.Request) -> web.Response:
        if request.method == "POST" and request.content_type == "application/yaml":
            question = await self._pasted(request)
        elif request.method == "POST":
            question = await self._posted(request, FitRequest)
        else:
            question = question_from_query(parse_query(FitQuery, request.query.items()))
        if team := team_of(request):
            check_question(team, question)
        deadline = asyncio.get_running_loop().time() + question.wait_seconds
        verdict = await self.fitting.now(question)
        if verdict.ends_a_wait or not question.wait_seconds:
            return Answered(verdict.body)
        del verdict  # It would stay in memory for the whole wait.
        with self._waiting(request):
            return Answered((await self.fitting.waited(question, deadline)).body, has_waited=True)

    async def hold(self, request: web.Request) -> web.Response:
        self._check_access(request)
        question, has_waited = await self._posted(request, HoldRequest), False
        if team := team_of(request):
            check_question(team, question)
        deadline = asyncio.get_running_loop().time() + question.wait_seconds
        try:
            body = await self.holding.now(question, team)
            if not body.hold and question.wait_seconds:
                with self._waiting(request):
                    body, has_waited = await self.holding.waited(question, deadline, team), True
        except (TooManyHolds, StoreUnreachable) as error:
            self.holding.refused(str(error), team)
            raise
        if not body.hold:
            self.holding.refused("it does not fit", team)
        elif request.transport is None or request.transport.is_closing():
            self.holding.abandon(body)
        return Answered(body, status=201 if body.hold else 200, has_waited=has_waited)

    async def holds(self, request: web.Request) -> web.Response:
        if self.holding.store and not self.holding.store.doubt():
            with suppress(StoreUnreachable):  # The answer then says so.
                await self.holding.store.refresh()
        return Answered(ROUTES["/v1/holds"].answer(self._fleet.state(), request.query.items()))

    async def release(self, request: web.Request) -> web.Response:
        self._check_access(request)
        await self.holding.release(request.match_info["id"], team_of(request))
        return web.Response(status=204)

    def _waiting(self, request: web.Request) -> AbstractContextManager[None]:
        return self.waiters.admit(request.content.total_bytes + len(request.query_string))

    async def _pasted(self, request: web.Request) -> Question:
        """The body is a manifest file, and the other fields are in the query."""
        query, text = parse_query(FitQuery, request.query.items()), await _body(request)
        if len(text) > _MOST_YAML_BYTES:
            detail = (
                f"the manifest is larger than {_MOST_YAML_BYTES >> 10} KiB; use `fit -f` for it"
            )
            raise Refusal(413, detail)
        async with self._reading:
            return await asyncio.to_thread(question_from_query, query, text)

    async def _posted(self, request: web.Request, shape: type[FitRequest]) -> Question:
        if request.query:
            raise InputError("a POST takes its fields in the body", next(iter(request.query))[:100])
        body = await _body(request)
        if len(body) <= _MOST_BYTES_ON_THE_LOOP:
            return question_from_body(body, shape)
        async with self._reading:
            return await asyncio.to_thread(question_from_body, body, shape)


async def _body(request: web.Request) -> bytes:
    too_large = Refusal(
        413, "the body is larger than 1 MiB; send only the workloads and what they name"
    )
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
