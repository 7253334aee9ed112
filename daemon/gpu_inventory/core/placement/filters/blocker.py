"""A pod that the API server would refuse, or that lacks something, goes nowhere."""

from gpu_inventory.core.placement.filters.base import NOBODY, Filter, FilterInput, only


def prepare(given: FilterInput) -> Filter | None:
    return only(given.pod_set.blocker, NOBODY) if given.pod_set.blocker else None
