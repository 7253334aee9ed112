"""The node groups in Cluster Autoscaler's status. Their shape is taken from a present member."""

import re
from collections.abc import Iterator

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.growth.shapes import Pool, best_member, shape_of
from gpu_inventory.core.resources.autoscaler_status import AUTOSCALER_STATUS
from gpu_inventory.core.resources.nodes import NODES, Node

OLDEST_STATUS_SECONDS = 180

# How each cloud names a node's group. These are conventions, and nothing promises them.
_GKE_GROUP = re.compile(r".*/zones/([^/]+)/instanceGroups/(.+)-grp")
_GKE_NODE = re.compile(r"gce://[^/]+/([^/]+)/(.+)-[^-]+")
_AKS_NODE = re.compile(r".*/virtualMachineScaleSets/([^/]+)/.*", re.IGNORECASE)
_EKS_GROUP = re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_status_old(ledger: Ledger, now: float) -> bool:
    """Whether the autoscaler has stopped reporting. `now` is in seconds since 1970."""
    statuses = ledger.counted(AUTOSCALER_STATUS).readable().values()
    return any(now - (status.updated_at or 0) > OLDEST_STATUS_SECONDS for status in statuses)


def autoscaler_pools(ledger: Ledger, *, is_old: bool) -> Iterator[Pool]:
    store = ledger.counted(AUTOSCALER_STATUS)
    if not store.records:
        return
    status = next(iter(store.readable().values()), None)
    if status is None or status.groups is None or is_old:
        why = (
            "its status is old"
            if status and status.groups is not None
            else "its status cannot be read"
        )
        yield Pool(source="cluster-autoscaler", name=None, shape=None, hindrance=why)
        return
    by_group: dict[str, set[str]] = {}
    for node in ledger.stores[NODES].readable().values():
        for key in _group_keys(node):
            by_group.setdefault(key, set()).add(node.name)
    for group in status.groups:
        members = frozenset(by_group.get(_key_of(group.name), ()))
        member, name = best_member(ledger, members), group.name.rpartition("/instanceGroups/")[2]
        if member or (group.may_add and not group.hindrance):
            yield Pool(
                source="cluster-autoscaler",
                name=name,
                shape=shape_of(member) if member else None,
                may_add=group.may_add,
                coming=max(0, group.target - len(members)),
                hindrance=group.hindrance
                if member
                else "it has no node to tell its shape; add it to node_pools",
                members=members,
            )


def _key_of(group: str) -> str:
    if match := _GKE_GROUP.fullmatch(group):
        return f"{match[1]}/{match[2]}"
    match = _EKS_GROUP.fullmatch(group)
    return f"eks/{match[1]}" if match else group.lower()


def _group_keys(node: Node) -> Iterator[str]:
    labels = node.labels
    if match := _GKE_NODE.fullmatch(node.provider_id):
        yield f"{match[1]}/{match[2]}"
    if match := _AKS_NODE.fullmatch(node.provider_id):
        yield match[1].lower()
    if pool := labels.get("kubernetes.azure.com/agentpool"):
        yield f"{pool}/{labels.get('node.kubernetes.io/instance-type')}".lower()
    if group := labels.get("eks.amazonaws.com/nodegroup"):
        yield f"eks/{group}"
