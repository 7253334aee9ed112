"""`gpu-inventory check`: what works, what does not, and the remedy."""

import asyncio
from collections.abc import AsyncIterator
from typing import Literal, NamedTuple

from gpu_inventory.api.board import Context
from gpu_inventory.api.bodies import Failure
from gpu_inventory.api.inventory import rows
from gpu_inventory.config.settings import Settings, parse_listen
from gpu_inventory.core.books import tally
from gpu_inventory.core.errors import listing
from gpu_inventory.core.naming import UNKNOWN
from gpu_inventory.core.records import Taint
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import DRA_GROUP, DRA_RESOURCES, discover_dra
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.plans import Plan
from gpu_inventory.kube.slots import Slots
from gpu_inventory.web.access import Access
from gpu_inventory.web.tls import Certificates

_TIMEOUT_SECONDS = 10
_VERBS = ("list", "watch")


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    text: str
    remedy: str = ""


def check_settings(settings: Settings) -> None:
    """Raises what `serve` would raise for them."""
    Access(settings.auth, parse_listen(settings.listen)[0])
    if settings.tls:
        Certificates(settings.tls)


async def check_contexts(plans: list[Plan]) -> AsyncIterator[tuple[str, list[Finding]]]:
    """All at once, reported in order."""
    slots, at_once = Slots(4), asyncio.Semaphore(16)

    async def one(plan: Plan) -> list[Finding]:
        async with at_once:
            return [finding async for finding in _check(plan, slots)]

    tasks = [asyncio.create_task(one(plan)) for plan in plans]
    for plan, task in zip(plans, tasks, strict=True):
        yield plan.name, await task


def _fault(failure: Failure) -> Finding:
    return Finding("fault", f"{failure.reason}: {failure.detail}")


async def _check(plan: Plan, slots: Slots) -> AsyncIterator[Finding]:
    if isinstance(plan.target, Failure):
        yield _fault(plan.target)
        return
    connection = Connection(plan.target, slots)
    try:
        version = await connection.fetch("/version", {}, timeout_seconds=_TIMEOUT_SECONDS)
        yield Finding(
            "ok", f"reachable: {plan.target.server}, Kubernetes {version.get('gitVersion')}"
        )
        yield await _identity(connection)
        needs: list[tuple[str, tuple[str, ...]]] = [("", ("nodes", "pods"))]
        if await _has_dra(connection):
            needs.append((DRA_GROUP, DRA_RESOURCES))
        for group, resources in needs:
            for finding in await _permissions(connection, group, resources):
                yield finding
    except ClusterError as error:
        yield _fault(error.failure)
        return
    finally:
        await connection.close()

    async with Fleet(once=True) as fleet:
        await fleet.apply([plan])
        while not fleet.is_settled:
            await fleet.changed(fleet.board().changes, 1)
        context = fleet.board().contexts[plan.name]
    if context.has_view:
        for finding in _accelerators(context):
            yield finding
    elif context.error and context.error.reason != "forbidden":
        yield _fault(context.error)


async def _review(connection: Connection, group: str, kind: str, spec: object) -> dict[str, object]:
    """Reviews are questions: the server stores nothing. Empty if the server does not take them."""
    body = {"apiVersion": f"{group}/v1", "kind": kind} | ({"spec": spec} if spec else {})
    try:
        path = f"/apis/{group}/v1/{kind.lower()}s"
        answer = await connection.fetch(path, {}, timeout_seconds=_TIMEOUT_SECONDS, post=body)
    except ClusterError as error:
        if error.status not in (403, 404, 405):
            raise
        return {}
    status = answer.get("status")
    return status if isinstance(status, dict) else {}


async def _identity(connection: Connection) -> Finding:
    user = (await _review(connection, "authentication.k8s.io", "SelfSubjectReview", None)).get(
        "userInfo"
    )
    if not isinstance(user, dict):
        remedy = "Kubernetes before 1.28 cannot tell; otherwise give the context's user credentials"
        return Finding("warning", "the server does not say who we are", remedy)
    groups = listing(map(str, user.get("groups") or ()))
    return Finding("ok", f"we are {user.get('username')} (groups: {groups})")


async def _has_dra(connection: Connection) -> bool:
    try:
        return await discover_dra(connection, _TIMEOUT_SECONDS) is not None
    except ClusterError as error:
        if error.status != 403:
            raise
        return False


async def _permissions(
    connection: Connection, group: str, resources: tuple[str, ...]
) -> list[Finding]:
    findings = []
    for resource in resources:
        denied = []
        for verb in _VERBS:
            spec = {"resourceAttributes": {"group": group, "resource": resource, "verb": verb}}
            review = await _review(
                connection, "authorization.k8s.io", "SelfSubjectAccessReview", spec
            )
            if not review.get("allowed"):
                denied.append(verb)
        if not denied:
            findings.append(Finding("ok", f"may list and watch {resource}"))
            continue
        rule = (
            f'- {{apiGroups: ["{group}"], resources: [{resource}], verbs: [{", ".join(denied)}]}}'
        )
        text = (
            f"may not {' or '.join(denied)} {resource}"
            + ", so DRA devices are not counted" * bool(group)
        )
        remedy = f"add this rule to a ClusterRole that is bound to us: {rule}"
        findings.append(Finding("warning" if group else "fault", text, remedy))
    return findings


def _accelerators(context: Context) -> list[Finding]:
    ledger, found = context.ledger, rows(context)
    findings = [
        Finding("ok", f"{row.allocatable} {row.model} as {row.resource}, nodes: {row.nodes}")
        for row in found
    ]
    if not found:
        remedy = "if it has some, install the device plugin, or add their resource to `resources`"
        findings.append(Finding("warning", "no node offers an accelerator", remedy))
    findings += [Finding("warning", notice.detail) for notice in ledger.notices()]

    model_labels = {
        *ledger.rules.model_labels,
        *(rule.key for rule in ledger.naming.catalog.data.labels),
    }
    unoffered, unnamed, unhealthy = [], [], []
    behind: dict[Taint, int] = {}
    for name, view in ledger.view.nodes.items():
        if not view.accounts and any(view.node.labels.get(key) for key in model_labels):
            unoffered.append(name)
        if any(account.model.card == UNKNOWN for account in view.accounts):
            unnamed.append(name)
        if any(account.capacity > account.allocatable for account in view.accounts):
            unhealthy.append(name)
        if context.usage_known and view.node.ready and not view.node.cordoned:
            for taint in view.node.blocking_taints:
                tally(behind, taint, sum(account.unavailable for account in view.accounts))
    for names, text, remedy in (
        (unoffered, "a GPU label but no GPU resource", "check the driver and device plugin there"),
        (
            unnamed,
            "accelerators of unknown model",
            "run the vendor's node labeller, or set model_labels",
        ),
        (unhealthy, "unhealthy devices", "read the device plugin's log there"),
    ):
        if names:
            findings.append(Finding("warning", f"{text} on {listing(names, 5)}", remedy))
    for taint, idle in behind.items():
        text = f"{idle} idle behind the taint {taint.key}={taint.value}:{taint.effect}"
        remedy = f"if jobs tolerate it, add {{key: {taint.key}, operator: Exists}} to `tolerations`"
        findings.append(Finding("warning", text, remedy))
    return findings
