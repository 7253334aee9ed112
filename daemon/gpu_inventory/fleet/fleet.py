"""All watched contexts, and the feed of their changes."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

import structlog

from gpu_inventory.api.board import Board
from gpu_inventory.core.records import Notice
from gpu_inventory.fleet.member import Member, Shared
from gpu_inventory.kube import clock
from gpu_inventory.kube.plans import Plan
from gpu_inventory.kube.slots import Slots

_LISTS_AT_ONCE = 2
_PLUGINS_AT_ONCE = 4
_TICK_SECONDS = 0.5

log = structlog.get_logger()


class Fleet:
    def __init__(
        self,
        *,
        once: bool = False,
        notices: Sequence[Notice] = (),
        on_listed: Callable[[str, float], None] = lambda resource, seconds: None,
        now: Callable[[], float] = clock.now,
    ) -> None:
        self.members: dict[str, Member] = {}
        self._board = Board(notices)
        self._shared = Shared(
            Slots(_LISTS_AT_ONCE), Slots(_PLUGINS_AT_ONCE), now, self._on_change, on_listed, once
        )
        self._running: dict[Member, asyncio.Task[None]] = {}
        self._change: asyncio.Event | None = None

    async def __aenter__(self) -> Self:
        self._ticker = asyncio.create_task(self._tick())
        return self

    async def __aexit__(self, *_: object) -> None:
        await _stop([self._ticker, *self._running.values()])

    def board(self) -> Board:
        """The board as of now. Use it before the next `await`."""
        now = self._shared.now()
        for member in self.members.values():
            member.refresh(now)
        return self._board

    @property
    def is_settled(self) -> bool:
        return all(context.state != "syncing" for context in self.board().contexts.values())

    async def apply(self, plans: Sequence[Plan]) -> None:
        """Watch exactly these contexts. One whose plan is unchanged is left running."""
        before, self.members = self.members, {}
        for plan in sorted(plans, key=lambda plan: plan.name):
            member = before.get(plan.name)
            if member is None or member.plan != plan:
                member = Member(plan, self._shared)
                self._running[member] = asyncio.create_task(member.run(), name=plan.name)
            self.members[plan.name] = member
        if self.members != before:
            self._board.contexts = {name: member.context for name, member in self.members.items()}
            self._on_change()
        for name in before.keys() - self.members.keys():
            log.info("context removed", context=name)
        await _stop(
            [self._running.pop(m) for n, m in before.items() if self.members.get(n) is not m]
        )

    async def changed(self, since: int, timeout_seconds: float) -> None:
        """Wait until the board's `changes` has moved on from `since`, or the time is up."""
        if self._board.changes == since:
            self._change = self._change or asyncio.Event()
            change = self._change
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_seconds):
                    await change.wait()

    def _on_change(self) -> None:
        self._board.changes += 1
        if self._change:
            self._change.set()
            self._change = None

    async def _tick(self) -> None:
        """Makes going stale an event, and keeps small the work that a reader finds waiting."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            for context in list(self.board().contexts.values()):
                for _ in context.ledger.settle():
                    await asyncio.sleep(0)


async def _stop(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
