"""What can be said, by arithmetic alone, about pod sets that compete for the same nodes."""

from collections.abc import Sequence

from gpu_inventory.core.fit.arrangement import Candidate, devices_taken, room_beside
from gpu_inventory.core.fit.bounds import split
from gpu_inventory.core.fit.rules import Apart
from gpu_inventory.core.fit.scan import Taker
from gpu_inventory.core.fit.snapshot import Snapshot
from gpu_inventory.core.quantity import ceil_div
from gpu_inventory.core.records import RowKey


def is_safe(snapshot: Snapshot, candidates: Sequence[Candidate], own: int, least: int) -> bool:
    """Whether a set still has room wherever the pods of the others land. It has `least` alone."""
    victim = candidates[own]
    margin = least - victim.pod_set.replicas
    rivals = {
        index: rival
        for index, rival in enumerate(candidates)
        if index != own and rival.pod_set.replicas and rival.takers
    }
    if margin < 0 or not rivals or not victim.pod_set.replicas:
        return margin >= 0
    snapshot.effort.spend(len(rivals) * (1 + len(victim.takers) // 4))
    shut_out = {index: _shut_out(snapshot, victim, own, index) for index in rivals}
    # Spread and affinity can turn the loss of one place into the loss of many.
    if not all(isinstance(rule, Apart) for rule in victim.rules):
        margin = 0
    rough = {i: min(victim.top_room, _displaces(victim, rival)) for i, rival in rivals.items()}
    if sum(max(shut_out[i], rough[i]) * r.pod_set.replicas for i, r in rivals.items()) <= margin:
        return True

    snapshot.effort.spend(3 * len(rivals) * len(victim.takers))
    per_pod, by_nodes = dict.fromkeys(rivals, 0), 0
    for taker in victim.takers:
        near = {i: r for i, r in rivals.items() if not r.by_node.keys().isdisjoint(taker.names)}
        loss = taker.room - _worst_room(victim, taker, list(near.values()))
        by_nodes += loss * len(taker.names)
        for index, rival in near.items() if loss else ():
            per_pod[index] = max(per_pod[index], min(loss, _displaces(victim, rival, taker, near)))
    by_pods = sum(max(shut_out[i], per_pod[i]) * r.pod_set.replicas for i, r in rivals.items())
    by_nodes += sum(shut_out[i] * rival.pod_set.replicas for i, rival in rivals.items())
    return min(by_pods, by_nodes) <= margin


def _shut_out(snapshot: Snapshot, victim: Candidate, own: int, rival: int) -> int:
    """The most places that one pod of a rival closes by anti-affinity or a host port."""
    closed = 0
    for rule in victim.rules:
        if isinstance(rule, Apart) and rival in rule.fed_by:
            if own in rule.fed_by:
                closed += 1
                continue
            snapshot.effort.spend(len(victim.by_node))
            rooms = {name: taker.room for name, taker in victim.by_node.items()}
            parts = split(rooms, [rule], snapshot.nodes).items()
            closed += max((sum(part.values()) for key, part in parts if key != (None,)), default=0)
    return closed


def _most_on_a_node(rival: Candidate, idle: dict[str, int]) -> int:
    most = min(rival.pod_set.replicas, rival.top_room)
    for resource, amount in rival.takers[0].others:
        most = min(most, max(0, idle.get(resource, 0)) // amount)
    return most


def _worst_load(taker: Taker, rivals: Sequence[Candidate]) -> tuple[dict[str, int], int]:
    taken: dict[str, int] = {}
    devices = 0
    for rival in rivals:
        pods = _most_on_a_node(rival, taker.idle)
        for resource, amount in rival.pod_set.requests:
            taken[resource] = taken.get(resource, 0) + amount * pods
        if theirs := rival.devices_by_row.get(taker.devices.row):
            devices += devices_taken(rival.pod_set, theirs, pods)
    return taken, devices


def _worst_room(victim: Candidate, taker: Taker, rivals: Sequence[Candidate]) -> int:
    return room_beside(victim.pod_set, taker, *_worst_load(taker, rivals))


def _displaces(
    victim: Candidate,
    rival: Candidate,
    taker: Taker | None = None,
    near: dict[int, Candidate] | None = None,
) -> int:
    """The most places that one pod of a rival takes. On a given taker, only what can run short."""
    theirs, most = dict(rival.pod_set.requests), 0
    worst = _worst_load(taker, list(near.values()))[0] if taker and near else {}
    for resource, amount in (taker or victim.takers[0]).others:
        if (
            taker is None
            or (taker.idle.get(resource, 0) - worst.get(resource, 0)) // amount < taker.room
        ):
            most = max(most, ceil_div(theirs.get(resource, 0), amount))
    for row, own in victim.devices_by_row.items():
        if row and row in rival.devices_by_row:
            taken = devices_taken(rival.pod_set, rival.devices_by_row[row], 1) * own.per_device
            is_shared = victim.pod_set.device is not None and victim.pod_set.device.is_shared
            most = max(most, victim.top_room if is_shared else ceil_div(taken, own.each))
    return most


def is_oversubscribed(snapshot: Snapshot, candidates: Sequence[Candidate]) -> bool:
    """True only if no placement can exist, by what the sets need of one resource together."""
    active = [candidate for candidate in candidates if candidate.pod_set.replicas]
    snapshot.effort.spend(sum(len(candidate.by_node) for candidate in active))
    needs: dict[str | RowKey, list[tuple[int, Candidate]]] = {}
    for candidate in active:
        for resource, amount in candidate.takers[0].others if candidate.takers else ():
            needs.setdefault(resource, []).append((amount, candidate))
        device, rows = candidate.pod_set.device, list(candidate.devices_by_row.items())
        if (
            device
            and len(rows) == 1
            and not (device.is_shared or device.takes_all or device.fraction)
        ):
            row, devices = rows[0]
            if row and devices.per_device == 1:
                needs.setdefault(row, []).append((devices.each, candidate))
    return any(len(asks) > 1 and _exceeds(snapshot, what, asks) for what, asks in needs.items())


def _exceeds(snapshot: Snapshot, what: str | RowKey, asks: list[tuple[int, Candidate]]) -> bool:
    idle: dict[str, int] = {}
    sizes: list[tuple[int, int]] = []
    for size, candidate in sorted(asks, key=lambda ask: -ask[0]):
        for taker in candidate.takers:
            amount = taker.idle.get(what, 0) if isinstance(what, str) else taker.devices.spare
            idle.update(dict.fromkeys(taker.names, amount))
        snapshot.effort.spend(len(idle) // 4 + len(candidate.takers))
        sizes.append((size, candidate.pod_set.replicas))
        # This set and the larger ones need that much in all, and that many pieces of this size.
        if sum(each * pods for each, pods in sizes) > sum(idle.values()):
            return True
        if sum(each // size * pods for each, pods in sizes) > sum(n // size for n in idle.values()):
            return True
    return False
