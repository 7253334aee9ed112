"""The question that a fit answers, and its answer for one context."""

from msgspec import Struct

from gpu_inventory.core.records import Notice, Pairs, Requests, Requirement
from gpu_inventory.core.selectors import NodeTerm, NodeTerms, Toleration


class Job(Struct, frozen=True, kw_only=True):
    requests: Requests
    """Of one replica. Includes its accelerators only when it comes from a manifest."""
    count: int | None = None
    """Accelerators for one replica, through whichever resource offers them. None: a manifest."""
    replicas: int = 1
    models: tuple[str, ...] = ()
    resource: str | None = None
    selector: tuple[Requirement, ...] = ()
    terms: NodeTerms | None = None
    node_name: str | None = None
    tolerations: tuple[Toleration, ...] = ()
    same: str | None = None
    preempt: bool = False
    priority: int | None = 0
    """None when only a priority class is known."""
    namespace: str | None = None
    labels: Pairs = ()
    live_pod: tuple[str, str] | None = None
    """The key and UID of an existing pod, which must not stand in its own way."""
    has_claims: bool = False
    unevaluated: tuple[Notice, ...] = ()


class Fit(Struct, frozen=True):
    model: str | None
    resource: str | None
    max_replicas: int
    pending: int
    terms: list[NodeTerm]
    placement: list[tuple[str, int]]
    rejected: dict[tuple[str, str | None], int]
    """Nodes by reason and, for `insufficient`, resource."""
    doubts: list[Notice]
    """Why the answer is not exact."""
