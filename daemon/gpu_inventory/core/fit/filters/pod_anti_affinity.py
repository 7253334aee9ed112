"""Required anti-affinity, both ways: the pod's own, and that of others against it."""

from functools import partial

from gpu_inventory.core.fit.filters.base import Filter, Job, all_but
from gpu_inventory.core.fit.filters.neighbours import (
    bound_pods,
    domains_of,
    nodes_in,
    term_matches,
    with_traits,
)
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.fit.rules import Apart
from gpu_inventory.core.fit.snapshot import Snapshot
from gpu_inventory.core.fit.workload import PodSet
from gpu_inventory.core.resources.pod_traits import PodTerm, Traits
from gpu_inventory.core.resources.pods import Pod

REASON = Reason(
    "pod_anti_affinity",
    "is ruled out by anti-affinity",
    "are ruled out by anti-affinity",
    "ruled out by anti-affinity",
)


def prepare(job: Job) -> Filter | None:
    snapshot, own = job.snapshot, job.pod_set

    def keys_against_us(traits: Traits) -> set[str]:
        terms = traits.repels
        return {t.topology_key for t in terms if term_matches(snapshot, t, own.home, own.labels)}

    avoided: dict[str, list[Pod]] = {}
    rivals: dict[str, frozenset[int]] = {}
    if snapshot.ledger.pods.repelling or snapshot.expected or snapshot.ledger.repelling_holds:
        for pod in with_traits(snapshot, keys_against_us):
            for key in keys_against_us(pod.traits):
                avoided.setdefault(key, []).append(pod)
    for index in job.sets_where(lambda other: other.traits.repels):
        for key in keys_against_us(job.pod_sets[index].traits):
            rivals[key] = rivals.get(key, frozenset()) | {index}
    for term in own.traits.repels:
        key = term.topology_key
        coming = [
            p for p in snapshot.coming() if term_matches(snapshot, term, p.namespace, p.labels)
        ]
        avoided.setdefault(key, []).extend([*bound_pods(snapshot, [term]), *coming])
        rivals[key] = rivals.get(key, frozenset()) | job.sets_where(
            partial(_repels, snapshot, term)
        )
    if not (avoided or rivals):
        return None
    barred = [
        nodes_in(snapshot, key, domains_of(snapshot, pods, key)) for key, pods in avoided.items()
    ]
    rules = [Apart(key, sets) for key, sets in rivals.items() if sets]
    return all_but(REASON, frozenset().union(*barred), rules)


def _repels(snapshot: Snapshot, term: PodTerm, other: PodSet) -> bool:
    return term_matches(snapshot, term, other.home, other.labels)
