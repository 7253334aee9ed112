"""A fit request, and its answer across contexts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET, Struct, structs

from gpu_inventory.api import bodies
from gpu_inventory.api.inventory import absent_models
from gpu_inventory.api.manifest import job_from_manifest
from gpu_inventory.api.queries import FitQuery, FitRequest
from gpu_inventory.api.state import ContextState, FleetState
from gpu_inventory.core.errors import InputError
from gpu_inventory.core.fit import fit
from gpu_inventory.core.job import Job
from gpu_inventory.core.quantity import QuantityError, parse_amount
from gpu_inventory.core.records import Notice, Requirement
from gpu_inventory.core.selectors import equalities
from gpu_inventory.core.validation import convert

# With this hook a number out of range is infinite, and validation can name its field.
_JSON = msgspec.json.Decoder(float_hook=float)


class Question(Struct, frozen=True):
    job: Job
    contexts: tuple[str, ...]
    wait_seconds: float


def question_from_body(body: bytes) -> Question:
    try:
        written = _JSON.decode(body)
    except RecursionError:
        raise InputError("the body nests too deeply to be a fit request") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        example = '{"model": "H100", "count": 8}'
        raise InputError(f"the body is not JSON ({error}); send one like {example}") from None
    request = convert(written, FitRequest)
    request.check_globs()
    return _question(request)


def question_from_query(query: FitQuery) -> Question:
    fields: dict[str, Any] = structs.asdict(query)
    fields["contexts"] += fields.pop("context")
    return _question(FitRequest(**fields))


def _question(request: FitRequest) -> Question:
    if request.manifest is not None:
        for name in ("count", "cpu", "memory", "node_selector", "tolerations"):
            if getattr(request, name) not in (None, {}, ()):
                raise InputError("a manifest already says this; send one or the other", name)
        job = job_from_manifest(request.manifest, validate=request.validate)
    elif request.count is None:
        raise InputError("say how many devices one replica needs, or send a manifest", "count")
    else:
        amounts = [(name, _amount(name, getattr(request, name))) for name in ("cpu", "memory")]
        job = Job(
            requests=(*(pair for pair in amounts if pair[1]), ("pods", 1)),
            count=request.count,
            selector=equalities(request.node_selector),
            tolerations=request.tolerations,
        )
    job = structs.replace(
        job,
        replicas=request.replicas or job.replicas,
        models=(request.model,) if isinstance(request.model, str) else request.model or (),
        resource=request.resource,
        same=request.same,
        preempt=request.preempt,
        priority=job.priority if request.priority is None else request.priority,
    )
    return Question(job, request.contexts, request.wait_seconds)


def _amount(name: str, value: object) -> int:
    try:
        return 0 if value is None else parse_amount(name, value)
    except QuantityError as error:
        raise InputError(str(error), name) from None


def answer(fleet_state: FleetState, question: Question) -> bodies.FitAnswer:
    job = question.job
    selection = fleet_state.select(question.contexts, "contexts")
    found = [
        c.cached(job, partial(_context_fit, c, job)) if c.state == "live" else _unknown(c)
        for c in selection.contexts
    ]
    found.sort(
        key=lambda c: (
            c.fits is None,
            not c.fits,
            c.pending if c.fits else 0,
            -(c.max_replicas or 0),
        )
    )
    fits = True if found[0].fits else False if selection.complete else None
    warnings = selection.warnings + absent_models(selection.contexts, job.models)
    if found[0].fits is not None:
        warnings += found[0].warnings
    return bodies.FitAnswer(
        fleet_state.revision,
        selection.complete,
        warnings,
        fits,
        found[0].exact,
        job.replicas,
        found,
    )


def _unknown(context: ContextState) -> bodies.ContextFit:
    cause = f": {context.error.detail}" if context.error else ""
    warnings = [Notice("not_live", f"the context is {context.state}{cause}")]
    return bodies.ContextFit(
        context.name, context.state, None, False, warnings, None, None, None, None, [], [], []
    )


def _context_fit(context: ContextState, job: Job) -> bodies.ContextFit:
    result = fit(context.ledger, job)
    rejected = sorted(result.rejected.items(), key=lambda item: (-item[1], str(item[0])))
    return bodies.ContextFit(
        name=context.name,
        state="live",
        fits=result.max_replicas >= job.replicas,
        exact=not result.doubts,
        warnings=result.doubts,
        model=result.model,
        resource=result.resource,
        max_replicas=result.max_replicas,
        pending=result.pending,
        node_selector_terms=[
            bodies.SelectorTerm(_written(term.expressions) or UNSET, _written(term.fields) or UNSET)
            for term in result.terms
        ],
        placement=[bodies.Placed(*placed) for placed in result.placement],
        rejected=[
            bodies.Rejected(reason=reason, resource=resource or UNSET, nodes=nodes)
            for (reason, resource), nodes in rejected
        ],
    )


def _written(requirements: Sequence[Requirement]) -> list[bodies.Expression]:
    return [bodies.Expression(r.key, r.operator, r.values or UNSET) for r in requirements]
