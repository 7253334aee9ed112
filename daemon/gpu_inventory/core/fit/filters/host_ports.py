"""Ports of the node itself, which only one pod can have."""

from gpu_inventory.core.fit.filters.base import Filter, Job, all_but
from gpu_inventory.core.fit.filters.neighbours import with_traits
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.fit.rules import EACH_NODE, Apart
from gpu_inventory.core.resources.pod_traits import HostPort, Traits

REASON = Reason(
    "host_ports", "has the host port taken", "have the host port taken", "with the port taken"
)


def prepare(job: Job) -> Filter | None:
    own: dict[int, list[HostPort]] = {}
    for port in job.pod_set.traits.host_ports:
        own.setdefault(port.port, []).append(port)
    if not own:
        return None

    def clashes(traits: Traits) -> bool:
        job.snapshot.effort.spend(len(traits.host_ports) // 4)
        return any(p.clashes(other) for other in traits.host_ports for p in own.get(other.port, ()))

    barred = {pod.node for pod in with_traits(job.snapshot, clashes) if pod.node}
    rivals = job.sets_where(lambda other: clashes(other.traits))
    return all_but(REASON, barred, [Apart(EACH_NODE, rivals)])
