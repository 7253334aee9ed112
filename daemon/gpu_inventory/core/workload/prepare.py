"""Turns a workload's pods into what the API server would hand to a queue or the scheduler."""

from msgspec.structs import replace

from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.workload.attempt import Attempt
from gpu_inventory.core.workload.pod_sets import PodSet
from gpu_inventory.core.workload.steps.claims import with_claims
from gpu_inventory.core.workload.steps.devices import with_device
from gpu_inventory.core.workload.steps.limit_ranges import with_limit_ranges
from gpu_inventory.core.workload.steps.priority import with_priority
from gpu_inventory.core.workload.steps.runtime_class import with_runtime_class

STEPS = (with_priority, with_runtime_class, with_limit_ranges, with_device, with_claims)


def as_scheduled(attempt: Attempt) -> tuple[list[PodSet], int]:
    """The pod sets as they reach a queue or the scheduler, and which is the main one."""
    workload, pod_sets = attempt.workload, []
    for pod_set in workload.pod_sets:
        for doubt in pod_set.doubts:
            attempt.doubt(doubt)
        for step in STEPS:
            pod_set = step(pod_set, attempt)
        pod_sets.append(pod_set)
    main = max(
        range(len(pod_sets)), key=lambda i: (pod_sets[i].devices_in_all, bool(pod_sets[i].replicas))
    )
    if workload.replicas:
        queueing = replace(pod_sets[main].queueing, replicas=None)
        pod_sets[main] = replace(pod_sets[main], replicas=workload.replicas, queueing=queueing)
    for index, pod_set in enumerate(pod_sets) if workload.same else ():
        if pod_set.device or not pod_sets[main].device:
            if pod_set.same not in (None, workload.same):
                attempt.doubt(
                    Notice(
                        Reason.TOPOLOGY, f"its own required topology, {pod_set.same}, is replaced"
                    )
                )
            pod_sets[index] = replace(pod_set, same=workload.same, same_group="")
    return pod_sets, main
