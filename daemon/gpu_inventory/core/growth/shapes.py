"""A pool of nodes that may grow, and the node that it would add."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias

from msgspec import Struct, to_builtins

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.records import Requirement, Taint
from gpu_inventory.core.basics.selectors import HOSTNAME
from gpu_inventory.core.resources.nodes import NODES, Node

Source: TypeAlias = Literal["config", "karpenter", "cluster-autoscaler"]

UNKNOWN_AMOUNTS = {"cpu": 10**9, "memory": 2**60, "ephemeral-storage": 2**60, "pods": 110}
"""Where nobody says what a machine has, only its accelerators limit it."""

_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/",
)


class Shape(Struct, frozen=True, kw_only=True):
    labels: Mapping[str, str]
    allocatable: Mapping[str, int]
    taints: tuple[Taint, ...]
    member: str | None = None
    """A present node of the pool, whose DaemonSets a new one will have too."""


class Pool(Struct, frozen=True, kw_only=True):
    """A pool with several kinds of machine is given once for each."""

    source: Source
    name: str | None
    shape: Shape | None
    """None where it is not known."""
    may_add: int | None = None
    """How many nodes it may add. None is no known limit."""
    hindrance: str = ""
    """Why it will not grow now or, without a shape, why that is not known."""
    members: frozenset[str] = frozenset()
    open_labels: tuple[Requirement, ...] = ()
    """Labels whose value the autoscaler picks to suit the pod, within these bounds."""


def best_member(ledger: Ledger, names: Iterable[str]) -> Node | None:
    """The node to copy for a new one: Ready if any is, and with the most devices."""
    nodes = filter(None, map(ledger.stores[NODES].get, sorted(names)))
    return max(
        nodes,
        key=lambda n: (n.ready, sum(n.capacity.get(m.resource, 0) for m in n.models)),
        default=None,
    )


def shape_of(member: Node) -> Shape:
    healthy = {model.resource: member.capacity.get(model.resource, 0) for model in member.models}
    return Shape(
        labels=member.labels,
        allocatable=member.allocatable | healthy,
        taints=tuple(t for t in member.taints if not t.key.startswith(_PASSING_TAINTS)),
        member=member.name,
    )


def new_node(ledger: Ledger, shape: Shape, name: str) -> Node | None:
    """The record of a node of that shape. None if the context's settings would not count it."""
    amounts = {k: f"{n}m" if k == "cpu" else n for k, n in shape.allocatable.items()}
    raw = {
        "metadata": {"name": name, "labels": {**shape.labels, HOSTNAME: name}},
        "spec": {"taints": to_builtins(shape.taints)},
        "status": {"capacity": amounts, "conditions": [{"type": "Ready", "status": "True"}]},
    }
    node = NODES.read(raw, ledger.reading)[1]
    return node if isinstance(node, Node) else None
