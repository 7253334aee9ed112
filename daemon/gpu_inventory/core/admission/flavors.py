"""Kueue's choice of a flavor for each pod set and resource group."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpu_inventory.core.admission.cohorts import Share
from gpu_inventory.core.basics.selectors import HARD_EFFECTS, NodeTerm, satisfies, tolerated
from gpu_inventory.core.resources.kueue import Flavor, FlavorResource
from gpu_inventory.core.resources.pod_traits import NodeChoice

_MOST_RETRIES = 200


class Need(NamedTuple):
    """What one pod set asks of one resource group. One flavor must hold all of it."""

    pod_set: int
    each: Mapping[str, int]
    flavors: Sequence[str]
    """Those that its pods could use, in the queue's order."""


def suits(flavor: Flavor, choice: NodeChoice, terms: Sequence[NodeTerm] | None) -> bool:
    """Whether Kueue may give the flavor to these pods.

    It ignores selector keys that the flavor lacks, so an admitted job may match no node.
    """
    tolerations, labels = choice.tolerations + flavor.tolerations, flavor.labels
    if any(t.effect in HARD_EFFECTS and not tolerated(t, tolerations) for t in flavor.taints):
        return False
    if not satisfies(labels, (r for r in choice.selector if r.key in labels)):
        return False
    return terms is None or any(
        satisfies(labels, (r for r in term.expressions if r.key in labels)) for term in terms
    )


class Assigner:
    def __init__(
        self,
        needs: Sequence[Need],
        share_of: Callable[[FlavorResource], Share],
        *,
        avoids_borrowing: bool,
    ) -> None:
        self._needs = needs
        self._share_of = share_of
        self._avoids_borrowing = avoids_borrowing
        self.retries = 0
        """How often the latest assignment had to go back on a first choice."""

    def assign(self, counts: Mapping[int, int]) -> list[str] | None:
        """A flavor for each need, with so many pods in each set."""
        self.retries = 0
        return self._assign(0, counts, {})

    def _assign(
        self, position: int, counts: Mapping[int, int], charged: dict[FlavorResource, int]
    ) -> list[str] | None:
        if position == len(self._needs):
            return []
        need, fitting = self._needs[position], []
        for flavor in need.flavors:
            asked = {
                FlavorResource(flavor, r): n * counts[need.pod_set] for r, n in need.each.items()
            }
            after = {what: amount + charged.get(what, 0) for what, amount in asked.items()}
            if all(amount <= self._share_of(what).available for what, amount in after.items()):
                fitting.append((flavor, after))
        if self._avoids_borrowing:
            fitting.sort(key=lambda pair: self._levels_borrowed(pair[1]))
        for flavor, after in fitting:
            if (rest := self._assign(position + 1, counts, charged | after)) is not None:
                return [flavor, *rest]
            self.retries += 1
            if self.retries > _MOST_RETRIES:
                break
        return None

    def _levels_borrowed(self, amounts: Mapping[FlavorResource, int]) -> int:
        def levels(what: FlavorResource) -> int:
            unborrowed = self._share_of(what).unborrowed
            return next(
                (i for i, n in enumerate(unborrowed) if amounts[what] <= n), len(unborrowed)
            )

        return max(map(levels, amounts), default=0)
