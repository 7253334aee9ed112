"""Nodes that are not Ready. A pod may tolerate one, but would not start there."""

from collections.abc import Set as Names

from gpu_inventory.core.fit.filters.base import NOBODY, Filter, Job
from gpu_inventory.core.fit.filters.taints import untolerated
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.records import Notice, Taint
from gpu_inventory.core.selectors import tolerated
from gpu_inventory.core.shelves import Standing

REASON = Reason("not_ready", "is not Ready", "are not Ready", "not ready")

_TAINT = Taint("node.kubernetes.io/not-ready", "", "NoSchedule")
_DEAD_NODE = Notice(
    "tolerates_not_ready", "it tolerates nodes that are not Ready, which are left out here"
)


def prepare(job: Job) -> Filter:
    def keep(standing: Standing, names: Names[str]) -> Names[str]:
        if standing.ready:
            return names
        is_blocked = untolerated(job.pod_set, standing.blocking_taints)
        if not is_blocked and tolerated(_TAINT, job.pod_set.choice.tolerations):
            job.doubts.append(_DEAD_NODE)
        return NOBODY

    return Filter(REASON, keep)
