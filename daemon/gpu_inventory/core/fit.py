"""Where a job fits in one context: a pure function of its ledger."""

import heapq
from collections.abc import Iterable
from operator import itemgetter

from gpu_inventory.core.filters import Member, NodeFilter, Rejection, Taker
from gpu_inventory.core.job import Fit, Job
from gpu_inventory.core.landing import both, model_terms, named_terms
from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.pending import asked_for
from gpu_inventory.core.records import Notice, Requirement
from gpu_inventory.core.selectors import NodeTerm, equalities, satisfies
from gpu_inventory.core.tallies import tally
from gpu_inventory.core.text import is_glob
from gpu_inventory.core.view import Group

_DRA = Notice(
    "dra", "these devices come through DRA, whose classes and selectors are not evaluated"
)
_REPELLED = Notice(
    "pod_anti_affinity", "the anti-affinity of a running pod may keep it away, and is not evaluated"
)


class _Option:
    """The job tried on the nodes of one model, or on every node if it needs no accelerator."""

    def __init__(self, ledger: Ledger, job: Job, group: Group | None, resource: str | None) -> None:
        self.group = group
        self.resource = resource or (group.model.resource if group else None)
        self.through_dra = group is not None and group.model.label is None
        nodes = ledger.view.nodes
        members: Iterable[Member] = (
            group.members.values() if group else [(view, None) for view in nodes.values()]
        )
        main = (self.resource or "", job.count or dict(job.requests).get(resource or "", 1))
        others = tuple(pair for pair in job.requests if pair[0] != resource)
        node_filter = NodeFilter(ledger, job)
        takers, self.rejected = node_filter.scan(members, main, others)

        domains: dict[str | None, list[Taker]] = {None: takers}
        if job.same:
            domains = {}
            for taker in takers:
                domains.setdefault(nodes[taker[1]].node.labels.get(job.same), []).append(taker)
            tally(self.rejected, ("missing_label", None), len(domains.pop(None, ())))

        totals = {value: sum(map(itemgetter(2), found)) for value, found in domains.items()}
        self.domain = min(totals, key=lambda value: (-totals[value], value or ""), default=None)
        self.max_replicas = totals.get(self.domain, 0)
        self.takers = domains.get(self.domain, [])
        self.takers_elsewhere = sum(map(len, domains.values())) - len(self.takers)
        self.doubts = list(node_filter.doubts)


def fit(ledger: Ledger, job: Job) -> Fit:
    resource = _manifest_resource(ledger, job)
    doubts = list(job.unevaluated)
    if (
        job.count is None
        and resource is None
        and not (job.has_claims or job.models or job.resource)
    ):
        options = [_Option(ledger, job, None, None)]
    else:
        wanted, fractions = _groups(ledger, job, resource)
        options = [_Option(ledger, job, group, resource) for group in wanted]
        if not any(option.max_replicas >= job.replicas for option in options):
            doubts += [
                Notice("fraction", f"the scheduler could put it on {name}; ask for that model")
                for group in fractions
                if _Option(ledger, job, group, resource).max_replicas and (name := group.model.name)
            ]

    best = max(
        options,
        key=lambda o: (o.max_replicas >= job.replicas and not o.through_dra, o.max_replicas),
        default=None,
    )
    rejected = _rejections(ledger, options, best)
    if best is None:
        resource = resource or job.resource
        return Fit(None, resource, 0, _pending(ledger, resource), [], [], rejected, doubts)

    fits = best.max_replicas >= job.replicas
    for option in [best] if fits else options:
        doubts += option.doubts
    if best.through_dra:
        doubts.append(_DRA)
    if best.max_replicas and _is_repelled(ledger, job):
        doubts.append(_REPELLED)
    return Fit(
        model=best.group.model.name if best.group else None,
        resource=best.resource,
        max_replicas=best.max_replicas,
        pending=_pending(ledger, best.resource),
        terms=_terms(ledger, job, best),
        placement=_place(best.takers, job.replicas) if fits else [],
        rejected=rejected,
        doubts=list(dict.fromkeys(doubts)),
    )


