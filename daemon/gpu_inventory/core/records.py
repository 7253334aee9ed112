"""The small immutable records that stand in for cluster objects."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from msgspec import Struct

Raw: TypeAlias = Mapping[str, Any]
EMPTY: Raw = MappingProxyType({})

Kind: TypeAlias = Literal["whole", "slice", "shared"]
ApiResource: TypeAlias = Literal["nodes", "pods", "resourceslices", "resourceclaims"]
Pairs: TypeAlias = tuple[tuple[str, str], ...]
Requests: TypeAlias = tuple[tuple[str, int], ...]
"""Resource names with amounts in the scheduler's units, the pod's own slot included."""
PoolId: TypeAlias = tuple[str, str]
"""A DRA driver and one of its pools."""


class Frozen(Struct, frozen=True, gc=False):
    """Records never form cycles, so the garbage collector need not visit them."""


class Notice(Frozen, frozen=True):
    """Something that a person should know about an answer."""

    reason: str
    detail: str


class Taint(Frozen, frozen=True):
    key: str
    value: str
    effect: str


class Requirement(Frozen, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Model(Frozen, frozen=True):
    """What one resource of one node turned out to be."""

    name: str
    kind: Kind
    resource: str
    card: str
    """The name of the physical card, without any slice or share suffix."""
    vendor: str | None
    is_gpu: bool
    product: str | None
    label: str | None
    """The node label that named it, or that would have. None for DRA devices."""


class Node(Frozen, frozen=True):
    name: str
    uid: str
    labels: dict[str, str]
    naming_labels: Pairs
    cordoned: bool
    ready: bool
    taints: tuple[Taint, ...]
    blocking_taints: tuple[Taint, ...]
    addresses: Pairs
    capacity: dict[str, int]
    allocatable: dict[str, int]
    models: tuple[Model, ...]
    notices: tuple[Notice, ...]


class Waiting(Frozen, frozen=True):
    """Why a pod has no node yet."""

    reason: str | None
    message: str | None
    gates: tuple[str, ...]


class PodDetail(Frozen, frozen=True):
    """Kept only for pods that hold or wait for accelerators."""

    namespace: str
    name: str
    uid: str
    phase: str
    owner: tuple[str, str] | None
    labels: Pairs
    created: str | None
    started: str | None
    terminating: bool
    waiting: Waiting | None
    accelerators: Requests
    claims: tuple[str, ...]


class AntiAffinity(Frozen, frozen=True):
    """Pods that a bound pod keeps away. `namespaces` is None when it may be any."""

    namespaces: tuple[str, ...] | None
    selector: tuple[Requirement, ...]


class Pod(Frozen, frozen=True):
    node: str | None
    requests: Requests
    priority: int
    preemptible: bool
    nominated_node: str | None
    repels: tuple[AntiAffinity, ...]
    detail: PodDetail | None


class Device(Frozen, frozen=True):
    name: str
    node: str | None
    model: Model | None
    """None for a device that only repeats a card."""
    counter_sets: tuple[str, ...]
    tainted: bool


class Slice(Frozen, frozen=True):
    pool: PoolId
    generation: int
    slice_count: int
    devices: tuple[Device, ...]


class Claim(Frozen, frozen=True):
    namespace: str
    devices: tuple[tuple[PoolId, str], ...]
    pods: tuple[str, ...]
    wanted: Requests
    """Devices by driver, for a pod that waits with this claim."""


class Unreadable(Frozen, frozen=True):
    """An object that could not be understood. For a bound pod, `node` has unknown usage."""

    detail: str
    node: str | None = None


Record: TypeAlias = Node | Pod | Slice | Claim | Unreadable
