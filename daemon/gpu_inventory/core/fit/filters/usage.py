"""Nodes with a pod that we could not read, or whose claim we lack."""

from collections.abc import Set as Names

from gpu_inventory.core.fit.filters.base import NOBODY, Filter, Job
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.records import Notice
from gpu_inventory.core.shelves import Standing

REASON = Reason("usage_unknown", "has unknown usage", "have unknown usage", "with unknown usage")

_LEFT_OUT = Notice("usage_unknown", "a node whose usage is unknown is left out")


def prepare(job: Job) -> Filter:
    def keep(standing: Standing, names: Names[str]) -> Names[str]:
        if standing.usage_unknown:
            job.doubts.append(_LEFT_OUT)
            return NOBODY
        return names

    return Filter(REASON, keep)
