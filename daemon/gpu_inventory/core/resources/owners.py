"""The workloads that a pod belongs to, as far as its owner and its labels show them."""

from gpu_inventory.core.basics.records import Frozen, Raw
from gpu_inventory.core.resources import values

_NAME_LABELS = {
    "jobset.sigs.k8s.io/jobset-name": "JobSet",
    "leaderworkerset.sigs.k8s.io/name": "LeaderWorkerSet",
}


class Owner(Frozen, frozen=True):
    kind: str
    name: str


def owner_of(metadata: Raw) -> Owner | None:
    """An object's controller, or else its first owner."""
    owner = None
    for reference in metadata.get("ownerReferences") or ():
        if owner is None or reference.get("controller"):
            owner = Owner(values.name(reference["kind"]), values.name(reference["name"]))
    return owner


def top_owner(owner: Owner | None, labels: Raw) -> Owner | None:
    """The object that the user made: a Deployment, and not its ReplicaSet."""
    for label, kind in _NAME_LABELS.items():
        if label in labels:
            return Owner(kind, values.label(labels[label]))
    if owner and owner.kind == "ReplicaSet":
        name, _, ending = owner.name.rpartition("-")
        if ending == labels.get("pod-template-hash"):
            return Owner("Deployment", values.name(name))
    return owner
