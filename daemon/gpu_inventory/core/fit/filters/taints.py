"""Taints. Those that the context's settings tolerate are passed, and are then only assumed."""

from collections.abc import Iterable
from collections.abc import Set as Names

from gpu_inventory.core.fit.filters.base import NOBODY, Filter, Job
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.fit.workload import PodSet
from gpu_inventory.core.records import Taint
from gpu_inventory.core.selectors import HARD_EFFECTS, tolerated
from gpu_inventory.core.shelves import Standing


def untolerated(pod_set: PodSet, taints: Iterable[Taint]) -> list[Taint]:
    # A pod that names its node skips the scheduler, and the kubelet checks NoExecute only.
    effects = ("NoExecute",) if pod_set.node_name else HARD_EFFECTS
    tolerations = pod_set.choice.tolerations
    return [t for t in taints if t.effect in effects and not tolerated(t, tolerations)]


def prepare(job: Job) -> Filter:
    def barring(standing: Standing) -> list[Taint]:
        taints = standing.blocking_taints if job.assumes_tolerations else standing.taints
        if not taints:
            return []
        job.snapshot.effort.spend(len(job.pod_set.choice.tolerations) // 4)
        return untolerated(job.pod_set, taints)

    def keep(standing: Standing, names: Names[str]) -> Names[str]:
        return NOBODY if standing.taints and barring(standing) else names

    def reason(standing: Standing) -> Reason:
        key = barring(standing)[0].key
        taint = f"the untolerated taint {key}"
        return Reason("taint", f"has {taint}", f"have {taint}", f"tainted {key}")

    return Filter(reason, keep)
