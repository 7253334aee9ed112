"""Which of a node's pods must leave, so that it has room for others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from gpu_inventory.core.accounts.node_view import NodeView
from gpu_inventory.core.basics.quantity import ceil_div
from gpu_inventory.core.basics.records import Requests, RowKey
from gpu_inventory.core.basics.tallies import tally
from gpu_inventory.core.placement.scan import Devices
from gpu_inventory.core.resources.pod_records import Pod
from gpu_inventory.core.whatif.scenario import Scenario

Amounts: TypeAlias = dict[str | RowKey, int]
"""Resources by their names, and devices by their rows."""


class Victim(NamedTuple):
    key: str
    pod: Pod
    devices: int


def pods_on(scenario: Scenario, node: str) -> list[Victim]:
    holders = scenario.nodes[node].holders
    return [
        Victim(key, pod, sum(holders[key].counts.values()) if key in holders else 0)
        for key, pod in scenario.ledger.pods.on_node.get(node, {}).items()
        if not scenario.is_gone(key, pod)
    ]


def shortfall(view: NodeView, loads: Iterable[tuple[Requests, Devices, int]]) -> Amounts:
    """What the node lacks to take these loads. Each is a pod's needs, and a number of pods."""
    needed: Amounts = {}
    for others, devices, pods in loads:
        for resource, amount in others:
            tally(needed, resource, amount * pods)
        if devices.row:
            tally(needed, devices.row, ceil_div(devices.each * pods, devices.per_device))
    have: Amounts = dict([*view.idle.items(), *((a.key, a.spare - a.held) for a in view.accounts)])
    return {what: n - have.get(what, 0) for what, n in needed.items() if n > have.get(what, 0)}


def fewest(view: NodeView, lacking: Amounts, order: Sequence[Victim]) -> list[Victim] | None:
    """Takes pods in that order until nothing lacks, then spares those that need not go."""
    left, chosen = dict(lacking), []
    for victim in order:
        holder = view.holders.get(victim.key)
        gives: Amounts = dict([*victim.pod.requests, *(holder.counts.items() if holder else ())])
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
