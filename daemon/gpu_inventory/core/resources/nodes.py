"""Nodes."""

from gpu_inventory.core.naming import HAMI_ANNOTATION
from gpu_inventory.core.records import Frozen, Model, Notice, Pairs, Raw, Taint
from gpu_inventory.core.resources import values
from gpu_inventory.core.resources.spec import (
    CONDITIONS,
    METADATA,
    Reading,
    Resource,
    Store,
    whole,
)
from gpu_inventory.core.selectors import HARD_EFFECTS, tolerated

_EKS_COMPUTE_TYPE = "eks.amazonaws.com/compute-type"


class Node(Frozen, frozen=True, kw_only=True):
    name: str
    uid: str
    labels: dict[str, str]
    naming_labels: Pairs
    cordoned: bool
    ready: bool
    taints: tuple[Taint, ...]
    blocking_taints: tuple[Taint, ...]
    addresses: Pairs
    provider_id: str
    runs_system_pods: bool
    """A real kubelet has at least a network or proxy pod, except under EKS Auto Mode."""
    capacity: dict[str, int]
    allocatable: dict[str, int]
    models: tuple[Model, ...]
    notices: tuple[Notice, ...]


class NodeStore(Store[Node]):
    def __init__(self) -> None:
        super().__init__()
        self.running_system_pods = 0

    def _index(self, key: str, record: Node, sign: int) -> None:
        if record.runs_system_pods:
            self.running_system_pods += sign


def _reduce(raw: Raw, reading: Reading) -> Node | None:
    metadata, spec, status = raw["metadata"], values.part(raw, "spec"), values.part(raw, "status")
    naming = reading.naming
    labels = values.labels(metadata.get("labels"))
    if any(labels.get(key) != value for key, value in reading.rules.node_selector.items()):
        return None
    capacity = values.amounts(status.get("capacity"))
    # The API server defaults a missing `allocatable` in the same way.
    allocatable = values.amounts(status.get("allocatable")) or capacity
    taints = values.taints(spec.get("taints"))
    resources = tuple(sorted(filter(naming.resource, capacity.keys() | allocatable)))
    naming_labels = values.shared(naming.naming_labels(labels))
    models, notices = naming.node_models(
        naming_labels,
        resources,
        frozenset(r for r in resources if capacity.get(r) or allocatable.get(r)),
        bool(values.part(metadata, "annotations").get(HAMI_ANNOTATION)),
    )
    has_kubelet = bool(values.part(status, "nodeInfo").get("kubeletVersion"))
    return Node(
        name=values.name(metadata["name"]),
        uid=values.text(metadata.get("uid") or ""),
        labels=labels,
        naming_labels=naming_labels,
        cordoned=bool(spec.get("unschedulable")),
        ready=values.is_true(status, "Ready"),
        taints=values.shared(taints),
        blocking_taints=values.shared(tuple(t for t in taints if _blocks(t, reading))),
        addresses=tuple(
            (values.name(entry["type"]), values.text(entry["address"]))
            for entry in status.get("addresses") or ()
        ),
        provider_id=values.text(spec.get("providerID") or ""),
        runs_system_pods=has_kubelet and labels.get(_EKS_COMPUTE_TYPE) != "auto",
        capacity=capacity,
        allocatable=allocatable,
        models=models,
        notices=notices,
    )


def _blocks(taint: Taint, reading: Reading) -> bool:
    if taint.effect == "NoSchedule" and reading.naming.resource(taint.key):
        return False
    return taint.effect in HARD_EFFECTS and not tolerated(taint, reading.rules.tolerations)


NODES = Resource(
    plural="nodes",
    kind="Node",
    need="required",
    fields={
        "metadata": {**METADATA, **whole("labels", "annotations")},
        "spec": whole("unschedulable", "taints", "providerID"),
        "status": {
            **whole("capacity", "allocatable", "addresses"),
            **CONDITIONS,
            "nodeInfo": whole("kubeletVersion"),
        },
    },
    reduce=_reduce,
    store=NodeStore,
    touches=lambda key, record, stores: (key,),
)
