"""Whether Kueue would admit a workload, from its queues' spec and status alone."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from gpu_inventory.core.admission.cohorts import Tree
from gpu_inventory.core.admission.flavors import Assigner, Need, suits
from gpu_inventory.core.admission.result import Admission, Limit, in_words, noun, refused, shown
from gpu_inventory.core.admission.templates import Seen, as_kueue_sees, unsettled
from gpu_inventory.core.basics.fields import unevaluated
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice, QuotaKey
from gpu_inventory.core.basics.selectors import NodeTerm, equalities
from gpu_inventory.core.placement.models import usable_rows
from gpu_inventory.core.placement.selector_terms import both, model_terms
from gpu_inventory.core.resources.kueue import (
    CLUSTER_QUEUES,
    COHORTS,
    FLAVORS,
    LOCAL_QUEUES,
    TOPOLOGIES,
    ClusterQueue,
    Flavor,
    FlavorResource,
)
from gpu_inventory.core.workload.attempt import Attempt
from gpu_inventory.core.workload.objects import Unread
from gpu_inventory.core.workload.pod_sets import PodResources, PodSet

MOST_PODS = 1 << 20
_MOST_NEEDS = 256


class Submission:
    """The pod sets of one document, on their way through one queue."""

    def __init__(
        self,
        attempt: Attempt,
        members: Mapping[int, tuple[PodSet, PodResources]],
        main: int,
        tree: Callable[[], Tree],
    ) -> None:
        self.pod_sets = {index: pod_set for index, (pod_set, _) in members.items()}
        """Once admitted, with their flavors' labels and tolerations."""
        self._attempt = attempt
        self._members = members
        self._main = main
        self._tree = tree
        self._first = next(iter(self.pod_sets.values()))
        self._counts = {
            index: pod_set.replicas
            if pod_set.queueing.replicas is None
            else pod_set.queueing.replicas
            for index, pod_set in self.pod_sets.items()
        }

    def judge(self) -> Admission:
        """Kueue's decision. The tree has the quota that the file's earlier documents take."""
        attempt, named = self._attempt, self._first.queueing.queue
        name = named or "default"
        has_queues = bool(attempt.ledger.counted(CLUSTER_QUEUES).records)
        if not named and not has_queues:
            return Admission()
        try:
            is_known = attempt.objects.knows(LOCAL_QUEUES, CLUSTER_QUEUES, COHORTS, FLAVORS)
            local = attempt.objects.find(LOCAL_QUEUES, f"{self._first.home}/{name}")
            if local is None and not named:
                return Admission()
            for kind in (r.kind for r in attempt.workload.documents if r.family == "kueue"):
                attempt.doubt(unevaluated(f"the file's own {kind}"))
            if LOCAL_QUEUES in attempt.ledger.absent:
                detail = f"it names the queue {name}, and the cluster has no Kueue"
                attempt.doubt(Notice(Reason.QUEUE, detail), only_lowers=True)
                return Admission(admitted=None, queue=name)
            if not is_known:
                raise Unread
            if local is None:
                verdict = refused(f"there is no LocalQueue {name} in {self._first.home}")
            else:
                for path in local.unevaluated:
                    attempt.doubt(unevaluated(f"{path} of the LocalQueue {name}"))
                verdict = self._judge(name, local.cluster_queue, local.inactive)
        except Unread:
            self._doubt(f"the queue {name} is not evaluated: Kueue's objects cannot be read")
            verdict = Admission(admitted=None)
        if self._first.is_update and verdict.admitted is False:
            self._doubt(
                "Kueue may have admitted it already, so that its own quota is counted twice"
            )
            verdict = Admission(admitted=None, waiting=verdict.waiting)
        return replace(verdict, queue=name)

    def _doubt(self, detail: str) -> None:
        self._attempt.doubt(Notice(Reason.QUEUE, detail))

    def _judge(self, local: str, name: str, inactive: str) -> Admission:
        attempt = self._attempt
        queue: ClusterQueue | None = attempt.ledger.stores[CLUSTER_QUEUES].get(name)
        if name in attempt.ledger.stores[CLUSTER_QUEUES].unreadable:
            raise Unread
        if queue is None:
            return refused(f"the ClusterQueue {name} of queue {local} does not exist")
        tree = self._tree()
        selector = queue.namespace_selector
        if why := queue.inactive or inactive:
            verdict = refused(f"queue {local} admits nothing: {why}")
        elif selector is None or not attempt.objects.namespace_matches(self._first.home, selector):
            verdict = refused(
                f"the ClusterQueue {name} does not take the namespace {self._first.home}"
            )
        elif tree.ancestors(name) is None:
            verdict = refused(f"the cohorts above the ClusterQueue {name} form a cycle")
        else:
            verdict = self._by_quota(local, name, queue, tree)
            self._note_what_is_unsettled(name, queue, tree, verdict)
        if verdict.admitted is False and queue.waiting:
            jobs = "1 job waits" if queue.waiting == 1 else f"{queue.waiting} jobs wait"
            verdict = replace(verdict, detail=f"{verdict.detail}, and {jobs}")
        return replace(verdict, waiting=queue.waiting)

    def _by_quota(self, local: str, name: str, queue: ClusterQueue, tree: Tree) -> Admission:
        flavors = {
            flavor: self._attempt.objects.find(FLAVORS, flavor)
            for group in queue.groups
            for flavor in group.flavors
        }
        if missing := [flavor for flavor, found in flavors.items() if found is None]:
            return refused(f"queue {local} admits nothing: there is no ResourceFlavor {missing[0]}")
        for doubt in unsettled(self._attempt, self._as_seen(), name, queue, flavors):
            self._attempt.doubt(doubt)
        needs = []
        for index in (index for index, count in self._counts.items() if count):
            requests = self._requests(index)
            for group in queue.groups:
                if each := {r: requests.pop(r) for r in group.resources if r in requests}:
                    needs.append(Need(index, each, self._usable(index, group.flavors, flavors)))
            if uncovered := sorted(requests.keys() - {"pods"}):
                self._doubt(f"Kueue's own settings may let {uncovered[0]} pass without quota")
                return refused(f"queue {local} has no quota for {uncovered[0]}")
        if len(needs) > _MOST_NEEDS:
            raise Unread
        if self._first.queueing.sees_pods and any(
            len(n.flavors) > 1 and self._counts[n.pod_set] > 1 for n in needs
        ):
            self._doubt("Kueue admits its pods one by one or in groups, each with its own flavor")
        share_of = cache(lambda what: tree.share(name, what))
        assigner = Assigner(needs, share_of, avoids_borrowing=queue.avoids_borrowing)
        most = self._most(assigner)
        assigned = assigner.assign(self._counts)
        if assigned is None:
            return replace(self._shortage(local, name, needs, tree), max_replicas=most or 0)
        if assigner.retries:
            self._doubt("its roles fit only if Kueue goes back on its first choice of a flavor")
        if (
            queue.preempts
            and queue.preempts_before_next_flavor
            and any(len(n.flavors) > 1 for n in needs)
        ):
            self._doubt("Kueue may preempt in an earlier flavor")
        if {"", *assigned} & set(queue.checked_flavors):
            self._doubt("an admission check has the last word")
            return refused(
                f"queue {local} would reserve its quota, and wait for an admission check"
            )
        if queue.is_strict_fifo and queue.waiting:
            self._doubt("a job of a higher priority passes those that wait")
            return refused(f"queue {local} admits strictly in order")
        return replace(self._admit(name, needs, assigned, flavors), max_replicas=most)

    def _as_seen(self) -> list[Seen]:
        return [self._seen(index) for index in self._members]

    def _seen(self, index: int) -> Seen:
        pod_set, resources = self._members[index]
        written = self._attempt.workload.pod_sets[index]
        return as_kueue_sees(self._attempt, pod_set, resources, written, self._counts[index])

    def _requests(self, index: int) -> dict[str, int]:
        pod_set = self._members[index][0]
        if pod_set.claims or (pod_set.device and pod_set.device.device_class):
            self._doubt("whether Kueue charges DRA devices is one of its own settings")
        return dict(self._seen(index).resources.for_scheduler())

    def _usable(self, index: int, names: Sequence[str], flavors: Mapping[str, Flavor]) -> list[str]:
        pod_set = self._seen(index).pod_set
        terms = self._terms(pod_set)
        all_have_topology = all(flavor.topology for flavor in flavors.values())

        def has_the_topology(flavor: Flavor) -> bool:
            if not pod_set.queueing.wants_topology:
                return all_have_topology or not flavor.topology
            levels = (
                self._attempt.objects.find(TOPOLOGIES, flavor.topology) if flavor.topology else None
            )
            return levels is not None and set(pod_set.queueing.levels) <= set(levels)

        self._attempt.budget.spend(len(names) * (1 + len(terms or ())))
        return [
            n
            for n in names
            if suits(flavors[n], pod_set.choice, terms) and has_the_topology(flavors[n])
        ]

    def _terms(self, pod_set: PodSet) -> Sequence[NodeTerm] | None:
        """The node affinity that Kueue will see: the pod's own, and that of a named model."""
        workload = self._attempt.workload
        if not (pod_set.device and (workload.models or workload.min_memory_gb)):
            return pod_set.choice.terms
        rows = [row for found in usable_rows(self._attempt, pod_set)[0].values() for row in found]
        of_models = [
            t for r in rows if not r.model.through_dra for t in model_terms(self._attempt, r)
        ]
        self._attempt.budget.spend(len(of_models) * len(pod_set.choice.terms or ()))
        return both(of_models or None, pod_set.choice.terms)

    def _most(self, assigner: Assigner) -> int | None:
        if self._main not in self._counts:
            return None

        def is_refused(pods: int) -> bool:
            self._attempt.budget.spend(10 * len(self._counts) + 5 * assigner.retries)
            return assigner.assign({**self._counts, self._main: pods}) is None

        if not is_refused(MOST_PODS):
            return None
        return max(0, bisect_left(range(MOST_PODS), True, key=is_refused) - 1)

    def _shortage(self, local: str, name: str, needs: Sequence[Need], tree: Tree) -> Admission:
        limits = []
        for resource in dict.fromkeys(resource for need in needs for resource in need.each):
            asking = [need for need in needs if resource in need.each]
            requested = sum(need.each[resource] * self._counts[need.pod_set] for need in asking)
            shares = (
                tree.share(name, FlavorResource(f, resource)) for n in asking for f in n.flavors
            )
            available = max((share.available for share in shares), default=0)
            if requested > available:
                amounts = [shown(n) if resource == "cpu" else n for n in (requested, available)]
                limits.append(
                    Limit(
                        kind="ClusterQueue",
                        name=name,
                        resource=resource,
                        requested=amounts[0],
                        available=amounts[1],
                    )
                )
        if not all(need.flavors for need in needs):
            return refused(
                f"no flavor of queue {local} suits its selectors, tolerations and topology", *limits
            )
        lacks = [
            f"{in_words(r, limit.available or 0)} of the {in_words(r, limit.requested or 0)} "
            f"{noun(r)} needed"
            for limit in limits
            if (r := limit.resource)
        ]
        return refused(
            f"queue {local} has {' and '.join(lacks) or 'no flavor with room for it'}", *limits
        )

    def _admit(
        self,
        name: str,
        needs: Sequence[Need],
        assigned: Sequence[str],
        flavors: Mapping[str, Flavor],
    ) -> Admission:
        charges, main_flavor = [], None
        for need, chosen in zip(needs, assigned, strict=True):
            pod_set, flavor = self.pod_sets[need.pod_set], flavors[chosen]
            choice = replace(
                pod_set.choice,
                selector=pod_set.choice.selector + equalities(flavor.labels),
                tolerations=pod_set.choice.tolerations + flavor.tolerations,
            )
            self.pod_sets[need.pod_set] = replace(pod_set, choice=choice)
            charges += [
                (need.pod_set, QuotaKey("ClusterQueue", name, chosen, r), n)
                for r, n in need.each.items()
            ]
            if (
                need.pod_set == self._main
                and pod_set.device
                and pod_set.device.resource in need.each
            ):
                main_flavor = chosen
        counts_nodes = any(flavors[chosen].topology for chosen in assigned)
        if counts_nodes:
            self._doubt("its flavor has a topology, so Kueue places its pods by its own count")
        return Admission(flavor=main_flavor, counts_nodes=counts_nodes, charges=tuple(charges))

    def _note_what_is_unsettled(
        self, name: str, queue: ClusterQueue, tree: Tree, verdict: Admission
    ) -> None:
        family, stores = tree.family(name), self._attempt.ledger.stores
        if queue.parent and (stores[CLUSTER_QUEUES].unreadable or stores[COHORTS].unreadable):
            self._doubt("a queue or cohort that may lend to it cannot be understood")
        for above in tree.ancestors(name) or ():
            for path in cohort.unevaluated if (cohort := stores[COHORTS].get(above)) else ():
                self._attempt.doubt(unevaluated(f"{path} of the Cohort {above}"))
        if len(family.blocked) > (name in family.blocked):
            self._doubt("a job that waits in another queue of its cohort may hold back their quota")
        if verdict.admitted is False:
            if queue.preempts and family.is_in_use:
                self._doubt("Kueue may preempt other jobs to admit it")
            if self._first.queueing.may_shrink and verdict.max_replicas:
                self._doubt("Kueue may admit it with fewer pods")
