"""The state of one fit in one context, as CycleState is for kube-scheduler."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.resources.pod_records import Pod
from gpu_inventory.core.whatif.budget import Budget
from gpu_inventory.core.whatif.kept import KeptScenario
from gpu_inventory.core.whatif.scenario import Scenario
from gpu_inventory.core.workload.objects import Objects
from gpu_inventory.core.workload.pod_sets import Identity, Workload


class Attempt(Struct):
    workload: Workload
    kept: KeptScenario
    scenario: Scenario
    """The cluster as this attempt takes it to be."""
    objects: Objects
    budget: Budget
    doubts: dict[Notice, bool] = {}
    """Why the answer is not exact, each with whether it could only ever lower the room."""
    doubts_of_a_no: list[Notice] = []
    """Those that could only ever raise the room, so that a yes stands."""
    own_pods: dict[str, Pod] = {}
    """The workload's pods in the cluster that make way for it."""
    rollouts: list[Identity] = []
    """The updates whose old pods are taken to stay, since they end a few at a time."""

    @classmethod
    def start(cls, kept: KeptScenario, workload: Workload, search_steps: int = 0) -> Self:
        budget = Budget.for_cluster(len(kept.ledger.view.nodes), search_steps)
        return cls(workload, kept, kept.now(), Objects(kept.ledger, workload.documents), budget)

    @property
    def ledger(self) -> Ledger:
        return self.kept.ledger

    def doubt(self, notice: Notice, *, only_lowers: bool = False) -> None:
        self.doubts[notice] = only_lowers and self.doubts.get(notice, True)

    def what_if(self, scenario: Scenario) -> "Attempt":
        """The same question in another scenario, on the same budget. Its doubts are its own."""
        return replace(self, scenario=scenario, doubts={}, doubts_of_a_no=[])

    def adopt_doubts(self, other: "Attempt") -> None:
        """For a what-if whose result becomes the answer."""
        for notice, only_lowers in other.doubts.items():
            self.doubt(notice, only_lowers=only_lowers)
        self.doubts_of_a_no += other.doubts_of_a_no

    def aside(self) -> "Attempt":
        """For work that must not change the answer: its budget and its doubts are its own."""
        return replace(self.what_if(self.scenario), budget=self.budget.rest())
