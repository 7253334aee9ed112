"""The bodies of `/v1/nodes`, `/v1/pods` and `/v1/namespaces`."""

import base64
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeAlias, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from gpu_inventory.api import bodies
from gpu_inventory.api.board import Board, Context, Selection
from gpu_inventory.api.inventory import absent_models, usage
from gpu_inventory.api.queries import (
    InventoryQuery,
    NamespacesQuery,
    NodesQuery,
    PageQuery,
    PodsQuery,
)
from gpu_inventory.core.accounts import NodeView
from gpu_inventory.core.books import tally
from gpu_inventory.core.errors import InputError, listing
from gpu_inventory.core.records import Kind, Notice, Pod
from gpu_inventory.core.text import is_glob, matches

T = TypeVar("T")
_Key: TypeAlias = tuple[str, ...]


def nodes(board: Board, query: NodesQuery) -> bodies.Nodes:
    def keys(context: Context) -> list[_Key]:
        return context.cached("nodes", lambda: [(n,) for n in sorted(context.ledger.view.nodes)])

    def entry(context: Context, key: _Key) -> bodies.NodeEntry | None:
        return _node(context, context.ledger.view.nodes[key[0]], query)

    selection = board.select(query.context)
    found, token = _page([c for c in selection.contexts if c.has_view], query, keys, entry)
    return bodies.Nodes(*_head(board, selection, query), found, next=token)


def pods(board: Board, query: PodsQuery) -> bodies.Pods:
    def keys(context: Context) -> list[_Key]:
        holders = context.ledger.pods.holders
        if query.node and not any(map(is_glob, query.node)):
            return _pod_keys(holders.get(node, {}) for node in set(query.node))
        return context.cached(
            "pods", lambda: _pod_keys([*holders.values(), context.ledger.pods.waiting])
        )

    def entry(context: Context, key: _Key) -> bodies.PodEntry | None:
        if not _allows(query.namespace, key[0]):
            return None
        pod = context.ledger.pods.records[key[2]]
        assert isinstance(pod, Pod)
        return _pod(context, key[2], pod, query) if _allows(query.node, pod.node) else None

    selection = board.select(query.context)
    found, token = _page(_with_usage(selection), query, keys, entry)
    return bodies.Pods(*_head(board, selection, query), found, next=token)


def namespaces(board: Board, query: NamespacesQuery) -> bodies.Namespaces:
    selection = board.select(query.context)
    kept = {label for context in selection.contexts for label in context.ledger.rules.pod_labels}
    if query.by_label and query.by_label not in kept:
        detail = (
            f"{query.by_label} is not in the config's pod_labels ({listing(kept)}); add it there"
        )
        raise InputError(detail, "by_label")
    found = [
        entry
        for context in _with_usage(selection)
        for entry in context.cached(
            ("namespaces", query.by_label), partial(_tenants, context, query)
        )
        if not query.model or context.ledger.naming.selects(query.model, entry.model)
    ]
    return bodies.Namespaces(*_head(board, selection, query), found)


def _with_usage(selection: Selection) -> list[Context]:
    return [context for context in selection.contexts if context.has_view and context.usage_known]


def _head(
    board: Board, selection: Selection, query: InventoryQuery
) -> tuple[str, bool, list[Notice], list[bodies.ContextState]]:
    states = [bodies.ContextState(context.name, context.state) for context in selection.contexts]
    warnings = selection.warnings + absent_models(selection.contexts, query.model)
    return board.revision, selection.complete, warnings, states


def _allows(patterns: Sequence[str], name: str | None) -> bool:
    return not patterns or (name is not None and any(matches(p, name) for p in patterns))


