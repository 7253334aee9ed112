"""Nodes that the scenario has taken away."""

from gpu_inventory.core.placement.filters.base import Filter, FilterInput, all_but


def prepare(given: FilterInput) -> list[Filter]:
    return [all_but(why, names) for why, names in given.attempt.scenario.closed]
