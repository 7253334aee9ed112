"""Finds the pods that a filter cares about, and the nodes that are near them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice, Pairs, Requirement
from gpu_inventory.core.basics.selectors import satisfies
from gpu_inventory.core.resources.pod_traits import PodTerm, Traits
from gpu_inventory.core.resources.pods import Pod
from gpu_inventory.core.workload.attempt import Snapshot, Unread

_UNREAD_NAMESPACES = Notice(
    Reason.NAMESPACE_SELECTOR, "a pod affinity selects namespaces by labels, which cannot be read"
)
_PART_OF_CLUSTER = Notice(
    Reason.NODE_SELECTOR,
    "the config's node_selector hides nodes that its affinity or spread counts",
)


def with_traits(snapshot: Snapshot, test: Callable[[Traits], object]) -> Iterator[Pod]:
    """Pods that have a node or are about to, and whose traits pass the test."""
    for traits, pods in snapshot.ledger.pods.by_traits.items():
        if test(traits):
            yield from (p for key, p in pods.items() if p.node and not snapshot.is_gone(key, p))
    yield from (pod for pod in snapshot.coming() if test(pod.traits))


def term_matches(snapshot: Snapshot, term: PodTerm, namespace: str, labels: Pairs) -> bool:
    if term.selector is None or (
        term.namespace_selector is None and namespace not in term.namespaces
    ):
        return False
    snapshot.effort.spend(1 + len(term.selector) // 2)
    if not satisfies(dict(labels), term.selector):
        return False
    try:
        selector = term.namespace_selector or ()
        return namespace in term.namespaces or snapshot.namespace_matches(namespace, selector)
    except Unread:
        snapshot.doubt(_UNREAD_NAMESPACES)
        return True


def bound_pods(snapshot: Snapshot, terms: Sequence[PodTerm]) -> list[Pod]:
    """Those that match all the terms."""
    if snapshot.ledger.rules.node_selector:
        snapshot.doubt(_PART_OF_CLUSTER)
    needs = (r for r in terms[0].selector or () if r.operator == "In")
    # Most pods can be passed over for lack of one label, which costs far less than a match.
    pairs = next(({(need.key, value) for value in need.values} for need in needs), None)
    identities = snapshot.pods_by_identity()
    snapshot.effort.spend(len(identities) // 8)
    return [
        pod
        for pods in identities
        if pairs is None or not pairs.isdisjoint(pods[0].labels)
        if all(term_matches(snapshot, term, pods[0].namespace, pods[0].labels) for term in terms)
        for pod in pods
    ]


def domains_of(snapshot: Snapshot, pods: Iterable[Pod], key: str) -> set[str]:
    views = (snapshot.nodes.get(node) for node in {pod.node for pod in pods} if node)
    return {view.node.labels[key] for view in views if view and key in view.node.labels}


def nodes_in(snapshot: Snapshot, key: str, domains: Iterable[str]) -> frozenset[str]:
    return snapshot.select([Requirement(key, "In", tuple(domains))])
