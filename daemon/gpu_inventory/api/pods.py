"""The body of `/v1/pods`."""

from collections.abc import Iterable

from gpu_inventory.api import bodies
from gpu_inventory.api.listings import SortKey, allows, head, page, with_usage
from gpu_inventory.api.queries import PodsQuery
from gpu_inventory.api.state import ContextState, FleetState
from gpu_inventory.config.settings import Team
from gpu_inventory.core.accounts.pending import in_devices, wanted_by
from gpu_inventory.core.basics.text import is_glob
from gpu_inventory.core.resources.pod_records import Pod


def pods(fleet_state: FleetState, query: PodsQuery, team: Team | None = None) -> bodies.Pods:
    def keys(context: ContextState) -> list[SortKey]:
        holders = context.ledger.pods.holders
        if query.pending:
            return _pod_keys([context.ledger.pods.waiting])
        if query.node and not any(map(is_glob, query.node)):
            return _pod_keys(holders.get(node, {}) for node in set(query.node))
        return context.cached(
            "pods", lambda: _pod_keys([*holders.values(), context.ledger.pods.waiting])
        )

    def entry(context: ContextState, key: SortKey) -> bodies.PodEntry | None:
        namespace, _, stored_as = key
        pod = context.ledger.pods.get(stored_as) if not team or team.owns(namespace) else None
        if pod and allows(query.namespace, namespace) and allows(query.node, pod.node):
            return _pod(context, stored_as, pod, query)
        return None

    selection = fleet_state.select(query.context)
    found, token = page(with_usage(selection), query, keys, entry)
    return bodies.Pods(*head(fleet_state, selection, query), found, next=token)


def _pod_keys(groups: Iterable[dict[str, Pod]]) -> list[SortKey]:
    return sorted(
        (pod.namespace, pod.detail.name, key)
        for group in groups
        for key, pod in group.items()
        if pod.detail
    )


def _pod(context: ContextState, key: str, pod: Pod, query: PodsQuery) -> bodies.PodEntry | None:
    ledger, detail = context.ledger, pod.detail
    assert detail is not None
    if pod.node is None:
        wanted = [
            *in_devices(ledger, detail.asked),
            *(w for c in detail.claims for w in wanted_by(ledger, c)),
        ]
        held = [bodies.Held(None, resource, count) for resource, count in wanted]
    else:
        view = ledger.view.nodes.get(pod.node)
        counts = view.holders[key].counts if view and key in view.holders else {}
        held = [
            bodies.Held(row.model, row.resource, count) for row, count in sorted(counts.items())
        ]
    if query.model:
        held = [h for h in held if h.model and ledger.naming.selects(query.model, h.model)]
    if not held:
        return None
    return bodies.PodEntry(
        context=context.name,
        namespace=pod.namespace,
        name=detail.name,
        node=pod.node,
        phase=detail.phase,
        priority=pod.priority,
        owner=detail.owner,
        labels=dict(detail.labels),
        created=detail.created,
        started=detail.started,
        terminating=pod.traits.terminating,
        waiting=detail.waiting,
        accelerators=held,
    )
