"""A claim that pods share keeps them where its devices are."""

from gpu_inventory.core.fit.filters.base import Filter, Job, only
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.fit.rules import EACH_NODE, Together

REASON = Reason(
    "resource_claims",
    "cannot reach the claim's devices",
    "cannot reach the claim's devices",
    "away from the claim's devices",
)


def prepare(job: Job) -> Filter | None:
    own = job.pod_set
    is_shared = own.device is not None and own.device.is_shared
    if not (own.reach or is_shared):
        return None
    allowed = job.snapshot.select(())
    for terms in own.reach:
        allowed &= job.snapshot.select((), terms)
    rules = [Together(EACH_NODE, frozenset([job.index]), {})] if is_shared else []
    return only(REASON, allowed, rules)
