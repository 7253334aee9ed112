"""All holds, posted as usage to the ledgers that they bear on. The time is always passed in."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TypeAlias

from msgspec.structs import replace

from gpu_inventory.core.holds.desk import Desk
from gpu_inventory.core.holds.hold import Hold
from gpu_inventory.core.resources.nodes import NODES

Outcome: TypeAlias = Literal["bound", "released", "expired", "refused"]

_RECHECK_SECONDS = 0.25


class Book:
    def __init__(self) -> None:
        self.holds: dict[str, Hold] = {}
        """Oldest first. One that has ended stays while a ledger may not have seen its pods."""
        self.standing: set[str] = set()
        self.is_shared = False
        """With other daemons, whose ledgers may lag too."""
        self.unsaved: set[str] = set()
        """The holds that have changed here since they were read from the store."""
        self.on_end: Callable[[Hold, Outcome], None] = lambda hold, outcome: None
        self._desks: list[Desk] = []
        self._due: list[tuple[float, str]] = []
        self._checked_at = 0.0

    def set_desks(self, desks: Iterable[Desk]) -> None:
        """A ledger that stays keeps the desk that it has."""
        present = {desk.ledger: desk for desk in self._desks}
        self._desks = [present.get(desk.ledger, desk) for desk in desks]

    def listed(self) -> Iterator[Hold]:
        return (hold for hold in self.holds.values() if hold.id in self.standing)

    def put(self, hold: Hold, now: float) -> None:
        if hold.id not in self.holds:
            heapq.heappush(self._due, (hold.expires, hold.id))
            if hold.stands(now):
                self.standing.add(hold.id)
            for desk in self._desks:
                if desk.concerns(hold):
                    desk.open(hold)
        self.holds[hold.id] = hold
        self._update(hold.id, now)

    def release(self, hold_id: str, now: float) -> None:
        if hold_id in self.standing:
            self.unsaved.add(hold_id)
            self.put(replace(self.holds[hold_id], is_released=True), now)

    def adopt(self, stored: Iterable[Hold], now: float) -> None:
        """Take over what the store has, and keep what was learnt here and is not yet in it."""
        by_id, self.unsaved = {hold.id: hold for hold in stored}, set()
        for hold_id in self.holds.keys() - by_id.keys():
            self._end(replace(self.holds[hold_id], is_released=now < self.holds[hold_id].expires))
            self._drop(hold_id)
        for hold in by_id.values():
            own = self.holds.get(hold.id, hold)
            both = replace(
                hold,
                expires=min(own.expires, hold.expires),
                is_released=own.is_released or hold.is_released,
                bound=own.bound | hold.bound,
            )
            if both != hold:
                self.unsaved.add(hold.id)
            if both != self.holds.get(hold.id):
                self.put(both, now)

    def settle(self, now: float) -> None:
        """Called before every answer, so it must cost next to nothing while nothing happens."""
        if not self.holds:
            return
        is_time = not self._checked_at <= now < self._checked_at + _RECHECK_SECONDS
        self._checked_at = now if is_time else self._checked_at
        touched: set[str] = set()
        while self._due and self._due[0][0] <= now:
            touched.add(heapq.heappop(self._due)[1])
        for desk in self._desks:
            if desk.seen_revision != desk.ledger.revision or (is_time and desk.unsettled):
                touched.update(desk.ledger.hold_news, desk.unsettled, self._follow_nodes(desk, now))
                desk.seen_revision = desk.ledger.revision
        for hold_id in sorted(touched & self.holds.keys(), key=lambda id_: self.holds[id_].created):
            self._update(hold_id, now)
        for desk in self._desks if touched else ():
            desk.ledger.hold_news.clear()

    def forget_news(self) -> None:
        """Pods may carry the label of a hold that has ended."""
        for desk in self._desks:
            for hold_id in desk.ledger.hold_news.keys() - self.holds.keys():
                del desk.ledger.hold_news[hold_id]

    def _follow_nodes(self, desk: Desk, now: float) -> Iterator[str]:
        """A context may get a hold's nodes late, as after a restart, or lose them."""
        if desk.seen_nodes == desk.ledger.revisions[NODES]:
            return
        desk.seen_nodes = desk.ledger.revisions[NODES]
        for hold in list(self.holds.values()):
            is_concerned, is_posted = desk.concerns(hold), hold.id in desk.postings
            if is_concerned and not is_posted:
                desk.open(hold)
                yield hold.id
            elif is_posted and not is_concerned and hold.id in self.standing:
                self.holds[hold.id] = replace(hold, expires=now)
                self.unsaved.add(hold.id)
                yield hold.id

    def _update(self, hold_id: str, now: float) -> None:
        hold, desks = self.holds[hold_id], [d for d in self._desks if hold_id in d.postings]
        for desk in desks:
            departed = desk.ledger.hold_news.pop(hold_id, ())
            found = desk.postings[hold_id].look(hold, departed, now)
            if found and hold.stands(now):
                hold = self.holds[hold_id] = replace(hold, bound=hold.bound | found)
                self.unsaved.add(hold_id)
        for desk in desks:
            desk.post(hold, now)
        if hold.stands(now):
            return
        self._end(hold)
        linger_seconds = max((desk.linger_seconds for desk in self._desks), default=0)
        until = max((binding.at + linger_seconds for binding in hold.bound.values()), default=0)
        if self.is_shared and now < until:
            heapq.heappush(self._due, (until, hold_id))
        elif not any(hold_id in desk.unsettled for desk in desks):
            self._drop(hold_id)

    def _end(self, hold: Hold) -> None:
        if hold.id in self.standing:
            self.standing.remove(hold.id)
            self.on_end(
                hold,
                "released" if hold.is_released else "bound" if hold.is_all_bound else "expired",
            )

    def _drop(self, hold_id: str) -> None:
        del self.holds[hold_id]
        if not self.is_shared:
            self.unsaved.discard(hold_id)
        if len(self._due) > 4 * len(self.holds) + 64:
            self._due = sorted(entry for entry in self._due if entry[1] in self.holds)
        for desk in self._desks:
            desk.close(hold_id)
