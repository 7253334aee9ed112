"""One pod set tried on each model that it may have, and narrowed to where its pods must stay."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from gpu_inventory.core.fit.arrangement import Candidate
from gpu_inventory.core.fit.filters import filters_for
from gpu_inventory.core.fit.filters.base import Job
from gpu_inventory.core.fit.filters.node_selector import selected
from gpu_inventory.core.fit.options import offered
from gpu_inventory.core.fit.scan import Scan, Scanner, Taker
from gpu_inventory.core.fit.selector_terms import landing_terms
from gpu_inventory.core.fit.snapshot import Snapshot
from gpu_inventory.core.fit.workload import PodSet
from gpu_inventory.core.records import Notice
from gpu_inventory.core.view import Group

ModelKey = tuple[str, str] | None
"""A model's name and the resource that it comes through. None is for a set that needs none."""


@dataclass
class Option:
    groups: list[Group]
    scan: Scan
    candidate: Candidate


@dataclass
class SetOptions:
    pod_set: PodSet
    by_model: dict[ModelKey, Option] = field(default_factory=dict)
    selectable: set[ModelKey] = field(default_factory=set)
    """The models of which its own selectors leave it a node."""
    if_it_fails: list[Notice] = field(default_factory=list)

    def option(self, model: ModelKey) -> Option:
        return self.by_model.get(model) or Option([], Scan(), Candidate(self.pod_set, [], []))

    def anywhere(self, like: Candidate) -> Candidate:
        """As the scheduler sees it, which knows nothing of models."""
        takers = [taker for option in self.by_model.values() for taker in option.scan.takers]
        return Candidate(self.pod_set, takers, like.rules)


def options_for(snapshot: Snapshot, pod_sets: Sequence[PodSet], index: int) -> SetOptions:
    pod_set, found = pod_sets[index], SetOptions(pod_sets[index])
    job = Job(snapshot, pod_sets, index)
    filters = filters_for(job)
    wanted: dict[ModelKey, list[Group]] = {None: []}
    if pod_set.device:
        by_model, unasked = offered(snapshot, pod_set)
        wanted = {**by_model}  # type: ignore[dict-item]
        for group in unasked:
            if Scanner(job, filters).scan([group]).takers:
                detail = f"the scheduler could put it on {group.model.name}; ask for that model"
                found.if_it_fails.append(Notice("fraction", detail))
    own_choice = selected(snapshot, pod_set) if len(pod_sets) > 1 else None
    for model, groups in wanted.items():
        if groups and pod_set.spread and snapshot.workload.is_pinned:
            # A spread counts only the nodes that the pod's affinity allows.
            terms = tuple(landing_terms(snapshot, pod_set, groups, ()))
            pinned = replace(pod_set, choice=replace(pod_set.choice, terms=terms))
            job = Job(snapshot, [*pod_sets[:index], pinned, *pod_sets[index + 1 :]], index)
            filters = filters_for(job)
        scan = Scanner(job, filters).scan(groups if model else None)
        if scan.assumed and not model:
            # A helper keeps off the accelerators' tainted nodes, as long as it has room elsewhere.
            strict = Job(snapshot, pod_sets, index, assumes_tolerations=False)
            plain = Scanner(strict, filters_for(strict)).scan(None)
            if Candidate(pod_set, plain.takers, []).total >= pod_set.replicas:
                scan = plain
        rules = [rule for each in filters for rule in each.rules]
        takers = (
            _whole_slices(snapshot, scan.takers, *pod_set.slices) if pod_set.slices else scan.takers
        )
        found.by_model[model] = Option(groups, scan, Candidate(pod_set, takers, rules))
        if own_choice is None or any(not own_choice.isdisjoint(g.members) for g in groups):
            found.selectable.add(model)
    return found


def by_domain(
    snapshot: Snapshot, takers: Sequence[Taker], key: str
) -> dict[str | None, list[Taker]]:
    domains: dict[str | None, list[Taker]] = {}
    nodes = snapshot.nodes
    for taker in takers:
        snapshot.effort.spend(1 + len(taker.names) // 4)
        parts: dict[str | None, list[str]] = {}
        for name in taker.names:
            parts.setdefault(nodes[name].node.labels.get(key), []).append(name)
        for value, names in parts.items():
            domains.setdefault(value, []).append(replace(taker, names=names))
    return domains


def _whole_slices(snapshot: Snapshot, takers: Sequence[Taker], key: str, size: int) -> list[Taker]:
    """Each domain keeps room for a whole number of slices."""
    kept = []
    for value, alike in by_domain(snapshot, takers, key).items():
        total = sum(taker.room * len(taker.names) for taker in alike)
        left = 0 if value is None else total - total % size
        for taker in alike:
            for name in taker.names:
                if room := min(left, taker.room):
                    kept.append(replace(taker, names=[name], room=room))
                    left -= room
    return kept
