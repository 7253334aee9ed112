"""The backend that answers from members."""

from typing import Self

from gpu_inventory.api.bodies import Answer, Inventory
from gpu_inventory.api.fit_bodies import FitAnswer, Holds
from gpu_inventory.api.queries import ContextsQuery, InventoryQuery
from gpu_inventory.api.questions import Question
from gpu_inventory.config.settings import Team
from gpu_inventory.fleet.backend import Backend
from gpu_inventory.fleet.waiting import WaitingPlace
from gpu_inventory.hub.holds import release
from gpu_inventory.hub.inquiry import Inquiry
from gpu_inventory.hub.inventory import hub_inventory
from gpu_inventory.hub.jobs import Jobs
from gpu_inventory.hub.lists import Lists
from gpu_inventory.hub.members import Members


class Hub(Backend):
    def __init__(self, members: Members) -> None:
        self.feed = self.members = members
        self.jobs = Jobs(members)
        self._naming = members.blank.ledger.naming

    async def __aenter__(self) -> Self:
        await self.members.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.jobs.holds.detached.stop(patience_seconds=1)
        await self.members.__aexit__()

    @property
    def is_settled(self) -> bool:
        return "syncing" not in self.members.states()

    def inventory(self, query: InventoryQuery) -> Inventory:
        selected = self.members.select(query.context)
        body = hub_inventory(selected, query.model, self._naming, self.members.revision)
        behind = (hub for member in self.members.by_name.values() for hub in member.hubs)
        body.hubs = sorted({self.members.hub_id, *behind})
        return body

    def revisions(self) -> dict[str, int]:
        return {name: of[0].changed_at for name, of in self.members.directory.offers.items()}

    async def read(self, path: str, query: ContextsQuery, team: Team | None) -> Answer:
        if type(query) is InventoryQuery:
            return self.inventory(query)
        inquiry = Inquiry(self.members.select(query.context))
        models = query.model if isinstance(query, InventoryQuery) else ()
        absent = inquiry.selected.absent_models(self._naming, models)
        lists = Lists(inquiry, path, team, lambda: inquiry.head(self.members.revision, absent))
        body = await lists.answer(query)
        if isinstance(body, Holds):
            body.waiting = sorted([*body.waiting, *self.jobs.waiters], key=lambda each: each.since)
        return body

    async def fit(self, question: Question, place: WaitingPlace) -> FitAnswer:
        return await self.jobs.fit(question, place)

    async def hold(self, question: Question, team: Team | None, place: WaitingPlace) -> FitAnswer:
        return await self.jobs.hold(question, team, place)

    async def release(self, hold_id: str, team: Team | None) -> None:
        await release(self.members.by_name.values(), hold_id, team)

    def abandon(self, body: FitAnswer) -> None:
        self.jobs.abandon(body)

    def close(self) -> None:
        self.jobs.close()
