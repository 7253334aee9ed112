"""Every answer's shape. These definitions also make the OpenAPI document."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from gpu_inventory.core.records import Kind, Notice, Taint
from gpu_inventory.core.resources.pods import Owner, Waiting
from gpu_inventory.core.status import Failure, State


class Answer(Struct):
    revision: str
    complete: bool
    warnings: list[Notice]


class Row(Struct):
    """One model in one place. A count that is not known is null."""

    model: str
    kind: Kind
    resource: str
    capacity: int
    allocatable: int
    used: int | None
    preemptible: int | None
    free: int | None
    unavailable: int | None


class ContextRow(Row):
    nodes: int
    largest_free: int | None


class NodeRow(Row):
    product: str | None


class Total(Struct):
    """One model, summed over live contexts, each node once."""

    model: str
    kind: Kind
    capacity: int = 0
    allocatable: int = 0
    used: int = 0
    preemptible: int = 0
    free: int = 0
    unavailable: int = 0


class Pending(Struct):
    """Requests of pods without a node. `gated` is the part of `count` behind scheduling gates."""

    resource: str
    count: int
    gated: int


class ContextEntry(Struct):
    name: str
    state: State
    age_seconds: float | None
    error: Failure | None
    warnings: list[Notice]
    accelerators: list[ContextRow]
    pending: list[Pending] | None


class Inventory(Answer):
    contexts: list[ContextEntry]
    totals: list[Total]


class ContextState(Struct):
    name: str
    state: State


class Listing(Answer):
    contexts: list[ContextState]


class Page(Listing, kw_only=True, rename={"next": "continue"}):
    next: str | UnsetType = UNSET


class Address(Struct):
    type: str
    address: str


class Reason(Struct):
    """Why a node's idle devices are not free. A taint carries its key, value and effect."""

    reason: Literal["cordoned", "not_ready", "usage_unknown", "pool_incomplete", "taint"]
    key: str | UnsetType = UNSET
    value: str | UnsetType = UNSET
    effect: str | UnsetType = UNSET


class Amounts(Struct):
    capacity: int
    allocatable: int
    used: int | None


class NodeEntry(Struct):
    context: str
    name: str
    addresses: list[Address]
    schedulable: bool
    reasons: list[Reason]
    taints: tuple[Taint, ...]
    cpu_millis: Amounts
    memory_bytes: Amounts
    accelerators: list[NodeRow]


class Nodes(Page):
    nodes: list[NodeEntry]


class Held(Struct):
    model: str | None
    resource: str
    count: int


class PodEntry(Struct):
    context: str
    namespace: str
    name: str
    node: str | None
    phase: str
    priority: int
    owner: Owner | None
    labels: dict[str, str]
    created: str | None
    started: str | None
    terminating: bool
    waiting: Waiting | None
    accelerators: list[Held]


class Pods(Page):
    pods: list[PodEntry]


class NamespaceEntry(Struct):
    context: str
    namespace: str
    model: str
    kind: Kind
    used: int
    label_value: str | UnsetType | None = UNSET


class Namespaces(Listing):
    namespaces: list[NamespaceEntry]


class Expression(Struct):
    key: str
    operator: str
    values: tuple[str, ...] | UnsetType = UNSET


class SelectorTerm(Struct, rename="camel"):
    """An entry of a pod's required node affinity."""

    match_expressions: list[Expression] | UnsetType = UNSET
    match_fields: list[Expression] | UnsetType = UNSET


class Placed(Struct):
    node: str
    replicas: int


class Rejected(Struct, kw_only=True):
    reason: str
    resource: str | UnsetType = UNSET
    nodes: int


class ContextFit(Struct):
    """`fits` and `max_replicas` are null unless the context is live."""

    name: str
    state: State
    fits: bool | None
    exact: bool
    warnings: list[Notice]
    model: str | None
    resource: str | None
    max_replicas: int | None
    pending: int | None
    node_selector_terms: list[SelectorTerm]
    placement: list[Placed]
    rejected: list[Rejected]


class FitAnswer(Answer):
    """`fits` is null when nothing fits but a selected context is not live."""

    fits: bool | None
    exact: bool
    replicas: int
    contexts: list[ContextFit]


class Problem(Struct):
    """RFC 9457. `path` names the field or parameter at fault."""

    type: str
    title: str
    status: int
    detail: str
    path: str | UnsetType = UNSET
