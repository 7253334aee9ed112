"""Cordoned nodes."""

from gpu_inventory.core.fit.filters.base import NOBODY, Filter, Job
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.records import Taint
from gpu_inventory.core.selectors import tolerated

REASON = Reason("cordoned", "is cordoned", "are cordoned", "cordoned")

_TAINT = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


def prepare(job: Job) -> Filter | None:
    if job.pod_set.node_name or tolerated(_TAINT, job.pod_set.choice.tolerations):
        return None
    return Filter(REASON, lambda standing, names: NOBODY if standing.cordoned else names)
