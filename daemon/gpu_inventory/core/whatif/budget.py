"""A limit on the work of a fit, which holds the event loop while it runs."""

from dataclasses import dataclass
from typing import Self

from gpu_inventory.core.basics.errors import InputError

STEPS_PER_NODE = 80
"""A step is about a microsecond of work."""
_LEAST_NODES = 1000


class TooCostly(InputError):
    def __init__(self) -> None:
        detail = (
            "its pod sets and their affinity and spread rules are too many to work out at once; "
            "send fewer workloads, or simplify their selectors"
        )
        super().__init__(detail, "manifest")


@dataclass
class Budget:
    steps_left: int
    search_steps: int
    """For trying every order of arrival. When these run out, the answer is only less sure."""

    @classmethod
    def for_cluster(cls, nodes: int, search_steps: int) -> Self:
        return cls(STEPS_PER_NODE * max(nodes, _LEAST_NODES), search_steps)

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooCostly

    def rest(self) -> "Budget":
        """A separate budget, as large as what is left of this one."""
        return Budget(self.steps_left, self.search_steps)