def may_fit(ledger: Ledger, job: Job) -> bool:
    """False if the sums alone rule the job out. Costs nothing for each node."""
    if job.count is None:
        return True
    return any(
        group.free + group.unavailable + job.preempt * group.preemptible >= job.count * job.replicas
        for group in _groups(ledger, job, None)[0]
    )


def _manifest_resource(ledger: Ledger, job: Job) -> str | None:
    """The accelerator that a manifest asks for. Any further ones count as plain resources."""
    names = [name for name, _ in job.requests if ledger.naming.resource(name)]
    return job.resource if job.resource in names else names[0] if names else None


def _groups(ledger: Ledger, job: Job, requested: str | None) -> tuple[list[Group], list[Group]]:
    """The rows that may serve the job, and the slices and shares that it did not ask for."""
    naming = ledger.naming
    resource = requested or job.resource
    rule = naming.resource(resource) if resource else None
    if requested and job.resource not in (None, requested):
        return [], []
    wanted, fractions = [], []
    for _, group in sorted(ledger.view.groups.items()):
        model = group.model
        if resource:
            if model.resource != resource and not (rule and model.resource in rule.same_chips_as):
                continue
        elif job.count is None and (model.label is not None or not job.has_claims):
            continue
        patterns = [pattern for pattern in job.models if naming.selects([pattern], model.name)]
        if not (patterns if job.models else resource or model.is_gpu):
            continue
        # `A100*` covers the whole card too, so it is not a request for slices of it.
        named = any(not is_glob(p) or not naming.selects([p], model.card) for p in patterns)
        if model.kind == "whole" or named or (rule and rule.kind != "whole"):
            wanted.append(group)
        elif requested:
            fractions.append(group)
    if fractions and (job.selector or job.terms or job.node_name):
        selects = NodeFilter(ledger, job).selects
        if not any(selects(view.node) for group in wanted for view, _ in group.members.values()):
            return wanted + fractions, []  # Its own selectors leave it nothing else.
    return wanted, fractions


def _rejections(
    ledger: Ledger, options: list[_Option], best: _Option | None
) -> dict[Rejection, int]:
    """Each accelerator node that takes no replica, once."""
    rejected = dict(best.rejected) if best else {}
    if best:
        tally(rejected, ("other_domain", None), best.takers_elsewhere)
    if best is None or best.group:
        seen = set(best.group.members) if best and best.group else set()
        for option in options:
            if option is not best and option.group and seen.isdisjoint(option.group.members):
                seen.update(option.group.members)
                for reason, nodes in option.rejected.items():
                    tally(rejected, reason, nodes)
        explained = sum(rejected.values()) + (len(best.takers) if best else 0)
        tally(rejected, ("other_model", None), len(ledger.view.accelerator_uids) - explained)
    return rejected


def _pending(ledger: Ledger, resource: str | None) -> int:
    return sum(a.each * a.pods for a in asked_for(ledger) if a.resource == resource and not a.gated)


def _is_repelled(ledger: Ledger, job: Job) -> bool:
    labels = dict(job.labels)
    return any(
        (
            job.namespace is None
            or term.namespace_selector is not None
            or job.namespace in term.namespaces
        )
        and term.selector is not None
        and satisfies(labels, term.selector)
        for traits in ledger.pods.by_traits
        for term in traits.repels
    )


def _terms(ledger: Ledger, job: Job, option: _Option) -> list[NodeTerm]:
    pinned = equalities(ledger.rules.node_selector)
    if job.same and option.domain is None:
        pinned += (Requirement(job.same, "Exists"),)
    elif job.same and option.domain is not None:
        pinned += equalities({job.same: option.domain})
    pins = [NodeTerm(pinned)] if pinned else None
    if option.group and option.through_dra:
        return both(named_terms(option.group, job.terms), pins) or []
    terms = model_terms(ledger.view, option.group) if option.group else None
    return both(both(terms, pins), None if job.terms is None else list(job.terms)) or []


def _place(takers: list[Taker], replicas: int) -> list[tuple[str, int]]:
    """Best fit: the fullest nodes first, so that empty ones stay empty."""
    placement = []
    for _, name, room in heapq.nsmallest(replicas, takers):
        placement.append((name, min(room, replicas)))
        replicas -= room
        if replicas <= 0:
            break
    return placement
