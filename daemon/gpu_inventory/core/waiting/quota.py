"""The ways in which a ClusterQueue could admit a Workload once no other has quota."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from gpu_inventory.core.admission.cohorts import Tree
from gpu_inventory.core.admission.flavors import suits
from gpu_inventory.core.admission.result import in_words, noun, shown
from gpu_inventory.core.basics.records import Frozen
from gpu_inventory.core.basics.tallies import tally
from gpu_inventory.core.resources.kueue import ClusterQueue, Flavor, FlavorResource
from gpu_inventory.core.resources.kueue_workloads import QueuedSet, Usage
from gpu_inventory.core.resources.values import shared
from gpu_inventory.core.waiting.jobs import Cause

_MOST_TRIED = 256


class Assignment(Frozen, frozen=True):
    flavors: tuple[tuple[int, str], ...]
    """Each with the index of its pod set."""
    usage: Usage


class Admissible(Frozen, frozen=True):
    assignments: Sequence[Assignment] = ()
    """In the order in which Kueue tries them. Empty if there is none, or they are not known."""
    refusal: Cause | None = None
    is_certain: bool = False
    """Kueue will admit it with the first of these that has room, and with nothing else."""


class _Need(NamedTuple):
    """What one pod set asks of one resource group."""

    pod_set: int
    amounts: dict[str, int]
    flavors: list[str]


def admissible(
    sets: Sequence[QueuedSet],
    name: str,
    queue: ClusterQueue,
    flavors: Mapping[str, Flavor],
    unused: Tree,
) -> Admissible:
    needs, is_certain = [], all(each.least == each.count for each in sets)
    for index, queued in enumerate(sets):
        amounts = _amounts(queued)
        for group in queue.groups:
            if own := {r: amounts.pop(r) for r in group.resources if amounts.get(r)}:
                suited = [f for f in group.flavors if _suits(flavors[f], queued)]
                needs.append(_Need(index, own, suited))
        uncovered = sorted(r for r, amount in amounts.items() if amount and r != "pods")
        if uncovered and queued.charged is not None:
            detail = f"the ClusterQueue {name} has no quota for {uncovered[0]}"
            return _refused(detail, f"leave {uncovered[0]} out, or ask for quota for it")
        if uncovered:  # Kueue's own settings may let it pass, or turn it into another resource.
            return Admissible()
    if not all(need.flavors for need in needs):
        return _refused(
            f"no flavor of the ClusterQueue {name} suits its selectors, tolerations and topology",
            "change those, or use another queue",
        )
    choices = islice(product(*(need.flavors for need in needs)), _MOST_TRIED + 1)
    tried = [_assignment(needs, chosen) for chosen in choices]
    if len(tried) > _MOST_TRIED:
        return Admissible()

    def excess(each: Assignment) -> list[tuple[str, int, int]]:
        most = ((what.resource, n, unused.share(name, what).available) for what, n in each.usage)
        return [(resource, n, limit) for resource, n, limit in most if n > limit]

    if fitting := tuple(each for each in tried if not excess(each)):
        # Kueue does not go back on the flavor of one pod set to make room for the next.
        return Admissible(fitting, None, is_certain and (len(sets) == 1 or len(tried) == 1))
    resource, asked, limit = max((excess(each)[0] for each in tried), key=lambda e: e[2] / e[1])
    wants, has = (in_words(resource, shown(n) if resource == "cpu" else n) for n in (asked, limit))
    return _refused(
        f"it needs {wants} {noun(resource)}, and the ClusterQueue {name} can never give over {has}",
        "ask for less, or for more quota",
    )


def _refused(detail: str, advice: str) -> Admissible:
    return Admissible(refusal=Cause(detail, advice, is_stuck=True))


def _amounts(queued: QueuedSet) -> dict[str, int]:
    """For the fewest pods that it can be admitted with."""
    if queued.charged is None:
        return {resource: each * queued.least for resource, each in queued.requests}
    scaled = {r: n * queued.least // max(1, queued.count) for r, n in queued.charged}
    return scaled | {"pods": queued.least}


def _suits(flavor: Flavor, queued: QueuedSet) -> bool:
    has_topology = bool(flavor.topology) or not queued.wants_topology
    return has_topology and suits(flavor, queued.choice, queued.choice.terms)


def _assignment(needs: Sequence[_Need], chosen: Sequence[str]) -> Assignment:
    usage: dict[FlavorResource, int] = {}
    for need, flavor in zip(needs, chosen, strict=True):
        for resource, amount in need.amounts.items():
            tally(usage, FlavorResource(flavor, resource), amount)
    flavors = tuple(zip((need.pod_set for need in needs), chosen, strict=True))
    return Assignment(
        shared(flavors), tuple(shared((shared(what), n)) for what, n in usage.items())
    )
