"""How many replicas of a job one node takes, or why it takes none: the scheduler's filters."""

from collections.abc import Iterable
from typing import TypeAlias

from gpu_inventory.core.accounts import Account, NodeView
from gpu_inventory.core.job import Job
from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.records import Notice, Requests, Taint
from gpu_inventory.core.resources.nodes import Node
from gpu_inventory.core.resources.pods import Pod
from gpu_inventory.core.selectors import HARD_EFFECTS, satisfies, tolerated
from gpu_inventory.core.tallies import tally

Member: TypeAlias = tuple[NodeView, Account | None]
Rejection: TypeAlias = tuple[str, str | None]
Taker: TypeAlias = tuple[int, str, int]
"""A node's spare devices, its name, and the replicas that it takes."""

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
_UNLIMITED = 1 << 62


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
        return job.terms is None or job.terms.match(node.name, node.labels) is not None

    def scan(
        self, members: Iterable[Member], main: tuple[str, int], others: Requests
    ) -> tuple[list[Taker], dict[Rejection, int]]:
        """`main` is the request for each account's devices, and `others` all the rest.

        This loop is a fit's whole cost, so the usual node passes through it without a call.
        """
        job, adjustments = self._job, self._adjustments
        device, count = main
        takers: list[Taker] = []
        rejected: dict[Rejection, int] = {}
        is_simple = not (self._constrained or job.preempt)
        for view, account in members:
            node, idle, assumed = view.node, view.idle, False
            if not (is_simple and view.schedulable and (job.count or not node.taints)):
                reason, assumed = self._bar(view)
                if reason:
                    tally(rejected, (reason, None), 1)
                    continue
            spare = account.spare if account else _UNLIMITED
            if account and (account.mixed_use or device != account.key[2]):
                spare = self._mixed_spare(view, account, device)
            if job.preempt or (adjustments and node.name in adjustments):
                spare, idle = self._adjusted(view, account, device, spare)

            most, lacking = spare // count, device
            if most > 0:
                for resource, amount in others:
                    room = idle.get(resource, 0) // amount
                    if room < most:
                        most, lacking = room, resource
                        if room <= 0:
                            break
            if most > 0:
                takers.append((spare if account else most, node.name, most))
                if assumed and job.count is None:
                    self.doubts[_ASSUMED] = None
            elif lacking == device and view.pool_incomplete:
                tally(rejected, ("pool_incomplete", None), 1)
            else:
                key = ("insufficient", lacking)
                rejected[key] = rejected.get(key, 0) + 1
        return takers, rejected

    def _bar(self, view: NodeView) -> tuple[str | None, bool]:
        """Why the job may not use the node at all, and whether a toleration is only assumed."""
        node = view.node
        if node.cordoned and not self._passes_cordon:
            return "cordoned", False
        blocked, assumed = self._taints(node) if node.taints else (False, False)
        if not node.ready:
            if not blocked and tolerated(_NOT_READY, self._job.tolerations):
                self.doubts[_DEAD_NODE] = None
            return "not_ready", False
        if blocked:
            return "taint", False
        if self._constrained and not self.selects(node):
            return "node_selector", False
        if view.usage_unknown:
            self.doubts[_UNKNOWN_USAGE] = None
            return "usage_unknown", False
        return None, assumed

    def _mixed_spare(self, view: NodeView, account: Account, device: str) -> int:
        """`device` may be cores of the account's chips."""
        if account.used:
            self.doubts[_MIXED_USE] = None
        return account.spare * _units_per_device(view, account, device)

    def _adjusted(
        self, view: NodeView, account: Account | None, device: str, spare: int
    ) -> tuple[int, dict[str, int]]:
        """What is idle once nominated pods have come and preemptible ones have gone."""
        idle, extra = dict(view.idle), self._adjustments.get(view.node.name, {})
        if extra and self._job.priority is None:
            self.doubts[_PRIORITY] = None
        for resource, amount in extra.items():
            tally(idle, resource, -amount)
        if self._job.preempt:
            for resource, amount in view.preemptible.items():
                tally(idle, resource, amount)
            if account:
                spare += account.preemptible * _units_per_device(view, account, device)
        return spare - extra.get(device, 0), idle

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


def _units_per_device(view: NodeView, account: Account, resource: str) -> int:
    if resource == account.model.resource:
        return 1
    return view.node.capacity.get(resource, 0) // max(1, account.capacity)
