"""The fields that the reducer reads. The msgspec decoder builds these and skips the rest.

A field that the reducer gains must be added here; a test compares the two decoders' records.
"""

from typing import Any, Generic, TypedDict, TypeVar

from gpu_inventory.core.records import ApiResource

T = TypeVar("T")


class _Owner(TypedDict, total=False):
    kind: Any
    name: Any
    controller: Any


_Annotations = TypedDict("_Annotations", {"hami.io/node-nvidia-register": Any}, total=False)


class _Metadata(TypedDict, total=False):
    name: Any
    namespace: Any
    uid: Any
    resourceVersion: Any
    labels: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    ownerReferences: list[_Owner] | None


class _NodeMetadata(_Metadata, total=False):
    annotations: _Annotations | None


class _Condition(TypedDict, total=False):
    type: Any
    status: Any
    reason: Any
    message: Any


class _Resources(TypedDict, total=False):
    requests: Any


class _Container(TypedDict, total=False):
    name: Any
    resources: _Resources | None
    restartPolicy: Any
    allocatedResources: Any


class _Affinity(TypedDict, total=False):
    podAntiAffinity: Any


class _PodSpec(TypedDict, total=False):
    nodeName: Any
    priority: Any
    containers: list[_Container]
    initContainers: list[_Container] | None
    resources: _Resources | None
    overhead: Any
    affinity: _Affinity | None
    schedulingGates: Any
    resourceClaims: Any


class _PodStatus(TypedDict, total=False):
    phase: Any
    startTime: Any
    nominatedNodeName: Any
    resize: Any
    conditions: list[_Condition] | None
    containerStatuses: list[_Container] | None
    initContainerStatuses: list[_Container] | None
    resourceClaimStatuses: Any
    extendedResourceClaimStatus: Any


class _Pod(TypedDict, total=False):
    metadata: _Metadata
    spec: _PodSpec
    status: _PodStatus


class _NodeStatus(TypedDict, total=False):
    capacity: Any
    allocatable: Any
    addresses: Any
    conditions: list[_Condition] | None


class _Node(TypedDict, total=False):
    metadata: _NodeMetadata
    spec: Any
    status: _NodeStatus


class _DraObject(TypedDict, total=False):
    metadata: _Metadata
    spec: Any
    status: dict[str, Any]


class Page(TypedDict, Generic[T]):
    metadata: Any
    items: list[T]


class Event(TypedDict, Generic[T]):
    type: Any
    object: T


SHAPES: dict[ApiResource, Any] = {
    "nodes": _Node,
    "pods": _Pod,
    "resourceslices": _DraObject,
    "resourceclaims": _DraObject,
}
