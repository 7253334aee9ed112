"""Kueue's quota over a tree of queues and cohorts. Pure arithmetic."""

from collections.abc import Mapping
from typing import NamedTuple

from gpu_inventory.core.resources.kueue import Allowance, ClusterQueue, Cohort, FlavorResource

_NOTHING = Allowance()
MOST_LEVELS = 64


class _Sums(NamedTuple):
    total: int
    kept: int
    """What it does not lend."""
    used: int


class Share(NamedTuple):
    """What a queue can get of one flavor's resource."""

    available: int
    unborrowed: tuple[int, ...]
    """What is unused of its own quota, then of its cohort's, and so on upwards."""


class Tree:
    """Queues under their cohorts. A cohort needs no object, and a stopped queue still lends."""

    def __init__(
        self,
        queues: Mapping[str, ClusterQueue],
        cohorts: Mapping[str, Cohort],
        held: Mapping[tuple[str, FlavorResource], int],
    ) -> None:
        self._queues, self._cohorts, self._held = queues, cohorts, held
        self._children: dict[str, list[tuple[str, Cohort]]] = {}
        for name, member in (*queues.items(), *cohorts.items()):
            self._children.setdefault(member.parent, []).append((name, member))
        self._sums: dict[tuple[str, bool, FlavorResource], _Sums] = {}

    def ancestors(self, queue: str) -> list[str] | None:
        """The cohorts above a queue, nearest first. None for a cycle, which admits nothing."""
        chain, name = list[str](), self._queues[queue].parent
        while name:
            if name in chain or len(chain) > MOST_LEVELS:
                return None
            chain.append(name)
            name = self._cohorts.get(name, Cohort()).parent
        return chain

    def relatives(self, queue: str) -> list[ClusterQueue]:
        """The other queues under the same root."""
        root = (self.ancestors(queue) or [])[-1:]
        others = (name for name in self._queues if name != queue)
        return [self._queues[n] for n in others if root and (self.ancestors(n) or [])[-1:] == root]

    def share(self, queue: str, what: FlavorResource) -> Share:
        cohorts = [
            (name, self._cohorts.get(name, Cohort())) for name in self.ancestors(queue) or ()
        ]
        free, unborrowed = None, list[int]()
        for name, member in reversed([(queue, self._queues[queue]), *cohorts]):
            total, kept, used = self._sums_of(name, member, what, 0)
            limit = member.allowances.get(what, _NOTHING).borrowing_limit
            if free is None:
                free = total - used
            else:
                free += max(0, kept - used)
                free = free if limit is None else min(free, total + limit - used)
            unborrowed.insert(0, total - used)
        return Share(max(0, free or 0), tuple(unborrowed))

    def _sums_of(self, name: str, member: Cohort, what: FlavorResource, depth: int) -> _Sums:
        key = (name, isinstance(member, ClusterQueue), what)
        if key not in self._sums:
            allowance = member.allowances.get(what, _NOTHING)
            total, used = allowance.nominal, 0
            if isinstance(member, ClusterQueue):
                used = member.reserved.get(what, 0) + self._held.get((name, what), 0)
            elif depth <= 2 * MOST_LEVELS:
                for child in self._children.get(name, ()):
                    sums = self._sums_of(*child, what, depth + 1)
                    total += sums.total - sums.kept
                    used += max(0, sums.used - sums.kept)
            lends = allowance.lending_limit
            self._sums[key] = _Sums(total, 0 if lends is None else max(0, total - lends), used)
        return self._sums[key]
