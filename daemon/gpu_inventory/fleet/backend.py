"""What answers the API: a fleet of watched contexts, or a hub in front of other daemons."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING

from gpu_inventory.api.bodies import Answer, Inventory
from gpu_inventory.api.changes import Changing
from gpu_inventory.api.fit_bodies import FitAnswer
from gpu_inventory.api.inventory import inventory
from gpu_inventory.api.queries import ContextsQuery, InventoryQuery
from gpu_inventory.api.questions import Question
from gpu_inventory.api.routes import ROUTES
from gpu_inventory.config.settings import Team
from gpu_inventory.fleet.fitting import Fitting
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.holds.errors import StoreUnreachable, TooManyHolds
from gpu_inventory.fleet.holds.holding import Holding
from gpu_inventory.fleet.lists import read
from gpu_inventory.fleet.waiting import WaitingPlace

if TYPE_CHECKING:
    from gpu_inventory.fleet.holds.store import HoldStore


class Backend(ABC):
    feed: Changing

    @property
    @abstractmethod
    def is_settled(self) -> bool:
        """No context is still syncing."""

    @abstractmethod
    def inventory(self, query: InventoryQuery) -> Inventory: ...

    @abstractmethod
    def revisions(self) -> dict[str, int]:
        """For each context, a number that moves when any of its nodes, pods or queues changes."""

    @abstractmethod
    async def read(self, path: str, query: ContextsQuery, team: Team | None) -> Answer: ...

    @abstractmethod
    async def fit(self, question: Question, place: WaitingPlace) -> FitAnswer: ...

    @abstractmethod
    async def hold(
        self, question: Question, team: Team | None, place: WaitingPlace
    ) -> FitAnswer: ...

    @abstractmethod
    async def release(self, hold_id: str, team: Team | None) -> None: ...

    @abstractmethod
    def abandon(self, body: FitAnswer) -> None:
        """Ends the hold of an answer that its caller will never read."""

    @abstractmethod
    def close(self) -> None:
        """Ends the waits."""


class FleetBackend(Backend):
    def __init__(self, fleet: Fleet, store: "HoldStore | None" = None) -> None:
        self.feed = self.fleet = fleet
        self.fitting = Fitting(fleet)
        self.holding = Holding(fleet, self.fitting, store)

    @property
    def is_settled(self) -> bool:
        return self.fleet.is_settled

    def inventory(self, query: InventoryQuery) -> Inventory:
        return inventory(self.fleet.state(), query)

    def revisions(self) -> dict[str, int]:
        return {name: w.context.kept.revision for name, w in self.fleet.watchers.items()}

    async def read(self, path: str, query: ContextsQuery, team: Team | None) -> Answer:
        store = self.holding.store
        if path == "/v1/holds" and store and not store.doubt():
            with suppress(StoreUnreachable):  # The answer then says so.
                await store.refresh()
        return await read(self.fleet, ROUTES[path], query, team)

    async def fit(self, question: Question, place: WaitingPlace) -> FitAnswer:
        return await self.fitting.answer(question, place)

    async def hold(self, question: Question, team: Team | None, place: WaitingPlace) -> FitAnswer:
        deadline = asyncio.get_running_loop().time() + question.wait_seconds
        try:
            body = await self.holding.now(question, team)
            if not body.hold and question.wait_seconds:
                with place():
                    body = await self.holding.waited(question, deadline, team)
        except (TooManyHolds, StoreUnreachable) as error:
            self.holding.refused(str(error), team)
            raise
        if not body.hold:
            self.holding.refused("it does not fit", team)
        return body

    async def release(self, hold_id: str, team: Team | None) -> None:
        await self.holding.release(hold_id, team)

    def abandon(self, body: FitAnswer) -> None:
        self.holding.abandon(body)

    def close(self) -> None:
        self.fitting.line.close()
        self.holding.line.close()
