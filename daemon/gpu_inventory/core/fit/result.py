"""A fit's answer for one context."""

from typing import Any

from msgspec import Struct

from gpu_inventory.core.admission.verdict import Admission
from gpu_inventory.core.fit.in_the_way import Victim
from gpu_inventory.core.fit.reasons import OTHER_MODEL, Reason, missing_label, other_domain
from gpu_inventory.core.fit.rules import EACH_NODE
from gpu_inventory.core.fit.scan import Taker
from gpu_inventory.core.fit.search import Choice
from gpu_inventory.core.fit.selector_terms import landing_terms
from gpu_inventory.core.fit.snapshot import Snapshot
from gpu_inventory.core.fit.workload import PodSet
from gpu_inventory.core.growth.growth import Growth
from gpu_inventory.core.records import Notice, Requirement, Taint
from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.core.selectors import NodeTerm, equalities
from gpu_inventory.core.tallies import tally


class SetFit(Struct, frozen=True, kw_only=True):
    pod_set: PodSet
    """As it reaches the scheduler."""
    model: str | None
    resource: str | None
    room: int
    """For so many replicas, were it alone and had it no rules among its own pods."""
    placement: dict[str, tuple[int, Taker]]
    rejected: dict[Reason, int]
    terms: list[NodeTerm]
    assumed: tuple[Taint, ...]


class Fit(Struct, frozen=True, kw_only=True):
    fits: bool
    max_replicas: int
    sets: list[SetFit]
    main: int
    pending: int
    competing: int
    in_the_way: list[Victim]
    admission: Admission | None
    growth: Growth | None
    doubts: list[Notice]
    """Why the answer is not exact."""
    wanted: set[Resource[Any]]


def set_fit(snapshot: Snapshot, choice: Choice, index: int) -> SetFit:
    pod_set, option, outcome = choice.sets[index].pod_set, choice.option(index), choice.outcome
    model, resource = choice.models[index] or (
        None,
        pod_set.device.resource if pod_set.device else None,
    )
    more: tuple[Requirement, ...] = ()
    if pod_set.same:
        domain = choice.domains[index]
        more = (
            (Requirement(pod_set.same, "Exists"),)
            if domain is None
            else equalities({pod_set.same: domain})
        )
    if outcome.start and outcome.start[0] != EACH_NODE:
        more += equalities(dict([outcome.start]))
    has_nodes = option.groups or not pod_set.device
    return SetFit(
        pod_set=pod_set,
        model=model,
        resource=resource,
        room=outcome.candidates[index].total,
        placement=outcome.placements[index] if outcome.fits else {},
        rejected=_rejections(snapshot, choice, index),
        terms=landing_terms(snapshot, pod_set, option.groups, more) if has_nodes else [],
        assumed=tuple(sorted(option.scan.assumed, key=repr)),
    )


def _rejections(snapshot: Snapshot, choice: Choice, index: int) -> dict[Reason, int]:
    """Each node that it could have had and that takes no replica, once."""
    each, best = choice.sets[index], choice.option(index)
    rejected, takers = dict(best.scan.rejected), best.scan.takers
    taking = sum([len(taker.names) for taker in takers])
    if key := each.pod_set.same:
        values = [snapshot.nodes[n].node.labels.get(key) for taker in takers for n in taker.names]
        unlabelled = values.count(None)
        chosen = values.count(choice.domains[index]) if choice.domains[index] is not None else 0
        tally(rejected, missing_label(key), unlabelled)
        tally(rejected, other_domain(key), taking - unlabelled - chosen)
        taking = chosen
    if each.pod_set.device:
        seen = [group.members.keys() for group in best.groups]
        for option in each.by_model.values():
            own = [group.members.keys() for group in option.groups]
            if option is not best and all(a.isdisjoint(b) for a in own for b in seen):
                seen += own
                for reason, nodes in option.scan.rejected.items():
                    tally(rejected, reason, nodes)
        unexplained = len(snapshot.ledger.view.accelerator_uids) - sum(rejected.values()) - taking
        tally(rejected, OTHER_MODEL, max(0, unexplained))
    return rejected
