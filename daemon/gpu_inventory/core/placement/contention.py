"""What can be said, by arithmetic alone, about pod sets that compete for the same nodes."""

from collections.abc import Sequence

from gpu_inventory.core.basics.quantity import ceil_div
from gpu_inventory.core.basics.records import RowKey
from gpu_inventory.core.placement.bounds import split
from gpu_inventory.core.placement.partial import Feasible, devices_taken, room_beside
from gpu_inventory.core.placement.rules import Apart
from gpu_inventory.core.placement.scan import NodeGroup
from gpu_inventory.core.workload.attempt import Attempt


def is_safe(attempt: Attempt, feasibles: Sequence[Feasible], own: int, least: int) -> bool:
    """Whether a set still has room wherever the pods of the others land. It has `least` alone."""
    victim = feasibles[own]
    margin = least - victim.pod_set.replicas
    rivals = {
        index: rival
        for index, rival in enumerate(feasibles)
        if index != own and rival.pod_set.replicas and rival.groups
    }
    if margin < 0 or not rivals or not victim.pod_set.replicas:
        return margin >= 0
    attempt.budget.spend(len(rivals) * (1 + len(victim.groups) // 4))
    shut_out = {index: _shut_out(attempt, victim, own, index) for index in rivals}
    # Spread and affinity can turn the loss of one place into the loss of many.
    if not all(isinstance(rule, Apart) for rule in victim.rules):
        margin = 0
    rough = {i: min(victim.top_room, _displaces(victim, rival)) for i, rival in rivals.items()}
    if sum(max(shut_out[i], rough[i]) * r.pod_set.replicas for i, r in rivals.items()) <= margin:
        return True

    attempt.budget.spend(3 * len(rivals) * len(victim.groups))
    per_pod, by_nodes = dict.fromkeys(rivals, 0), 0
    for group in victim.groups:
        near = {i: r for i, r in rivals.items() if not r.by_node.keys().isdisjoint(group.names)}
        loss = group.room - _worst_room(victim, group, list(near.values()))
        by_nodes += loss * len(group.names)
        for index, rival in near.items() if loss else ():
            per_pod[index] = max(per_pod[index], min(loss, _displaces(victim, rival, group, near)))
    by_pods = sum(max(shut_out[i], per_pod[i]) * r.pod_set.replicas for i, r in rivals.items())
    by_nodes += sum(shut_out[i] * rival.pod_set.replicas for i, rival in rivals.items())
    return min(by_pods, by_nodes) <= margin


def _shut_out(attempt: Attempt, victim: Feasible, own: int, rival: int) -> int:
    """The most places that one pod of a rival closes by anti-affinity or a host port."""
    closed = 0
    for rule in victim.rules:
        if isinstance(rule, Apart) and rival in rule.fed_by:
            if own in rule.fed_by:
                closed += 1
                continue
            attempt.budget.spend(len(victim.by_node))
            rooms = {name: group.room for name, group in victim.by_node.items()}
            parts = split(rooms, [rule], attempt.scenario.nodes).items()
            closed += max((sum(part.values()) for key, part in parts if key != (None,)), default=0)
    return closed


def _most_on_a_node(rival: Feasible, idle: dict[str, int]) -> int:
    most = min(rival.pod_set.replicas, rival.top_room)
    for resource, amount in rival.groups[0].others:
        most = min(most, max(0, idle.get(resource, 0)) // amount)
    return most


def _worst_load(group: NodeGroup, rivals: Sequence[Feasible]) -> tuple[dict[str, int], int]:
    taken: dict[str, int] = {}
    devices = 0
    for rival in rivals:
        pods = _most_on_a_node(rival, group.idle)
        for resource, amount in rival.pod_set.requests:
            taken[resource] = taken.get(resource, 0) + amount * pods
        if theirs := rival.devices_by_row.get(group.devices.row):
            devices += devices_taken(rival.pod_set, theirs, pods)
    return taken, devices


def _worst_room(victim: Feasible, group: NodeGroup, rivals: Sequence[Feasible]) -> int:
    return room_beside(victim.pod_set, group, *_worst_load(group, rivals))


def _displaces(
    victim: Feasible,
    rival: Feasible,
    group: NodeGroup | None = None,
    near: dict[int, Feasible] | None = None,
) -> int:
    """The most places that one pod of a rival takes. On a given group, only what can run short."""
    theirs, most = dict(rival.pod_set.requests), 0
    worst = _worst_load(group, list(near.values()))[0] if group and near else {}
    for resource, amount in (group or victim.groups[0]).others:
        if (
            group is None
            or (group.idle.get(resource, 0) - worst.get(resource, 0)) // amount < group.room
        ):
            most = max(most, ceil_div(theirs.get(resource, 0), amount))
    for row, own in victim.devices_by_row.items():
        if row and row in rival.devices_by_row:
            taken = devices_taken(rival.pod_set, rival.devices_by_row[row], 1) * own.per_device
            is_shared = victim.pod_set.device is not None and victim.pod_set.device.is_shared
            most = max(most, victim.top_room if is_shared else ceil_div(taken, own.each))
    return most


def is_oversubscribed(attempt: Attempt, feasibles: Sequence[Feasible]) -> bool:
    """True only if no placement can exist, by what the sets need of one resource together."""
    active = [feasible for feasible in feasibles if feasible.pod_set.replicas]
    attempt.budget.spend(sum(len(feasible.by_node) for feasible in active))
    needs: dict[str | RowKey, list[tuple[int, Feasible]]] = {}
    for feasible in active:
        for resource, amount in feasible.groups[0].others if feasible.groups else ():
            needs.setdefault(resource, []).append((amount, feasible))
        device, rows = feasible.pod_set.device, list(feasible.devices_by_row.items())
        if (
            device
            and len(rows) == 1
            and not (device.is_shared or device.takes_all or device.fraction)
        ):
            row, devices = rows[0]
            if row and devices.per_device == 1:
                needs.setdefault(row, []).append((devices.each, feasible))
    devices_first = sorted(needs.items(), key=lambda item: isinstance(item[0], str))
    return any(len(asks) > 1 and _exceeds(attempt, what, asks) for what, asks in devices_first)


def _exceeds(attempt: Attempt, what: str | RowKey, asks: list[tuple[int, Feasible]]) -> bool:
    idle: dict[str, int] = {}
    sizes: list[tuple[int, int]] = []
    for size, feasible in sorted(asks, key=lambda ask: -ask[0]):
        for group in feasible.groups:
            amount = group.idle.get(what, 0) if isinstance(what, str) else group.devices.spare
            idle.update(dict.fromkeys(group.names, amount))
        attempt.budget.spend(len(idle) // 4 + len(feasible.groups))
        sizes.append((size, feasible.pod_set.replicas))
        # This set and the larger ones need that much in all, and that many pieces of this size.
        if sum(each * pods for each, pods in sizes) > sum(idle.values()):
            return True
        if sum(each // size * pods for each, pods in sizes) > sum(n // size for n in idle.values()):
            return True
    return False
