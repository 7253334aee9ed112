"""The nodes that are sick, by their conditions and by the exporters' present health."""

from collections.abc import Iterable, Mapping

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.accounts.readings import Fault
from gpu_inventory.core.basics.records import RowKey, Sickness
from gpu_inventory.core.basics.tallies import tally
from gpu_inventory.core.resources.nodes import NODES

_MOST_FOR_A_NODE = 8

SickNodes = Mapping[str, tuple[Sickness, ...]]


def sick_nodes(ledger: Ledger, faults: Iterable[Fault]) -> SickNodes:
    found = dict(ledger.stores[NODES].sick)
    for fault in faults:
        if node := node_of(ledger, fault):
            known, new = found.get(node, ()), Sickness("exporter", fault.detail)
            if new not in known and len(known) < _MOST_FOR_A_NODE:
                found[node] = (*known, new)
    return dict(sorted(found.items()))


def node_of(ledger: Ledger, fault: Fault) -> str | None:
    """A series that names only nodes that we do not have is another cluster's."""
    of_pods = (pod.node for key in fault.pods if (pod := ledger.pods.get(key)))
    names = fault.hosts or of_pods
    return next((name for name in names if name and ledger.stores[NODES].get(name)), None)


def free_on_sick(ledger: Ledger, sick: Iterable[str]) -> dict[RowKey, int]:
    free: dict[RowKey, int] = {}
    for name in sick:
        for account in ledger.view.nodes[name].accounts:
            tally(free, account.key, account.free)
    return free
