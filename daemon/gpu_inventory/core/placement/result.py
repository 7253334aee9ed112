"""A fit's answer for one context."""

from typing import Any

from msgspec import Struct

from gpu_inventory.core.admission.result import Admission
from gpu_inventory.core.basics.records import Notice, Requirement, Taint
from gpu_inventory.core.basics.rejections import OTHER_MODEL, Rejection, missing_label, other_domain
from gpu_inventory.core.basics.selectors import NodeTerm, equalities
from gpu_inventory.core.basics.tallies import tally
from gpu_inventory.core.explain.in_the_way import Victim
from gpu_inventory.core.growth.growth import Growth
from gpu_inventory.core.placement.rules import EACH_NODE
from gpu_inventory.core.placement.scan import NodeGroup
from gpu_inventory.core.placement.search import SearchResult
from gpu_inventory.core.placement.selector_terms import landing_terms
from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.core.workload.attempt import Snapshot
from gpu_inventory.core.workload.pod_sets import PodSet


class SetFit(Struct, frozen=True, kw_only=True):
    pod_set: PodSet
    """As it reaches the scheduler."""
    model: str | None
    resource: str | None
    room: int
    """For so many replicas, were it alone and had it no rules among its own pods."""
    placement: dict[str, tuple[int, NodeGroup]]
    rejected: dict[Rejection, int]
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


def set_fit(snapshot: Snapshot, choice: SearchResult, index: int) -> SetFit:
    pod_set, option, placement = choice.sets[index].pod_set, choice.option(index), choice.placement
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
    if placement.start and placement.start[0] != EACH_NODE:
        more += equalities(dict([placement.start]))
    has_nodes = option.rows or not pod_set.device
    return SetFit(
        pod_set=pod_set,
        model=model,
        resource=resource,
        room=placement.feasibles[index].total,
        placement=placement.by_set[index] if placement.fits else {},
        rejected=_rejections(snapshot, choice, index),
        terms=landing_terms(snapshot, pod_set, option.rows, more) if has_nodes else [],
        assumed=tuple(sorted(option.scan.assumed, key=repr)),
    )


def _rejections(snapshot: Snapshot, choice: SearchResult, index: int) -> dict[Rejection, int]:
    """Each node that it could have had and that takes no replica, once."""
    each, best = choice.sets[index], choice.option(index)
    rejected, groups = dict(best.scan.rejected), best.scan.groups
    taking = sum([len(group.names) for group in groups])
    if key := each.pod_set.same:
        values = [snapshot.nodes[n].node.labels.get(key) for group in groups for n in group.names]
        unlabelled = values.count(None)
        chosen = values.count(choice.domains[index]) if choice.domains[index] is not None else 0
        tally(rejected, missing_label(key), unlabelled)
        tally(rejected, other_domain(key), taking - unlabelled - chosen)
        taking = chosen
    if each.pod_set.device:
        seen = [row.members.keys() for row in best.rows]
        for option in each.by_model.values():
            own = [row.members.keys() for row in option.rows]
            if option is not best and all(a.isdisjoint(b) for a in own for b in seen):
                seen += own
                for reason, nodes in option.scan.rejected.items():
                    tally(rejected, reason, nodes)
        unexplained = len(snapshot.ledger.view.accelerator_uids) - sum(rejected.values()) - taking
        tally(rejected, OTHER_MODEL, max(0, unexplained))
    return rejected
