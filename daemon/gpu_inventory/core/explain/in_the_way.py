"""The pods that would have to leave."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpu_inventory.core.basics.records import Requests
from gpu_inventory.core.basics.tallies import tally
from gpu_inventory.core.placement.scan import Devices, Scan
from gpu_inventory.core.placement.search import SearchResult
from gpu_inventory.core.resources.pods import Pod
from gpu_inventory.core.workload.attempt import Snapshot
from gpu_inventory.core.workload.pod_sets import PodSet

MOST_PODS = 20
_MOST_NODES = 40


class Victim(NamedTuple):
    key: str
    pod: Pod
    devices: int


def _victims_on(snapshot: Snapshot, node: str) -> list[Victim]:
    holders = snapshot.nodes[node].holders
    return [
        Victim(key, pod, sum(holders[key].counts.values()) if key in holders else 0)
        for key, pod in snapshot.ledger.pods.on_node.get(node, {}).items()
    ]


def _gives(snapshot: Snapshot, victim: Victim) -> dict[object, int]:
    """Resources by their names, and devices by their rows."""
    holder = snapshot.nodes[victim.pod.node or ""].holders.get(victim.key)
    return dict([*victim.pod.requests, *(holder.counts.items() if holder else ())])


def _shortfall(
    snapshot: Snapshot, node: str, loads: Iterable[tuple[Requests, Devices, int]]
) -> dict[object, int]:
    """What the node lacks as it is now, to take that many pods of each kind."""
    view, change = snapshot.nodes[node], snapshot.changes.get(node, {})
    needed: dict[object, int] = {}
    for others, devices, pods in loads:
        for resource, amount in others:
            tally(needed, resource, amount * pods)
        if devices.row:
            tally(needed, devices.row, -(-devices.each * pods // devices.per_device))
    have: dict[object, int] = {name: idle + change.get(name, 0) for name, idle in view.idle.items()}
    have |= {a.key: a.spare - a.held + change.get(a.key.resource, 0) for a in view.accounts}
    return {what: n - have.get(what, 0) for what, n in needed.items() if n > have.get(what, 0)}


def _fewest(
    snapshot: Snapshot, lacking: Mapping[object, int], order: Sequence[Victim]
) -> list[Victim] | None:
    """Take pods in that order until nothing lacks, then let back those that need not go."""
    left, chosen = dict(lacking), []
    for victim in order:
        gives = _gives(snapshot, victim)
        if any(amount > 0 and what in gives for what, amount in left.items()):
            chosen.append((victim, gives))
            left = {what: amount - gives.get(what, 0) for what, amount in left.items()}
    if any(amount > 0 for amount in left.values()):
        return None
    needed = []
    for victim, gives in reversed(chosen):
        back = {what: amount + gives.get(what, 0) for what, amount in left.items()}
        if any(amount > 0 for amount in back.values()):
            needed.append(victim)
        else:
            left = back
    return needed


def evicted_for(plain: Snapshot, evicting: Snapshot, choice: SearchResult) -> list[Victim]:
    """For a yes: the pods that its placement needs gone, lowest priorities first."""
    loads: dict[str, list[tuple[Requests, Devices, int]]] = {}
    for placement in choice.placement.by_set:
        for node, (pods, group) in placement.items():
            loads.setdefault(node, []).append((group.others, group.devices, pods))
    found = []
    for node, load in loads.items():
        if lacking := _shortfall(plain, node, load):
            gone = [v for v in _victims_on(plain, node) if evicting.is_gone(v.key, v.pod)]
            gone.sort(key=lambda victim: (victim.pod.priority, victim.devices, victim.key))
            found += _fewest(plain, lacking, gone) or gone
    return sorted(found, key=lambda victim: victim.key)


def would_make_room(snapshot: Snapshot, pod_set: PodSet, scan: Scan, replicas: int) -> list[Victim]:
    """For a no: pods with few devices, whose leaving gives that many more replicas a place."""
    covered = pod_set.device.covers if pod_set.device else ()
    others = tuple(pair for pair in pod_set.requests if pair[0] not in covered)
    nearest = sorted(scan.short, key=lambda pair: -(pair[0].spare % max(1, pair[0].each)))
    nodes: dict[str, Devices] = {}
    for devices, names in nearest:
        nodes.update(dict.fromkeys(heapq.nsmallest(_MOST_NODES - len(nodes), names), devices))
    rooms = {name: group.room for group in scan.groups for name in group.names if name in nodes}
    chosen: dict[str, list[Victim]] = {name: [] for name in nodes}

    def for_one_more(node: str) -> list[Victim] | None:
        lacking = _shortfall(snapshot, node, [(others, nodes[node], rooms.get(node, 0) + 1)])
        present = [
            victim
            for victim in _victims_on(snapshot, node)
            if not (victim.pod.traits.is_daemon or snapshot.is_gone(victim.key, victim.pod))
        ]
        present.sort(key=lambda victim: (victim.devices, victim.pod.priority, victim.key))
        # The one smallest pod that is enough may hold less than several smaller ones.
        alone = next(filter(None, (_fewest(snapshot, lacking, [v]) for v in present[:110])), None)
        several = _fewest(snapshot, lacking, present)
        ways = [way for way in (alone, several) if way is not None]
        return min(ways, key=_cost, default=None)

    offers = {node: way for node in nodes if (way := for_one_more(node)) is not None}
    while replicas > 0 and offers and sum(map(len, chosen.values())) <= MOST_PODS:
        node = min(
            offers, key=lambda n: (_cost(offers[n])[0] - _cost(chosen[n])[0], len(offers[n]), n)
        )
        chosen[node], rooms[node], replicas = offers.pop(node), rooms.get(node, 0) + 1, replicas - 1
        if (way := for_one_more(node)) is not None:
            offers[node] = way
    found = sorted((v for victims in chosen.values() for v in victims), key=lambda v: v.key)
    return found if replicas <= 0 and len(found) <= MOST_PODS else []


def _cost(victims: Sequence[Victim]) -> tuple[int, int]:
    return sum(victim.devices for victim in victims), len(victims)
