"""A pod set as Kueue sees it, and what in that, or in its queue, we do not evaluate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpu_inventory.core.admission.flavors import suits
from gpu_inventory.core.admission.limit_ranges import check_limit_ranges
from gpu_inventory.core.basics.fields import unevaluated
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.basics.selectors import HARD_EFFECTS, tolerated
from gpu_inventory.core.resources.kueue import ClusterQueue, Flavor
from gpu_inventory.core.resources.nodes import blocks
from gpu_inventory.core.workload.attempt import Attempt
from gpu_inventory.core.workload.pod_sets import PodResources, PodSet
from gpu_inventory.core.workload.steps.limit_ranges import defaults_of

_SURE_POD_SETS = 8
"""A Workload takes 18 pod sets in later versions of Kueue, and took 8 before."""


class Seen(NamedTuple):
    pod_set: PodSet
    resources: PodResources
    pods: int


def as_kueue_sees(
    attempt: Attempt, pod_set: PodSet, resources: PodResources, written: PodSet, count: int
) -> Seen:
    """For most kinds it reads the template, which lacks what admission and operators add."""
    if not pod_set.is_manifest or pod_set.queueing.sees_pods:
        return Seen(pod_set, resources, count)
    # On a template, a LimitRange's default request comes before the container's own limit.
    defaults = defaults_of(attempt, pod_set).requests
    containers = tuple(
        replace(now, requests=defaults | before.requests)
        for now, before in zip(resources.containers, written.resources.containers, strict=True)
        if now.role != "injected"
    )
    template = replace(pod_set, choice=written.choice)
    return Seen(template, replace(resources, containers=containers), count)


def unsettled(
    attempt: Attempt,
    sets: Sequence[Seen],
    name: str,
    queue: ClusterQueue,
    flavors: Mapping[str, Flavor],
) -> Iterator[Notice]:
    for path in queue.unevaluated:
        yield unevaluated(f"{path} of the ClusterQueue {name}")
    for flavor, found in flavors.items():
        yield from (unevaluated(f"{path} of the flavor {flavor}") for path in found.unevaluated)
    if len(sets) > _SURE_POD_SETS:
        yield unevaluated("its number of roles", f"Kueue may take only {_SURE_POD_SETS}")
    for seen in sets:
        if why := next(_unusual(attempt, seen, queue, flavors), None):
            yield unevaluated(f"what Kueue makes of {seen.pod_set.name}", why)


def _unusual(
    attempt: Attempt, seen: Seen, queue: ClusterQueue, flavors: Mapping[str, Flavor]
) -> Iterator[str]:
    pod_set, requested = seen.pod_set, seen.resources.requested()
    own = pod_set.choice
    for group in queue.groups:
        amounts = [requested[name] for name in group.resources if name in requested]
        offered = [flavors[name] for name in group.flavors]
        if amounts and not any(amounts):
            yield "a request of zero gets a flavor too"
        if (
            amounts
            and not seen.pods
            and not any(suits(f, pod_set.choice, own.terms) for f in offered)
        ):
            yield "a role without replicas needs a flavor too, and none suits it"
        hard = (
            t
            for f in offered
            for t in f.taints
            if t.effect in HARD_EFFECTS and not tolerated(t, own.tolerations + f.tolerations)
        )
        if (
            attempt.workload.is_pinned
            and amounts
            and not all(blocks(t, attempt.ledger.reading) for t in hard)
        ):
            yield "a toleration that pinning adds may open another flavor"
    if (
        pod_set.is_manifest
        and check_limit_ranges(attempt, pod_set, seen.resources).admitted is False
    ):
        yield "with the default requests that it gives a template, a LimitRange refuses it"
