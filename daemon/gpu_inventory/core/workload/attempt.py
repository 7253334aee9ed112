"""A context as one fit sees it: the ledger's view, with things added and taken away."""

import copy
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.accounts.node_view import NodeView
from gpu_inventory.core.accounts.view import Row, View
from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.records import Notice, Requests, Requirement, Unreadable
from gpu_inventory.core.basics.selectors import NodeTerm, satisfies
from gpu_inventory.core.resources.namespaces import NAME_LABEL, NAMESPACES
from gpu_inventory.core.resources.pods import Pod
from gpu_inventory.core.resources.spec import Resource, S
from gpu_inventory.core.workload.pod_sets import Workload

STEPS_PER_NODE = 80
"""A step is about a microsecond of work."""
_LEAST_NODES = 1000


class Unread(Exception):
    """The cluster's objects of that kind are not known, or this one cannot be understood."""


class Effort:
    """Bounds the work of one fit, which holds the event loop. All its forks share it."""

    def __init__(self, nodes: int, search_steps: int) -> None:
        self.steps_left = STEPS_PER_NODE * max(nodes, _LEAST_NODES)
        self.search_steps = search_steps
        """For trying every order of arrival. When these run out, the answer is only less sure."""

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooCostly


class TooCostly(InputError):
    def __init__(self) -> None:
        detail = (
            "its pod sets and their affinity and spread rules are too many to work out at once; "
            "send fewer workloads, or simplify their selectors"
        )
        super().__init__(detail, "manifest")


