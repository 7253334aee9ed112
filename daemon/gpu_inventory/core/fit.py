"""A fit from start to end: the API server, the queue, the nodes, and what else could help."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.admission.admit import admit
from gpu_inventory.core.admission.limit_ranges import with_limit_ranges
from gpu_inventory.core.admission.result import Admission
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.explain.competition import pending_and_competing
from gpu_inventory.core.explain.in_the_way import Victim, evicted_for, would_make_room
from gpu_inventory.core.growth.growth import growth_for
from gpu_inventory.core.growth.pools import Pools
from gpu_inventory.core.holds.room import clear_of_other_holds
from gpu_inventory.core.placement.doubts import add_context_doubts
from gpu_inventory.core.placement.models import offered
from gpu_inventory.core.placement.result import Fit, set_fit
from gpu_inventory.core.placement.search import SearchResult, search
from gpu_inventory.core.workload.attempt import Snapshot, TooCostly
from gpu_inventory.core.workload.pod_sets import PodSet, Workload
from gpu_inventory.core.workload.steps.claims import with_claims
from gpu_inventory.core.workload.steps.devices import with_device
from gpu_inventory.core.workload.steps.priority import with_priority
from gpu_inventory.core.workload.steps.runtime_class import with_runtime_class

STEPS = (with_priority, with_runtime_class, with_limit_ranges, with_device, with_claims)
SEARCH_STEPS = 40_000

_MAY_PREEMPT = Notice(
    Reason.MAY_PREEMPT, "the scheduler could make room by evicting pods of a lower priority"
)
_NOMINATED = Notice(
    Reason.PRIORITY_CLASS, "pods are nominated for nodes, and its roles differ in priority"
)
_EVICTION_WITH_RULES = Notice(
    Reason.PREEMPTION,
    "the scheduler evicts on one node at a time, which its affinity or spread may prevent",
)
_HIGHEST_PRIORITY = 1_000_000_000


def fit(
    ledger: Ledger,
    workload: Workload,
    *,
    pools: Pools | None = None,
    search_steps: int = SEARCH_STEPS,
    explains: bool = True,
) -> Fit:
    """Without `explains`, a no does not say who is in the way or whom it could evict."""
    snapshot = Snapshot(ledger, workload, search_steps)
    first = workload.pod_sets[0]
    resources = []
    if first.namespace and first.device and not workload.resource:
        # Quotas go by resource, so a request by count is tried through each that it could use.
        resources = sorted({resource for _, resource in offered(snapshot, first).wanted})
        resources = resources or sorted(pools.resources if pools else ())[:1]
    if not resources:
        return _fit(snapshot, pools, explains=explains)
    fits = [
        _fit(
            Snapshot(ledger, replace(workload, resource=name), search_steps),
            pools,
            explains=explains,
        )
        for name in resources
    ]
    best = max(fits, key=lambda one: (one.fits, one.fits and not one.doubts, one.max_replicas))
    doubts = (
        best.doubts if best.fits else list(dict.fromkeys(d for one in fits for d in one.doubts))
    )
    return replace(best, doubts=doubts, wanted=set().union(*(one.wanted for one in fits)))


def as_scheduled(snapshot: Snapshot) -> tuple[list[PodSet], int]:
    """The pod sets as they reach a queue or the scheduler, and which is the main one."""
    workload, pod_sets = snapshot.workload, []
    for pod_set in workload.pod_sets:
        for doubt in pod_set.doubts:
            snapshot.doubt(doubt)
        for step in STEPS:
            pod_set = step(pod_set, snapshot)
        pod_sets.append(pod_set)
    main = max(
        range(len(pod_sets)), key=lambda i: (pod_sets[i].devices_in_all, bool(pod_sets[i].replicas))
    )
    if workload.replicas:
        queueing = replace(pod_sets[main].queueing, replicas=None)
        pod_sets[main] = replace(pod_sets[main], replicas=workload.replicas, queueing=queueing)
    for index, pod_set in enumerate(pod_sets) if workload.same else ():
        if pod_set.device or not pod_sets[main].device:
            if pod_set.same not in (None, workload.same):
                snapshot.doubt(
                    Notice(
                        Reason.TOPOLOGY, f"its own required topology, {pod_set.same}, is replaced"
                    )
                )
            pod_sets[index] = replace(pod_set, same=workload.same, same_group="")
    return pod_sets, main


def _fit(snapshot: Snapshot, pools: Pools | None, *, explains: bool) -> Fit:
    pod_sets, main = as_scheduled(snapshot)
    admission, pod_sets = admit(snapshot, pod_sets, main)
    _add_nominated(snapshot, pod_sets)
    choice, in_the_way = _place(snapshot, pod_sets, main)
    if snapshot.workload.is_held and choice.placement.fits and not in_the_way:
        choice = clear_of_other_holds(snapshot, choice, main)
    placement = choice.placement
    add_context_doubts(snapshot, pod_sets, choice)
    if admission and admission.counts_nodes:
        admission = admission.within(placement.max_replicas, has_room=placement.fits)
    is_refused = admission is not None and admission.admitted is False
    max_replicas = _within_admission(placement.max_replicas, admission)
    sets = [set_fit(snapshot, choice, index) for index in range(len(pod_sets))]
    growth = None
    if not placement.fits and not is_refused and explains:
        # These only add to a no, which stands without them.
        with suppress(TooCostly):
            in_the_way = _in_the_way(snapshot, choice, main)
    if not placement.fits and not is_refused:
        _note_preemption(snapshot, pod_sets, main)
    if pools and (is_refused or not placement.fits):
        growth = growth_for(snapshot, pod_sets, main, pools, is_refused=is_refused)
    if is_refused:
        sets, in_the_way = [replace(each, placement={}) for each in sets], []

    fits = placement.fits and not is_refused
    doubts = [
        d for d, only_lowers in snapshot.doubts.items() if fits or max_replicas or not only_lowers
    ]
    pending, competing = pending_and_competing(snapshot, sets[main].resource, sets[main].placement)
    return Fit(
        fits=fits,
        max_replicas=max_replicas,
        sets=sets,
        main=main,
        pending=pending,
        competing=competing,
        in_the_way=in_the_way,
        admission=admission,
        growth=growth,
        doubts=list(dict.fromkeys([*doubts, *choice.doubts])),
        wanted=snapshot.wanted,
    )


def _within_admission(room: int, admission: Admission | None) -> int:
    if admission is None or admission.max_replicas is None:
        return room
    return min(room, admission.max_replicas)


def _priority(pod_sets: Sequence[PodSet], unknown: int) -> int:
    return min(unknown if pod_set.priority is None else pod_set.priority for pod_set in pod_sets)


def _add_nominated(snapshot: Snapshot, pod_sets: Sequence[PodSet]) -> None:
    """A nominated pod is in the way of equal and lower priorities. No pod is in its own."""
    pods, own = snapshot.ledger.pods, set()
    for key, uid in filter(None, (pod_set.live_pod for pod_set in pod_sets)):
        if (pod := pods.get(key)) and not (pod.detail and pod.detail.uid != uid):
            own.add(key)
            if not (snapshot.workload.preempt and pod.preemptible):
                snapshot.take(key, pod)
    priority = _priority(pod_sets, 0)
    for node, nominees in pods.nominated.items():
        for key, pod in nominees.items():
            if (
                key not in own
                and pod.priority >= priority
                and not (snapshot.workload.preempt and pod.preemptible)
            ):
                snapshot.expect(replace(pod, node=node))
    if snapshot.expected and len({pod_set.priority for pod_set in pod_sets}) > 1:
        snapshot.doubt(_NOMINATED)


def _evicting(snapshot: Snapshot, pod_sets: Sequence[PodSet], priority: int | None) -> Snapshot:
    fork = snapshot.fork()
    if snapshot.workload.preempt:
        fork.free_preemptible()
    preempts = all(pod_set.preempts for pod_set in pod_sets)
    if (
        priority is not None
        and preempts
        and any(p < priority for p in snapshot.ledger.pods.priorities)
    ):
        fork.evict_below(priority)
    return fork


def _place(
    snapshot: Snapshot, pod_sets: Sequence[PodSet], main: int
) -> tuple[SearchResult, list[Victim]]:
    workload = snapshot.workload
    if not (workload.preempt or workload.preempt_by_priority):
        return search(snapshot, pod_sets, main), []
    priority = _priority(pod_sets, 0) if workload.preempt_by_priority else None
    evicting = _evicting(snapshot, pod_sets, priority)
    choice, victims = search(evicting, pod_sets, main), []
    if choice.placement.fits:
        victims = evicted_for(snapshot, evicting, choice)
    if victims and (plain := search(snapshot.fork(), pod_sets, main)).placement.fits:
        # Nobody is evicted while there is room.
        if plain.models == choice.models:
            plain.placement.max_replicas = choice.placement.max_replicas
        choice, victims = plain, []
    has_rules = any(s.attracts or s.spread or s.traits.repels for s in pod_sets)
    if priority is not None and evicting.evicts and (has_rules or snapshot.ledger.pods.repelling):
        snapshot.doubt(_EVICTION_WITH_RULES)
    snapshot.doubts |= evicting.doubts
    return choice, victims


def _note_preemption(snapshot: Snapshot, pod_sets: Sequence[PodSet], main: int) -> None:
    priority = max(_priority([pod_set], _HIGHEST_PRIORITY) for pod_set in pod_sets)
    is_done = snapshot.workload.preempt_by_priority and priority == _priority(pod_sets, 0)
    if is_done or not any(other < priority for other in snapshot.ledger.pods.priorities):
        return
    preempting = [pod_set for pod_set in pod_sets if pod_set.preempts]
    try:
        if (
            preempting
            and search(_evicting(snapshot, preempting, priority), pod_sets, main).placement.fits
        ):
            snapshot.doubt(_MAY_PREEMPT)
    except TooCostly:
        snapshot.doubt(_MAY_PREEMPT)


def _in_the_way(snapshot: Snapshot, choice: SearchResult, main: int) -> list[Victim]:
    """Each model is tried, and a list is given only if the workload then really fits."""
    each, pod_sets, ways = choice.sets[main], [each.pod_set for each in choice.sets], []
    workload = snapshot.workload
    if workload.preempt or workload.preempt_by_priority:
        return []
    for model, option in each.by_model.items():
        is_chosen = model == choice.models[main]
        has = choice.placement.max_replicas if is_chosen else option.feasible.total
        for more in range(min(len(pod_sets), 3)):  # The other roles may need room too.
            lacking = each.pod_set.replicas - has + more
            snapshot.effort.spend(4000)
            victims = would_make_room(snapshot, each.pod_set, option.scan, lacking)
            fork = snapshot.fork()
            for victim in victims:
                fork.take(victim.key, victim.pod)
            if victims and search(fork, pod_sets, main).placement.fits:
                ways.append(victims)
                break
    return min(ways, key=lambda way: sum(victim.devices for victim in way), default=[])
