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


_SCHEDULER_ONLY = (topology_spread.prepare, pod_affinity.prepare, pod_anti_affinity.prepare)
"""A pod with a `nodeName` goes straight to the kubelet, which checks none of these."""


def filters_for(given: FilterInput) -> list[Filter]:
    applying = (
        [f for f in FILTERS if f not in _SCHEDULER_ONLY] if given.pod_set.node_name else FILTERS
    )
    return [found for prepare in applying if (found := prepare(given))] + closed.prepare(given)
