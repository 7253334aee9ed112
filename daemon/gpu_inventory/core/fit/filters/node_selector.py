"""`nodeName`, `nodeSelector` and required node affinity."""

from collections.abc import Set as Names

from gpu_inventory.core.fit.filters.base import Filter, Job, only
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.fit.snapshot import Snapshot
from gpu_inventory.core.fit.workload import PodSet

REASON = Reason(
    "node_selector", "does not match the selector", "do not match the selector", "not selected"
)


def selected(snapshot: Snapshot, pod_set: PodSet) -> Names[str] | None:
    """None if it selects every node."""
    choice, name = pod_set.choice, pod_set.node_name
    if not (choice.selector or choice.terms is not None or name):
        return None
    names = snapshot.select(choice.selector, choice.terms)
    return names & {name} if name else names


def prepare(job: Job) -> Filter | None:
    names = selected(job.snapshot, job.pod_set)
    return None if names is None else only(REASON, names)
