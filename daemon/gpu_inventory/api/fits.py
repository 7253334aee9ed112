"""A fit's answer across contexts."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec import UNSET, Struct
from msgspec.structs import replace

from gpu_inventory.api import fit_bodies
from gpu_inventory.api.fit_results import context_fit, pod_sets_as_read, unknown_fit
from gpu_inventory.api.inventory import absent_models
from gpu_inventory.api.questions import Question
from gpu_inventory.api.state import ContextState, FleetState
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.fit import SEARCH_STEPS, as_scheduled, fit
from gpu_inventory.core.growth.pools import Pools
from gpu_inventory.core.placement.result import Fit
from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.core.workload.attempt import Snapshot
from gpu_inventory.workloads.pinning import pinned

_EXACT_YES, _YES, _COULD_GROW, _NOT_EXACT_ENOUGH, _NO, _NOT_LIVE = range(6)
_LEAST_SEARCH_STEPS = 2000
_MOST_EXPLAINED = 5
"""Only the best contexts say who is in the way, which costs many times what their no does."""


class JudgedContext(NamedTuple):
    """One context's answer."""

    rank: tuple[int, int, int]
    context: ContextState
    fit: Fit | None
    body: fit_bodies.ContextFit


class FleetFit(Struct):
    body: fit_bodies.FitAnswer
    best: JudgedContext
    wanted: Mapping[str, set[Resource[Any]]]
    """By context, what the answer would have read had it been watched."""
    ends_a_wait: bool


def answer(fleet_state: FleetState, question: Question) -> fit_bodies.FitAnswer:
    return judge(fleet_state, question).body


def judge(
    fleet_state: FleetState, question: Question, *, explains: bool = True, grows: bool = True
) -> FleetFit:
    """While a fit waits, it leaves out who is in the way, and growth unless that ends the wait."""
    selection = fleet_state.select(question.contexts, "contexts")
    steps = max(_LEAST_SEARCH_STEPS, SEARCH_STEPS // len(selection.contexts))
    # A hold writes the store anew, or fails.
    doubt = None if question.hold_seconds else fleet_state.holds_doubt
    if question.key is not None and not fleet_state.is_asked_again(question.key):
        question = replace(question, key=None)
    one = partial(_remembered, question=question, steps=steps, doubt=doubt, grows=grows)
    is_few = len(selection.contexts) <= _MOST_EXPLAINED
    found = [one(context, explains=explains and is_few) for context in selection.contexts]
    found.sort(key=lambda judged: judged.rank)
    if explains and not is_few:
        for index, judged in enumerate(found[:_MOST_EXPLAINED]):
            if judged.body.fits is False:
                found[index] = one(judged.context, explains=True)
    best, bodies = found[0], [judged.body for judged in found]

    fits: bool | None = True
    deciding = bodies[:1]
    if not best.body.fits:
        is_known = selection.complete and all(body.fits is False for body in bodies)
        fits, deciding = False if is_known else None, [b for b in bodies if b.state == "live"]
    warnings = [
        *selection.warnings,
        *question.warnings,
        *absent_models(selection.contexts, question.workload.models),
        *(warning for body in deciding for warning in body.warnings),
    ]
    if best.fit:
        pod_sets, main = [(s.pod_set, s.resource) for s in best.fit.sets], best.fit.main
    else:
        as_read, main = as_scheduled(Snapshot(best.context.ledger, question.workload))
        pod_sets = [(pod_set, None) for pod_set in as_read]
    body = fit_bodies.FitAnswer(
        revision=fleet_state.revision,
        complete=selection.complete,
        warnings=list(dict.fromkeys(warnings)),
        fits=fits,
        exact=fits is not None and all(body.exact for body in deciding),
        replicas=pod_sets[main][0].replicas,
        pod_sets=pod_sets_as_read(pod_sets, best.context.ledger.naming),
        contexts=bodies,
    )
    if question.workload.is_pinned and question.hold_seconds is None:
        body = with_manifest(body, best, question, None)
    wanted = {each.context.name: each.fit.wanted for each in found if each.fit and each.fit.wanted}
    return FleetFit(
        body, best, wanted, bool(fits) or (question.grow and best.rank[0] == _COULD_GROW)
    )


def with_manifest(
    body: fit_bodies.FitAnswer, best: JudgedContext, question: Question, hold_id: str | None
) -> fit_bodies.FitAnswer:
    if not (question.manifest and body.fits and best.fit):
        return replace(body, manifest=None if question.manifest else UNSET)
    ledger = best.context.ledger
    roles = question.manifest.contents(ledger).roles
    manifest, warnings = pinned(
        question.manifest.written, roles, best.fit, ledger.view.nodes, hold_id
    )
    first = replace(best.body, warnings=best.body.warnings + warnings)
    return replace(
        body,
        manifest=manifest,
        warnings=body.warnings + warnings,
        contexts=[first, *body.contexts[1:]],
    )


def _remembered(
    context: ContextState,
    question: Question,
    steps: int,
    doubt: Notice | None,
    *,
    explains: bool,
    grows: bool,
) -> JudgedContext:
    if context.state != "live":
        return JudgedContext((_NOT_LIVE, 0, 0), context, None, unknown_fit(context))
    pools = context.pools if grows or question.grow else None
    compute = partial(_judged, context, question, steps, doubt, pools, explains=explains)
    if question.key is None:
        return compute()
    return context.cached((question.key, explains, doubt, pools), compute)


def _judged(
    context: ContextState,
    question: Question,
    steps: int,
    doubt: Notice | None,
    pools: Pools | None,
    *,
    explains: bool,
) -> JudgedContext:
    ledger, workload, wanted = context.ledger, question.workload, set[Resource[Any]]()
    if question.manifest and (contents := question.manifest.contents(ledger)).wanted:
        workload, wanted = (
            replace(workload, pod_sets=contents.pod_sets),
            contents.wanted - ledger.known,
        )
    result = fit(ledger, workload, pools=pools, search_steps=steps, explains=explains)
    result.wanted.update(wanted)
    if doubt and result.fits:
        result.doubts.append(doubt)
    body, admission = context_fit(context, result), result.admission
    if not result.fits:
        rank = _COULD_GROW if result.growth and result.growth.possible else _NO
        return JudgedContext((rank, 0, -result.max_replicas), context, result, body)
    rank = _YES if result.doubts else _EXACT_YES
    if question.exact_only and (result.doubts or (admission and admission.unchecked)):
        rank, body = _NOT_EXACT_ENOUGH, replace(body, fits=None)
        if admission and admission.unchecked:
            unread = " and ".join(admission.unchecked)
            body.warnings = [
                *body.warnings,
                Notice(Reason.UNCHECKED, f"its {unread} cannot be read"),
            ]
    waiting = admission.waiting or 0 if admission else 0
    return JudgedContext(
        (rank, result.competing + waiting, -result.max_replicas), context, result, body
    )
