"""A pod that the API server would refuse, or that lacks something, goes nowhere."""

from gpu_inventory.core.fit.filters.base import NOBODY, Filter, Job, only


def prepare(job: Job) -> Filter | None:
    return only(job.pod_set.blocker, NOBODY) if job.pod_set.blocker else None
