"""Makes and ends holds. Asking and setting aside are one step."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import structlog
from msgspec.structs import replace

from gpu_inventory.api.fit_bodies import FitAnswer
from gpu_inventory.api.fits import FleetFit, judge, with_manifest
from gpu_inventory.api.holds import entry
from gpu_inventory.api.questions import Question
from gpu_inventory.core.holds.hold import Hold, held_sets
from gpu_inventory.core.holds.registry import Outcome
from gpu_inventory.fleet.fitting import Fitting
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.holds.errors import TooManyHolds
from gpu_inventory.fleet.waiting import Line

if TYPE_CHECKING:
    from gpu_inventory.fleet.holds.store import HoldStore

T = TypeVar("T")

MOST_HOLDS = 2000
_MOST_PLACES = 100_000

log = structlog.get_logger()


class Holding:
    def __init__(self, fleet: Fleet, fitting: Fitting, store: "HoldStore | None" = None) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.line = Line[FitAnswer](fleet, self.abandon)
        self.store = store
        self._fleet = fleet
        self._fitting = fitting
        self._own: dict[str, int] = {}
        """The holds made here, each with its number of places. Only their ends are counted here."""
        self._places = 0
        self._tasks: set[asyncio.Task[Any]] = set()
        fleet.holds.on_end = self._ended

    async def now(self, question: Question) -> FitAnswer:
        if self.store is None and not self.line.has_waiters:
            return self._in_memory(question, await self._fitting.now(question))
        await self._fitting.now(question)
        # A caller that hangs up must not cut short a write, nor the turn of those who wait.
        task = self._apart(self._after_the_waiters(question))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(self._abandon_result)
            raise

    async def waited(self, question: Question, deadline: float) -> FitAnswer:
        async def attempt() -> FitAnswer | None:
            if not judge(self._fleet.state(), question, explains=False, grows=False).body.fits:
                return None
            body = await self._attempt(question)
            return body if body.hold else None

        return await self.line.wait(attempt, deadline, self._fleet.changes) or await self.now(
            question
        )

    async def release(self, hold_id: str) -> None:
        if self.store is None:
            self._fleet.state().holds.release(hold_id, self._fleet.wall_time())
        else:
            await asyncio.shield(self._apart(self.store.release(hold_id)))

    def abandon(self, body: FitAnswer) -> None:
        """For an answer that its caller will never read."""
        if body.hold:
            self._fleet.holds.release(body.hold.id, self._fleet.wall_time())

    def refused(self, why: str) -> None:
        self.outcomes["refused"] += 1
        log.info("hold refused", outcome="refused", detail=why)

    def _apart(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _abandon_result(self, task: asyncio.Task[FitAnswer]) -> None:
        if not task.cancelled() and not task.exception():
            self.abandon(task.result())

    async def _after_the_waiters(self, question: Question) -> FitAnswer:
        await self.line.serve_once()
        return await self._attempt(question)

    async def _attempt(self, question: Question) -> FitAnswer:
        if self.store is None:
            return self._in_memory(question, judge(self._fleet.state(), question))
        hold, body = await self.store.add(
            lambda: self._draft(question, judge(self._fleet.state(), question))
        )
        if hold:
            self._made(hold)
            self._fleet.holds.put(hold, self._fleet.wall_time())
        return body

    def _in_memory(self, question: Question, verdict: FleetFit) -> FitAnswer:
        hold, body = self._draft(question, verdict)
        if hold:
            self._made(hold)
            self._fleet.holds.put(hold, hold.created)
        return body

    def _draft(self, question: Question, verdict: FleetFit) -> tuple[Hold | None, FitAnswer]:
        best, now = verdict.best, self._fleet.wall_time()
        if not (verdict.body.fits and best.fit):
            return None, replace(with_manifest(verdict.body, best, question, None), hold=None)
        if len(self._fleet.holds.active) >= MOST_HOLDS or self._places > _MOST_PLACES:
            raise TooManyHolds(f"{len(self._fleet.holds.active)} holds stand already")
        ledger = best.context.ledger
        roles = question.manifest.contents(ledger).roles if question.manifest else None
        hold = Hold(
            id=secrets.token_hex(12),
            context=best.context.name,
            model=best.body.model,
            created=now,
            expires=now + (question.hold_seconds or 0),
            sets=held_sets(
                best.fit.sets,
                best.fit.admission,
                ledger,
                [role.can_be_labelled for role in roles] if roles else [True],
            ),
        )
        return hold, replace(with_manifest(verdict.body, best, question, hold.id), hold=entry(hold))

    def _made(self, hold: Hold) -> None:
        self._own[hold.id] = sum(len(held.places) for held in hold.sets)
        self._places += self._own[hold.id]
        log.info("hold made", hold=hold.id, context=hold.context, model=hold.model)

    def _ended(self, hold: Hold, outcome: Outcome) -> None:
        if hold.id in self._own:
            self._places -= self._own.pop(hold.id)
            self.outcomes[outcome] += 1
            log.info("hold ended", hold=hold.id, context=hold.context, outcome=outcome)
