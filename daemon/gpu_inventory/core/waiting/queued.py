"""Judges the Workloads that have no quota yet: which queue they are in, and if they are stuck."""

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.accounts.pending import devices_of, in_devices
from gpu_inventory.core.admission.cohorts import Tree
from gpu_inventory.core.basics.errors import suggest
from gpu_inventory.core.basics.records import Frozen, Requests
from gpu_inventory.core.basics.tallies import tally
from gpu_inventory.core.resources.claim_templates import CLAIM_TEMPLATES
from gpu_inventory.core.resources.kueue import (
    CLUSTER_QUEUES,
    COHORTS,
    FLAVORS,
    LOCAL_QUEUES,
    ClusterQueue,
    Flavor,
    LocalQueue,
)
from gpu_inventory.core.resources.kueue_workloads import QueuedSet
from gpu_inventory.core.resources.values import shared
from gpu_inventory.core.waiting.jobs import Cause
from gpu_inventory.core.waiting.nodes import EmptyNodes
from gpu_inventory.core.waiting.quota import Admissible, admissible
from gpu_inventory.core.waiting.shapes import shape_of_set
from gpu_inventory.core.workload.objects import Objects, Unread

QUEUE_RESOURCES = (CLUSTER_QUEUES, LOCAL_QUEUES, COHORTS, FLAVORS)

_MOST_ASSIGNMENTS = 16
_ASK = "ask the cluster's administrators, or use another queue"


class Destination(NamedTuple):
    """Where a LocalQueue leads. Both are None where Kueue's objects cannot be read."""

    cluster_queue: str | None = None
    refusal: Cause | None = None


def destination(objects: Objects, namespace: str, name: str) -> Destination:
    try:
        if objects.knows(*QUEUE_RESOURCES):
            return _destination(objects, namespace, name)
    except Unread:
        pass
    return Destination()


def _destination(objects: Objects, namespace: str, name: str) -> Destination:
    local: LocalQueue | None = objects.find(LOCAL_QUEUES, f"{namespace}/{name}")
    if local is None:
        prefix = f"{namespace}/"
        own = [k.removeprefix(prefix) for k in objects.all(LOCAL_QUEUES) if k.startswith(prefix)]
        advice = f"change its label kueue.x-k8s.io/queue-name; {suggest(name, own)}"
        detail = f"there is no LocalQueue {name} in {namespace}" if name else "it names no queue"
        advice = advice if own else f"ask for a LocalQueue in {namespace}, which has none"
        return Destination(None, Cause(detail, advice, is_stuck=True))
    target = local.cluster_queue
    queue: ClusterQueue | None = objects.find(CLUSTER_QUEUES, target)
    if queue is None:
        detail = f"the ClusterQueue {target} of its queue {name} does not exist"
    elif queue.inactive:
        detail = f"the ClusterQueue {target} admits nothing: {queue.inactive}"
    elif local.inactive:
        detail = f"its queue {name} admits nothing: {local.inactive}"
    elif lacking := [f for f in flavor_names(queue) if objects.find(FLAVORS, f) is None]:
        detail = f"the ClusterQueue {target} admits nothing: there is no flavor {lacking[0]}"
    elif not _takes(objects, queue, namespace):
        detail = f"the ClusterQueue {target} does not take the namespace {namespace}"
    else:
        return Destination(target)
    return Destination(target, Cause(detail, _ASK, is_stuck=True))


def _takes(objects: Objects, queue: ClusterQueue, namespace: str) -> bool:
    selector = queue.namespace_selector
    return selector is not None and objects.namespace_matches(namespace, selector)


def flavor_names(queue: ClusterQueue) -> list[str]:
    return [name for group in queue.groups for name in group.flavors]


class Verdict(Frozen, frozen=True):
    sets: tuple[QueuedSet, ...]
    ways: Admissible
    stuck: Cause | None
    """Kueue may still admit a Workload that no node could take."""


class EmptyQueues:
    """The queues with no quota in use. It remembers its verdicts, as `EmptyNodes` does."""

    def __init__(
        self, ledger: Ledger, queues: Mapping[str, ClusterQueue], nodes: EmptyNodes
    ) -> None:
        self.objects = Objects(ledger, {})
        self.destination = cache(partial(destination, self.objects))
        # Equal pod sets are mostly one object, and slow to hash, so these go by its identity.
        self.verdicts: dict[tuple[str | None, int, bool], Verdict] = {}
        self.asked: dict[int, tuple[object, Requests]] = {}
        self.flavors: Mapping[str, Flavor] = ledger.counted(FLAVORS).readable()
        self._tree = Tree(queues, ledger.counted(COHORTS).readable(), {})
        self._ledger, self._queues, self._nodes = ledger, queues, nodes

    def accelerators(self, sets: Sequence[QueuedSet]) -> Requests:
        if id(sets) not in self.asked:
            ledger, total = self._ledger, dict[str, int]()
            for each in sets:
                asked = in_devices(ledger, ledger.reading.accelerators(each.requests))
                for key in each.claim_templates:
                    store = self.objects.read(CLAIM_TEMPLATES)
                    asked += devices_of(ledger, spec) if store and (spec := store.get(key)) else ()
                for resource, count in asked:
                    tally(total, resource, count * each.count)
            self.asked[id(sets)] = sets, shared(tuple(total.items()))
        return self.asked[id(sets)][1]

    def has_siblings(self, name: str) -> bool:
        """Whether another queue is under the same topmost cohort."""
        root = self._root_of(name)
        return root is not None and self._queues_by_root[root] > 1

    def _root_of(self, name: str) -> str | None:
        above = self._tree.ancestors(name) if name in self._queues else None
        return above[-1] if above else None

    @cached_property
    def _queues_by_root(self) -> Counter[str | None]:
        return Counter(map(self._root_of, self._queues))

    def judge(
        self, name: str | None, sets: tuple[QueuedSet, ...], *, all_at_once: bool
    ) -> Generator[None, None, Verdict]:
        key = (name, id(sets), all_at_once)
        if (verdict := self.verdicts.get(key)) is None:
            ways, queue = Admissible(), self._queues.get(name or "")
            if name and queue and self.flavors.keys() >= set(flavor_names(queue)):
                ways = admissible(sets, name, queue, self.flavors, self._tree)
            stuck = ways.refusal or (yield from self._no_nodes(sets, ways, all_at_once))
            verdict = self.verdicts[key] = Verdict(sets, ways, stuck)
            yield
        return verdict

    def _no_nodes(
        self, sets: Sequence[QueuedSet], ways: Admissible, all_at_once: bool
    ) -> Generator[None, None, Cause | None]:
        """Why the nodes could not take it, with any of the flavors that it could get."""
        if any(each.choice.scheduler for each in sets):
            return None
        cause, is_few = None, 0 < len(ways.assignments) <= _MOST_ASSIGNMENTS
        for chosen in [each.flavors for each in ways.assignments] if is_few else [None]:
            shapes, has_topology = [], False
            for index, each in enumerate(sets):
                flavors = [self.flavors[f] for i, f in chosen if i == index] if chosen else None
                has_topology |= any(flavor.topology for flavor in flavors or ())
                shapes.append((shape_of_set(each, flavors), each.least))
            judged = self._nodes.judge(tuple(shapes), all_at_once=all_at_once or has_topology)
            if (cause := (yield from judged)) is None:
                break
        return cause
