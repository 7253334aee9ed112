"""How many replicas of a job one node takes, or why it takes none: the scheduler's filters."""

from collections.abc import Mapping
from typing import TypeAlias

from gpu_inventory.core.accounts import Account, NodeView
from gpu_inventory.core.job import Job
from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.records import Node, Notice, Pod, Requests, Taint
from gpu_inventory.core.selectors import HARD_EFFECTS, satisfies, tolerated

Rejection: TypeAlias = tuple[str, str | None]

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_NOT_READY = Taint("node.kubernetes.io/not-ready", "", "NoSchedule")
_ASSUMED = Notice(
    "assumed_toleration",
    "it needs nodes with a taint that the manifest does not tolerate; "
    "add the toleration unless admission does",
)
_DEAD_NODE = Notice(
    "tolerates_not_ready", "it tolerates nodes that are not Ready, which are left out here"
)
_UNKNOWN_USAGE = Notice("usage_unknown", "a node whose usage is unknown is left out")
_MIXED_USE = Notice(
    "mixed_use",
    "a node's devices are used through two APIs, which the scheduler counts apart",
)
_PRIORITY = Notice(
    "priority_class", "pods are nominated for these nodes and its priority is unknown; set priority"
)
_NONE: Mapping[str, int] = {}


class NodeFilter:
    """Built for one job in one context. Collects the doubts that arise on the way."""

    def __init__(self, ledger: Ledger, job: Job) -> None:
        self.doubts: dict[Notice, None] = {}
        self._job = job
        self._constrained = bool(job.selector or job.terms is not None or job.node_name)
        self._verdicts: dict[tuple[int, int], tuple[bool, bool]] = {}
        self._passes_cordon = bool(job.node_name) or tolerated(_CORDON, job.tolerations)
        self._adjustments = self._adjust(ledger)

    def selects(self, node: Node) -> bool:
        job = self._job
        if job.node_name and job.node_name != node.name:
            return False
        if job.selector and not satisfies(node.labels, job.selector):
            return False
        return job.terms is None or any(t.matches(node.name, node.labels) for t in job.terms)

    def replicas(
        self, view: NodeView, account: Account | None, main: tuple[str, int], others: Requests
    ) -> int | Rejection:
        """`main` is the request for the account's devices, and `others` all the rest."""
        node, job = view.node, self._job
        if node.cordoned and not self._passes_cordon:
            return "cordoned", None
        blocked, assumed = self._taints(node) if node.taints else (False, False)
        if not node.ready:
            if not blocked and tolerated(_NOT_READY, job.tolerations):
                self.doubts[_DEAD_NODE] = None
            return "not_ready", None
        if blocked:
            return "taint", None
        if self._constrained and not self.selects(node):
            return "node_selector", None
        if view.usage_unknown:
            self.doubts[_UNKNOWN_USAGE] = None
            return "usage_unknown", None

        extra = self._adjustments.get(node.name, _NONE)
        if extra and job.priority is None:
            self.doubts[_PRIORITY] = None
        most = 1 << 62
        if account:
            resource, count = main
            room = account.allocatable - account.used - account.blocked
            if job.preempt:
                room += account.preemptible
            if resource != account.model.resource:  # Cores of the account's chips.
                room *= node.capacity.get(resource, 0) // max(1, account.capacity)
                others = (*others, main)
            if account.mixed_use or (resource != account.model.resource and account.used):
                self.doubts[_MIXED_USE] = None
            most = (room - extra.get(resource, 0)) // count
            if most <= 0:
                if view.pool_incomplete and account.blocked:
                    return "pool_incomplete", None
                return "insufficient", resource
        allocatable, used = node.allocatable, view.used
        freed = view.preemptible if job.preempt else _NONE
        for resource, amount in others:
            room = allocatable.get(resource, 0) - used.get(resource, 0)
            if extra or freed:
                room += freed.get(resource, 0) - extra.get(resource, 0)
            if room < amount * most:
                most = room // amount
                if most <= 0:
                    return "insufficient", resource
        if assumed and job.count is None:
            self.doubts[_ASSUMED] = None
        return most

    def _taints(self, node: Node) -> tuple[bool, bool]:
        """Whether a taint blocks the job, and whether it leans on the context's tolerations."""
        # Equal taints are one object, which lives as long as its nodes do.
        key = (id(node.taints), id(node.blocking_taints))
        verdict = self._verdicts.get(key)
        if verdict is None:
            # A pod that names its node skips the scheduler, and the kubelet checks NoExecute only.
            effects = ("NoExecute",) if self._job.node_name else HARD_EFFECTS
            left = [
                taint
                for taint in node.taints
                if taint.effect in effects and not tolerated(taint, self._job.tolerations)
            ]
            verdict = self._verdicts[key] = (
                any(t in node.blocking_taints for t in left),
                bool(left),
            )
        return verdict

    def _adjust(self, ledger: Ledger) -> dict[str, dict[str, int]]:
        """By node, what nominated pods add to its usage, less what the job's own pod holds."""
        job = self._job
        key, uid = job.live_pod or ("", "")
        own = ledger.pods.records.get(key)
        if not isinstance(own, Pod) or (own.detail and own.detail.uid != uid):
            own = None
        charges = [
            (node, pod, 1)
            for node, pods in ledger.pods.nominated.items()
            for pod in pods.values()
            if pod is not own
            and pod.priority >= (job.priority or 0)
            and not (job.preempt and pod.preemptible)
        ]
        if own and own.node and not (job.preempt and own.preemptible):
            charges.append((own.node, own, -1))
        adjustments: dict[str, dict[str, int]] = {}
        for node, pod, sign in charges:
            amounts = adjustments.setdefault(node, {})
            for resource, amount in pod.requests:
                amounts[resource] = amounts.get(resource, 0) + sign * amount
        return adjustments
