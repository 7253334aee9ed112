"""Kueue's quota over a tree of queues and cohorts. Pure arithmetic."""

from collections.abc import Mapping
from typing import NamedTuple

from gpu_inventory.core.resources.kueue import (
    CLUSTER_QUEUES,
    COHORTS,
    Allowance,
    ClusterQueue,
    Cohort,
    FlavorResource,
)
from gpu_inventory.core.whatif.scenario import Scenario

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


class Family(NamedTuple):
    blocked: set[str]
    """The StrictFIFO queues in which a job waits."""
    is_in_use: bool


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
        self._roots: dict[str, str] = {}
        self._families: dict[str, Family] = {}

    def ancestors(self, queue: str) -> list[str] | None:
        """The cohorts above a queue, nearest first. None for a cycle, which admits nothing."""
        return self._chain(self._queues[queue].parent)

    def _chain(self, name: str) -> list[str] | None:
        chain: list[str] = []
        while name:
            if name in chain or len(chain) > MOST_LEVELS:
                return None
            chain.append(name)
            name = self._cohorts.get(name, Cohort()).parent
        return chain

    def family(self, queue: str) -> Family:
        """What matters of the queues under the same root, or of this one if it has no cohort."""
        root = self._root(self._queues[queue].parent)
        if root not in self._families:
            members = self._queues.items() if root else [(queue, self._queues[queue])]
            own = [(name, q) for name, q in members if self._root(q.parent) == root]
            family = Family(
                blocked={name for name, q in own if q.is_strict_fifo and q.waiting},
                is_in_use=any(any(q.reserved.values()) for _, q in own),
            )
            if not root:
                return family
            self._families[root] = family
        return self._families[root]

    def _root(self, cohort: str) -> str:
        if cohort not in self._roots:
            self._roots[cohort] = (self._chain(cohort) or [""])[-1]
        return self._roots[cohort]

    def charge(self, queue: str, what: FlavorResource, amount: int) -> None:
        """Counts more use, and passes on to each cohort above what is not covered below it."""
        self.share(queue, what)  # Has the sums worked out.
        keys = [(name, False, what) for name in self.ancestors(queue) or ()]
        for key in ((queue, True, what), *keys):
            total, kept, used = self._sums[key]
            self._sums[key] = _Sums(total, kept, used + amount)
            amount = max(0, used + amount - kept) - max(0, used - kept)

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
            self._sums[key] = _Sums(*self._added_up(name, member, what, depth))
        return self._sums[key]

    def _added_up(
        self, name: str, member: Cohort, what: FlavorResource, depth: int
    ) -> tuple[int, int, int]:
        allowance = member.allowances.get(what, _NOTHING)
        total, used = allowance.nominal, 0
        if isinstance(member, ClusterQueue):
            used = member.reserved.get(what, 0) + self._held.get((name, what), 0)
        elif depth <= 2 * MOST_LEVELS:
            for child, below in self._children.get(name, ()):
                # There may be thousands of queues, and few are asked about themselves.
                add_up = self._added_up if isinstance(below, ClusterQueue) else self._sums_of
                its_total, its_kept, its_used = add_up(child, below, what, depth + 1)
                total += its_total - its_kept
                used += max(0, its_used - its_kept)
        lends = allowance.lending_limit
        return total, 0 if lends is None else max(0, total - lends), used


def tree_of(scenario: Scenario) -> Tree:
    """The queues and cohorts, with the quota that expected pods will use."""
    held = {
        (key.name, FlavorResource(key.flavor, key.resource)): amount
        for key, amount in scenario.expected_quota.items()
        if key.kind == "ClusterQueue"
    }
    counted = scenario.ledger.counted
    return Tree(counted(CLUSTER_QUEUES).readable(), counted(COHORTS).readable(), held)
