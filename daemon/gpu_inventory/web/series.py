"""The series that come from the fleet: their names, help and values.

A scrape is copied from the fleet at one instant, and may then be rendered on another thread.
"""

import time
from collections.abc import Iterator
from functools import lru_cache
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpu_inventory.api.bodies import Pending
from gpu_inventory.api.inventory import pending, rows
from gpu_inventory.api.state import ContextState
from gpu_inventory.config.settings import Metrics
from gpu_inventory.core.accounts import NodeView
from gpu_inventory.core.records import Kind, RowKey
from gpu_inventory.core.status import State
from gpu_inventory.core.tallies import tally
from gpu_inventory.fleet.context_watcher import ContextWatcher
from gpu_inventory.fleet.fleet import Fleet

PREFIX = "gpu_inventory_"
UNITS: dict[Kind, str] = {"whole": "devices", "slice": "slices", "shared": "shares"}

_ROW_COUNTS = {
    "capacity": "that nodes have, healthy or not",
    "allocatable": "that are healthy",
    "used": "that bound pods and claims hold",
    "preemptible": "that preemptible pods hold",
    "free": "that are idle on schedulable nodes",
    "unavailable": "that are idle but cannot be scheduled",
    "largest_free": "that are free on the one node with the most",
}
_NODE_COUNTS = ("allocatable", "used", "free")
_COUNTS = {
    **{name: (text, ("context", "model", "resource")) for name, text in _ROW_COUNTS.items()},
    **{
        f"node_{n}": (f"{_ROW_COUNTS[n]}, by node", ("context", "node", "model", "resource"))
        for n in _NODE_COUNTS
    },
    "pending": ("that pods without a node ask for", ("context", "resource")),
    "gated": ("that are pending behind scheduling gates", ("context", "resource")),
    "namespace_used": (
        "that a namespace holds",
        ("context", "model", "resource", "workload_namespace"),
    ),
}
FAMILIES: dict[str, tuple[str, tuple[str, ...]]] = {
    **{
        f"{name}_{unit}": (f"{unit.title()} {text}.", labels)
        for name, (text, labels) in _COUNTS.items()
        for unit in UNITS.values()
    },
    "context_up": ("1 while the context is live.", ("context",)),
    "context_state": ("1 for the context's present state.", ("context", "state")),
    "context_last_confirmed_timestamp_seconds": ("When the view was last confirmed.", ("context",)),
    "watch_events_total": ("Watch events received.", ("context", "api_resource")),
    "relists_total": ("Lists after the first.", ("context", "api_resource", "reason")),
    "errors_total": ("Failed requests to the API server.", ("context", "api_resource", "reason")),
    "drift_total": ("Objects that a periodic relist found different.", ("context", "api_resource")),
}


class Scrape(Collector):
    def __init__(self, fleet: Fleet, options: Metrics) -> None:
        fleet.state()
        self._samples: dict[str, list[tuple[tuple[str, ...], float]]] = {
            name: [] for name in FAMILIES
        }
        self._nodes: list[tuple[ContextState, bool, list[NodeView]]] = []
        for watcher in fleet.watchers.values():
            self._add_health(watcher)
            if watcher.context.state in ("live", "partial"):
                self._add_counts(watcher.context, options)

    def _add(self, name: str, value: float, *labels: str) -> None:
        self._samples[name].append((labels, value))

    def _add_health(self, watcher: ContextWatcher) -> None:
        context, name = watcher.context, watcher.context.name
        self._add("context_up", context.state == "live", name)
        for state in get_args(State):
            self._add("context_state", context.state == state, name, state)
        if context.age_seconds is not None:
            confirmed_at = round(time.time() - context.age_seconds, 2)
            self._add("context_last_confirmed_timestamp_seconds", confirmed_at, name)
        for resource, counters in watcher.counters.items():
            self._add("watch_events_total", counters.events, name, resource)
            self._add("drift_total", counters.drift, name, resource)
            # The usual reason starts at zero, so that increase() sees its first step.
            for reason, count in {"error": 0, **counters.relists}.items():
                self._add("relists_total", count, name, resource, reason)
            for reason, count in {"unreachable": 0, **counters.errors}.items():
                self._add("errors_total", count, name, resource, reason)

    def _add_counts(self, context: ContextState, options: Metrics) -> None:
        name, view = context.name, context.ledger.view
        for row in rows(context):
            for count in _ROW_COUNTS:
                if (value := getattr(row, count)) is not None:
                    self._add(f"{count}_{UNITS[row.kind]}", value, name, row.model, row.resource)
        if options.per_node:
            self._nodes.append((context, context.usage_known, list(view.nodes.values())))
        if not context.usage_known:
            return
        waiting = {row.resource: Pending(row.resource, 0, 0) for row in rows(context)}
        for resource, entry in (waiting | {p.resource: p for p in pending(context)}).items():
            unit = UNITS[context.ledger.kind_of(resource)]
            self._add(f"pending_{unit}", entry.count, name, resource)
            self._add(f"gated_{unit}", entry.gated, name, resource)
        if options.per_namespace:
            held: dict[tuple[str, RowKey], int] = {}
            for (namespace, _, key), used in view.tenants.items():
                tally(held, (namespace, key), used)
            for (namespace, (model, kind, resource)), used in held.items():
                self._add(f"namespace_used_{UNITS[kind]}", used, name, model, resource, namespace)

    def collect(self) -> Iterator[Metric]:
        for name, samples in self._samples.items():
            if samples:
                text, labels = FAMILIES[name]
                type_ = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                family = type_(PREFIX + name, text, labels=labels)
                for values, value in samples:
                    family.add_metric(values, float(value))
                yield family

    def node_series(self) -> bytes:
        """Written directly: they are most of a scrape, and prometheus-client is slow for each."""
        lines: dict[Kind, tuple[list[str], ...]] = {kind: ([], [], []) for kind in UNITS}
        for context, usage_known, views in self._nodes:
            for view in views:
                for account in view.accounts:
                    if not usage_known and not account.capacity:
                        continue
                    labels = _node_labels(context.name, view.node.name, account.key)
                    allocatable, used, free = lines[account.model.kind]
                    allocatable.append(f"{labels} {account.allocatable}\n")
                    if usage_known:
                        free.append(f"{labels} {account.free}\n")
                        if not view.usage_unknown:
                            used.append(f"{labels} {account.used}\n")
        parts = []
        for kind, by_count in lines.items():
            for count, samples in zip(_NODE_COUNTS, by_count, strict=True):
                if samples:
                    name = f"{PREFIX}node_{count}_{UNITS[kind]}"
                    text = FAMILIES[name.removeprefix(PREFIX)][0]
                    parts += [
                        f"# HELP {name} {text}\n# TYPE {name} gauge\n",
                        name,
                        name.join(samples),
                    ]
        return "".join(parts).encode()


@lru_cache(maxsize=16384)
def _node_labels(context: str, node: str, key: RowKey) -> str:
    values = (context, key.model, node, key.resource)
    escaped = (v.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") for v in values)
    return '{{context="{}",model="{}",node="{}",resource="{}"}}'.format(*escaped)
