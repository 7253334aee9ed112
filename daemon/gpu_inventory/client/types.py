"""The shapes of the daemon's answers. A newer daemon may add keys, and enum values."""

from typing import Any, TypedDict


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


class Row(Total):
    resource: str


class ContextRow(Row):
    nodes: int
    largest_free: int | None


class NodeRow(Row):
    product: str | None


class Pending(TypedDict):
    resource: str
    count: int
    gated: int


class ContextState(TypedDict):
    name: str
    state: str


class ContextEntry(ContextState):
    age_seconds: float | None
    error: Notice | None
    warnings: list[Notice]
    accelerators: list[ContextRow]
    pending: list[Pending] | None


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


class Placed(TypedDict):
    node: str
    replicas: int


class _RejectedExtras(TypedDict, total=False):
    resource: str


class Rejected(_RejectedExtras):
    reason: str
    nodes: int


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


class FitAnswer(Answer):
    fits: bool | None
    exact: bool
    replicas: int
    contexts: list[ContextFit]