def _page(
    contexts: list[Context],
    query: PageQuery,
    keys: Callable[[Context], list[_Key]],
    entry: Callable[[Context, _Key], T | None],
) -> tuple[list[T], str | UnsetType]:
    """The token is the last sort key, so it holds across changes and restarts."""
    after: _Key = ("",)
    if query.after:
        try:
            written = base64.urlsafe_b64decode(query.after + "==")
            after = msgspec.json.decode(written, type=tuple[str, ...]) or after
        except (ValueError, msgspec.DecodeError):
            raise InputError("send the token of the last page unchanged", "continue") from None

    def walk() -> Iterator[tuple[_Key, T]]:
        for context in contexts:
            if context.name >= after[0]:
                ordered = keys(context)
                start = bisect_right(ordered, after[1:]) if context.name == after[0] else 0
                for key in islice(ordered, start, None):
                    if (made := entry(context, key)) is not None:
                        yield (context.name, *key), made

    found = list(islice(walk(), query.limit + 1))
    token: str | UnsetType = UNSET
    if len(found) > query.limit:
        found.pop()
        token = base64.urlsafe_b64encode(msgspec.json.encode(found[-1][0])).decode().rstrip("=")
    return [made for _, made in found], token


def _node(context: Context, view: NodeView, query: NodesQuery) -> bodies.NodeEntry | None:
    node, known = view.node, context.usage_known
    accounts = [account for account in view.accounts if known or account.capacity]
    if query.model:
        accounts = [a for a in accounts if context.ledger.naming.selects(query.model, a.model.name)]
    if not accounts and (query.model or not query.all):
        return None
    if query.min_free and not (known and any(a.free >= query.min_free for a in accounts)):
        return None

    reasons = []
    if node.cordoned:
        reasons.append(bodies.Reason("cordoned"))
    if not node.ready:
        reasons.append(bodies.Reason("not_ready"))
    if view.usage_unknown or not known:
        reasons.append(bodies.Reason("usage_unknown"))
    if view.pool_incomplete:
        reasons.append(bodies.Reason("pool_incomplete"))
    reasons += [bodies.Reason("taint", t.key, t.value, t.effect) for t in node.blocking_taints]

    def amounts(resource: str) -> bodies.Amounts:
        used = view.used.get(resource, 0) if known and not view.usage_unknown else None
        return bodies.Amounts(
            node.capacity.get(resource, 0), node.allocatable.get(resource, 0), used
        )

    return bodies.NodeEntry(
        context.name,
        node.name,
        [bodies.Address(*address) for address in node.addresses],
        view.schedulable and known,
        reasons,
        node.taints,
        amounts("cpu"),
        amounts("memory"),
        [
            bodies.NodeRow(*a.key, a.capacity, a.allocatable, *usage(a, known), a.model.product)
            for a in accounts
        ],
    )


def _pod_keys(groups: Iterable[dict[str, Pod]]) -> list[_Key]:
    return sorted(
        (pod.detail.namespace, pod.detail.name, key)
        for group in groups
        for key, pod in group.items()
        if pod.detail
    )


def _pod(context: Context, key: str, pod: Pod, query: PodsQuery) -> bodies.PodEntry | None:
    ledger, detail = context.ledger, pod.detail
    assert detail is not None
    if pod.node is None:
        wanted = [*detail.accelerators, *(w for c in detail.claims for w in ledger.wanted_by(c))]
        held = [bodies.Held(None, resource, count) for resource, count in wanted]
    else:
        view = ledger.view.nodes.get(pod.node)
        counts = view.holders[key][1] if view and key in view.holders else {}
        held = [bodies.Held(row[0], row[2], count) for row, count in sorted(counts.items())]
    if query.model:
        held = [h for h in held if h.model and ledger.naming.selects(query.model, h.model)]
    if not held:
        return None
    return bodies.PodEntry(
        context.name,
        detail.namespace,
        detail.name,
        pod.node,
        detail.phase,
        pod.priority,
        bodies.Owner(*detail.owner) if detail.owner else None,
        dict(detail.labels),
        detail.created,
        detail.started,
        detail.terminating,
        detail.waiting,
        held,
    )


def _tenants(context: Context, query: NamespacesQuery) -> list[bodies.NamespaceEntry]:
    sums: dict[tuple[str, str, Kind, str | None], int] = {}
    for (namespace, labels, (model, kind, _)), used in context.ledger.view.tenants.items():
        tally(sums, (namespace, model, kind, dict(labels).get(query.by_label or "")), used)
    return [
        bodies.NamespaceEntry(
            context.name, *key[:3], sums[key], key[3] if query.by_label else UNSET
        )
        for key in sorted(sums, key=lambda key: (*key[:3], key[3] or ""))
    ]
