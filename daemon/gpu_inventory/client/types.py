"""The shapes of the daemon's answers. A newer daemon may add keys, and enum values."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypedDict

from gpu_inventory.client._http import InventoryError


class Notice(TypedDict):
    reason: str
    detail: str


class Answer(TypedDict):
    revision: str
    complete: bool
    warnings: list[Notice]


class Total(TypedDict):
    model: str
    kind: str
    capacity: int
    allocatable: int
    used: int | None
    preemptible: int | None
    free: int | None
    unavailable: int | None
    stranded: int | None
    held: int | None
    memory_gb: float | None


class Row(Total):
    resource: str


class ContextRow(Row):
    nodes: int
    largest_free: int | None


class NodeRow(Row):
    product: str | None
    unavailable_reason: str | None


class Pending(TypedDict):
    resource: str
    count: int
    gated: int


class Headroom(TypedDict):
    model: str
    kind: str
    resource: str
    count: int | None


class Missing(TypedDict):
    model: str
    nodes: int


class _ContextExtras(TypedDict, total=False):
    display_name: str


class ContextState(_ContextExtras):
    name: str
    state: str


class ContextEntry(ContextState):
    age_seconds: float | None
    error: Notice | None
    warnings: list[Notice]
    accelerators: list[ContextRow]
    pending: list[Pending] | None
    headroom: list[Headroom]
    missing: list[Missing]
    pod_labels: list[str]


class Inventory(Answer):
    contexts: list[ContextEntry]
    totals: list[Total]


class Amounts(TypedDict):
    capacity: int
    allocatable: int
    used: int | None


class NodeEntry(TypedDict):
    context: str
    name: str
    addresses: list[dict[str, str]]
    schedulable: bool
    reasons: list[dict[str, str]]
    taints: list[dict[str, str]]
    cpu_millis: Amounts
    memory_bytes: Amounts
    accelerators: list[NodeRow]
    missing: str | None


class Held(TypedDict):
    model: str | None
    resource: str
    count: int


class Waiting(TypedDict):
    reason: str | None
    message: str | None
    gates: list[str]


class PodEntry(TypedDict):
    context: str
    namespace: str
    name: str
    node: str | None
    phase: str
    priority: int
    owner: dict[str, str] | None
    labels: dict[str, str]
    created: str | None
    started: str | None
    terminating: bool
    waiting: Waiting | None
    accelerators: list[Held]


class _NamespaceExtras(TypedDict, total=False):
    label_value: str | None


class NamespaceEntry(_NamespaceExtras):
    context: str
    namespace: str
    model: str
    kind: str
    used: int


class Listing(Answer):
    contexts: list[ContextState]


class Nodes(Listing):
    nodes: list[NodeEntry]


class Pods(Listing):
    pods: list[PodEntry]


class Namespaces(Listing):
    namespaces: list[NamespaceEntry]


class UsageEntry(TypedDict):
    key: str | None
    model: str
    kind: str
    used: int
    pods: int
    oldest_started: str | None


class Usage(Listing):
    usage: list[UsageEntry]


class QueueEntry(TypedDict):
    context: str
    kind: str
    namespace: str | None
    name: str
    resource: str
    flavor: str | None
    limit: int
    used: int | None
    available: int | None
    waiting: int | None


class Queues(Listing):
    queues: list[QueueEntry]


class Placed(TypedDict):
    node: str
    replicas: int


class _RejectedExtras(TypedDict, total=False):
    resource: str


class Rejected(_RejectedExtras):
    reason: str
    nodes: int


class PodSet(TypedDict):
    name: str
    replicas: int
    accelerators: dict[str, int]


class PlacedSet(TypedDict):
    name: str
    model: str | None
    resource: str | None
    placement: list[Placed]


class Lack(TypedDict):
    pod_set: str | None
    detail: str
    brief: str


class InTheWay(TypedDict):
    namespace: str
    name: str
    node: str
    count: int


class Limit(TypedDict):
    kind: str
    name: str
    resource: str | None
    requested: float | None
    available: float | None


class Admission(TypedDict):
    admitted: bool | None
    max_replicas: int | None
    queue: str | None
    flavor: str | None
    waiting: int | None
    unchecked: list[str]
    limits: list[Limit]


class Growth(TypedDict):
    possible: bool | None
    source: str
    pool: str | None
    model: str | None
    nodes: int | None
    detail: str


class Label(TypedDict):
    key: str
    value: str


class Hold(TypedDict):
    id: str
    context: str
    expires: str
    label: Label
    created: str
    model: str | None
    replicas: int
    bound: int
    devices: int
    nodes: list[str]


class Holds(Answer):
    holds: list[Hold]


class ContextFit(ContextState):
    fits: bool | None
    exact: bool
    warnings: list[Notice]
    model: str | None
    resource: str | None
    max_replicas: int | None
    pending: int | None
    node_selector_terms: list[dict[str, Any]]
    placement: list[Placed]
    rejected: list[Rejected]
    competing: int | None
    pod_sets: list[PlacedSet]
    lacks: list[Lack]
    in_the_way: list[InTheWay]
    admission: Admission | None
    growth: Growth | None


class _FitExtras(TypedDict, total=False):
    manifest: dict[str, Any] | None
    hold: Hold | None


class FitAnswer(Answer, _FitExtras):
    fits: bool | None
    exact: bool
    replicas: int
    pod_sets: list[PodSet]
    contexts: list[ContextFit]


class HoldAnswer(dict[str, Any]):
    """Has the keys of a `FitAnswer`. As a context manager, it ends its hold on an exception."""

    def __init__(self, body: FitAnswer, release: Callable[[str], None]) -> None:
        super().__init__(body)
        self._release = release

    def __enter__(self) -> "HoldAnswer":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type and self["hold"]:
            with suppress(InventoryError):  # It then ends at its time.
                self._release(self["hold"]["id"])
