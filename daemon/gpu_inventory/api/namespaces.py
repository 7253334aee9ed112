"""The body of `/v1/namespaces`."""

from functools import partial

from msgspec import UNSET

from gpu_inventory.api import bodies
from gpu_inventory.api.listings import head, with_usage
from gpu_inventory.api.queries import NamespacesQuery
from gpu_inventory.api.state import ContextState, FleetState, Selection
from gpu_inventory.core.basics.errors import InputError, listing
from gpu_inventory.core.basics.records import Kind
from gpu_inventory.core.basics.tallies import tally


def namespaces(fleet_state: FleetState, query: NamespacesQuery) -> bodies.Namespaces:
    selection = fleet_state.select(query.context)
    if query.by_label:
        check_label(selection, query.by_label, "by_label")
    found = [
        entry
        for context in with_usage(selection)
        for entry in context.cached(
            ("namespaces", query.by_label), partial(_tenants, context, query)
        )
        if not query.model or context.ledger.naming.selects(query.model, entry.model)
    ]
    return bodies.Namespaces(*head(fleet_state, selection, query), found)


def check_label(selection: Selection, label: str, path: str) -> None:
    kept = {label for context in selection.contexts for label in context.ledger.rules.pod_labels}
    if label not in kept:
        detail = f"{label} is not in the config's pod_labels ({listing(kept)}); add it there"
        raise InputError(detail, path)


def _tenants(context: ContextState, query: NamespacesQuery) -> list[bodies.NamespaceEntry]:
    sums: dict[tuple[str, str, Kind, str | None], int] = {}
    for (namespace, labels, (model, kind, _)), used in context.ledger.view.tenants.items():
        tally(sums, (namespace, model, kind, dict(labels).get(query.by_label or "")), used)
    return [
        bodies.NamespaceEntry(
            context.name, *key[:3], sums[key], key[3] if query.by_label else UNSET
        )
        for key in sorted(sums, key=lambda key: (*key[:3], key[3] or ""))
    ]
