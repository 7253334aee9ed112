"""Keeps a new hold's pods away from the room of other holds.

Affinity cannot say how many pods go to a node, and the scheduler sees held room as free. So a node
is safe for a pod set only if no more of its pods could land there than it has been given room for.
"""

from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.placement.scan import NodeGroup
from gpu_inventory.core.placement.search import SearchResult, search
from gpu_inventory.core.workload.attempt import Snapshot
from gpu_inventory.core.workload.pod_sets import PodSet

_MAY_TRESPASS = Notice(
    Reason.HELD_ROOM,
    "the scheduler may put its pods into room that is held for another job, "
    "until that one is bound",
)


def clear_of_other_holds(snapshot: Snapshot, choice: SearchResult, main: int) -> SearchResult:
    pod_sets, reserved = [each.pod_set for each in choice.sets], snapshot.ledger.reservations
    if not any(
        name in reserved and _could_trespass(snapshot, pod_set, name, group)
        for pod_set, placement in zip(pod_sets, choice.placement.by_set, strict=True)
        for name, (_, group) in placement.items()
    ):
        return choice
    fork = snapshot.fork()
    for each in choice.sets:
        groups = (group for option in each.by_model.values() for group in option.scan.groups)
        for group in (group for group in groups if group.room < each.pod_set.replicas):
            for name in reserved.keys() & group.names:
                if _could_trespass(snapshot, each.pod_set, name, group):
                    fork.close(name)
    safe = search(fork, pod_sets, main)
    if safe.placement.fits:
        return safe
    choice.doubts.append(_MAY_TRESPASS)
    return choice


def _could_trespass(snapshot: Snapshot, pod_set: PodSet, name: str, group: NodeGroup) -> bool:
    if group.room >= pod_set.replicas:
        return False
    view, devices, pods = snapshot.nodes[name], group.devices, group.room + 1
    held = sum(account.held for account in view.accounts if account.key == devices.row)
    return devices.spare + held * devices.per_device >= pods * devices.each and all(
        view.node.allocatable.get(resource, 0) - view.used.get(resource, 0) >= pods * amount
        for resource, amount in group.others
    )