class Snapshot:
    def __init__(self, ledger: Ledger, workload: Workload, search_steps: int = 0) -> None:
        self.ledger = ledger
        self.workload = workload
        self.views: tuple[View, ...] = (ledger.view,)
        self.nodes: Mapping[str, NodeView] = ledger.view.nodes
        self.effort = Effort(len(self.nodes), search_steps)
        self.wanted: set[Resource[Any]] = set()
        """What the fit would have read, had it been known."""
        self.doubts: dict[Notice, bool] = {}
        """Why the answer is not exact, each with whether it could only ever lower the room."""
        self.changes: dict[str, dict[str, int]] = {}
        """By node, what is idle beyond the view's figure."""
        self.expected: list[Pod] = []
        """Pods that have no node yet, each with the one that is kept for it."""
        self.frees_preemptible = False
        self._evicts_below: int | None = None
        self._taken: set[str] = set()
        self._identities: dict[tuple[str, int], list[Pod]] | None = None

    def fork(self) -> "Snapshot":
        """A copy to try something on, with no doubts yet."""
        fork = copy.copy(self)
        fork.doubts, fork.expected, fork._taken = {}, list(self.expected), set(self._taken)
        fork.changes = {node: dict(amounts) for node, amounts in self.changes.items()}
        fork._identities = None
        return fork

    def doubt(self, notice: Notice, *, only_lowers: bool = False) -> None:
        self.doubts[notice] = only_lowers and self.doubts.get(notice, True)

    def read(self, resource: Resource[S]) -> S | None:
        """None while the resource is unread, which is not the same as empty."""
        if resource in self.ledger.known:
            return self.ledger.stores[resource]
        self.wanted.add(resource)
        return None

    def knows(self, *resources: Resource[Any]) -> bool:
        unread = set(resources) - self.ledger.known
        self.wanted |= unread
        return not unread

    def sent(self, resource: Resource[Any]) -> dict[str, Any]:
        """The records of the documents that came with the workload."""
        found = {}
        for key, raw in self.workload.documents.get(resource, {}).items():
            _, record = resource.read(raw, self.ledger.reading)
            if isinstance(record, Unreadable):
                raise InputError(
                    f"{resource.kind} {key} cannot be read: {record.detail}", "manifest"
                )
            if record is not None:
                found[key] = record
        return found

    def find(self, resource: Resource[Any], key: str, *, has_status: bool = False) -> Any:
        """A record, or None if there is no such object. Raises `Unread`.

        A document that was sent wins, unless the cluster's own copy has a status that it lacks.
        """
        sent = (
            self.sent(resource).get(key)
            if key in self.workload.documents.get(resource, ())
            else None
        )
        if sent is not None and not has_status:
            return sent
        store = self.read(resource)
        if store is not None and key not in store.unreadable:
            return store.records.get(key, sent)
        if sent is None:
            raise Unread
        return sent

    def namespace_matches(self, namespace: str, selector: Sequence[Requirement]) -> bool:
        """Raises `Unread`."""
        labels = {NAME_LABEL: namespace}
        if any(requirement.key != NAME_LABEL for requirement in selector):
            labels = self.find(NAMESPACES, namespace) or labels
        return satisfies(labels, selector)

    @property
    def rows(self) -> list[Row]:
        return [view.rows[key] for view in self.views for key in sorted(view.rows)]

    def select(
        self, selector: Sequence[Requirement], terms: Sequence[NodeTerm] | None = None
    ) -> frozenset[str]:
        found = [view.index.names(view.index.matching(selector, terms)) for view in self.views]
        return found[0].union(*found[1:]) if len(found) > 1 else found[0]

    def add_nodes(self, view: View) -> None:
        self.views += (view,)
        self.nodes = ChainMap(*(view.nodes for view in self.views))

    def expect(self, pod: Pod) -> None:
        assert pod.node is not None
        self.expected.append(pod)
        self._change(pod.node, pod.requests, -1)

    def take(self, key: str, pod: Pod) -> None:
        if pod.node and not self.is_gone(key, pod):
            self._taken.add(key)
            self._change(pod.node, pod.requests, 1)

    def close(self, node: str) -> None:
        self._change(node, [("pods", 1 << 30)], -1)

    def free_preemptible(self) -> None:
        """Their devices are in each account's own figure, which also knows about shared ones."""
        self.frees_preemptible = True
        is_device = self.ledger.naming.resource
        for node, amounts in self.ledger.pods.preemptible.items():
            self._change(node, [pair for pair in amounts.items() if not is_device(pair[0])], 1)

    def evict_below(self, priority: int) -> None:
        for node, pods in self.ledger.pods.on_node.items():
            alike: dict[int, list[Requests]] = {}
            for key, pod in pods.items():
                if pod.priority < priority and not self.is_gone(key, pod):
                    alike.setdefault(id(pod.requests), []).append(pod.requests)
            for requests in alike.values():
                self._change(node, requests[0], len(requests))
        self._evicts_below = priority

    @property
    def evicts(self) -> bool:
        return self.frees_preemptible or self._evicts_below is not None

    def is_gone(self, key: str, pod: Pod) -> bool:
        return (
            key in self._taken
            or (self.frees_preemptible and pod.preemptible)
            or (self._evicts_below is not None and pod.priority < self._evicts_below)
        )

    def pods_by_identity(self) -> Collection[list[Pod]]:
        """The bound pods, in lists that have one namespace and one set of labels."""
        if self._identities is None:
            self._identities = {}
            has_gone = self.evicts or self._taken
            for pods in self.ledger.pods.on_node.values():
                for key, pod in pods.items():
                    if not (has_gone and self.is_gone(key, pod)):
                        self._identities.setdefault((pod.namespace, id(pod.labels)), []).append(pod)
        return self._identities.values()

    def coming(self) -> Iterator[Pod]:
        """Nominated pods, and one for each place that a hold has set aside."""
        yield from self.expected
        for reservations in self.ledger.reservations.values():
            yield from (reservation.pod for reservation in reservations.values())

    def _change(self, node: str, requests: Iterable[tuple[str, int]], times: int) -> None:
        amounts = self.changes.setdefault(node, {})
        for resource, amount in requests:
            amounts[resource] = amounts.get(resource, 0) + times * amount
