"""The scheduler's filters, in the order in which a node gets its reason.

Each is prepared once for a pod set, and drops out with None where it does not apply.
"""

from gpu_inventory.core.placement.filters import (
    blocker,
    claim_reach,
    closed,
    cordon,
    host_ports,
    node_selector,
    pod_affinity,
    pod_anti_affinity,
    readiness,
    taints,
    topology_spread,
    usage,
    volumes,
)
from gpu_inventory.core.placement.filters.base import Filter, FilterInput

FILTERS = (
    blocker.prepare,
    cordon.prepare,
    readiness.prepare,
    taints.prepare,
    node_selector.prepare,
    usage.prepare,
    host_ports.prepare,
    volumes.prepare,
    claim_reach.prepare,
    topology_spread.prepare,
    pod_affinity.prepare,
    pod_anti_affinity.prepare,
)


def filters_for(given: FilterInput) -> list[Filter]:
    return [found for prepare in FILTERS if (found := prepare(given))] + closed.prepare(given)
