"""Writes the Grafana dashboards.

Replicas report the same devices, so every count takes `max by` before `sum`. A stale count is
absent, so panels show the present instant and never join across a gap.
"""

import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[1] / "dashboards"

Json = dict[str, Any]
_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_FLEET = 'context=~"$context", model=~"$model"'
_CONTEXTS = 'context=~"$context"'
_DAEMONS = 'instance=~"$instance"'
_LIVE = {"0": {"text": "NOT LIVE", "color": "red"}, "1": {"text": "live", "color": "green"}}
_COLOURS = {"free": "green", "used": "blue", "unavailable": "yellow", "unhealthy": "red"}


def count(name: str, by: str, where: str = _FLEET, more_labels: str = "") -> str:
    once = f"max by (context, model, resource{more_labels}) (gpu_inventory_{name}{{{where}}})"
    return f"{'max' if name.startswith('largest') else 'sum'} by ({by}) ({once})"


def panel(
    type_: str,
    title: str,
    size: tuple[int, int],
    queries: dict[str, str],
    options: Json,
    **defaults: Any,
) -> Json:
    """`queries` are by legend."""
    is_instant = type_ not in ("timeseries", "state-timeline")
    targets = [
        {
            "refId": chr(ord("A") + index),
            "datasource": _SOURCE,
            "expr": expression,
            "legendFormat": legend,
            "instant": is_instant,
            "range": not is_instant,
            "format": "table" if type_ == "table" else "time_series",
        }
        for index, (legend, expression) in enumerate(queries.items())
    ]
    overrides = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": "color", "value": {"mode": "fixed", "fixedColor": colour}}],
        }
        for name, colour in _COLOURS.items()
        if name in queries
    ]
    return {
        "type": type_,
        "title": title,
        "datasource": _SOURCE,
        "gridPos": {"w": size[0], "h": size[1]},
        "targets": targets,
        "options": options,
        "fieldConfig": {"defaults": {"noValue": "unknown", **defaults}, "overrides": overrides},
    }


def stat(
    title: str, width: int, queries: dict[str, str], colour: str = "green", **defaults: Any
) -> Json:
    options = {
        "reduceOptions": {"calcs": ["last"]},
        "graphMode": "none",
        "textMode": "value_and_name" if "{{" in next(iter(queries)) else "value",
    }
    defaults = {"color": {"mode": "fixed", "fixedColor": colour}, "decimals": 0} | defaults
    return panel("stat", title, (width, 4), queries, options, **defaults)


def alarm(title: str, width: int, query: str) -> Json:
    steps = [{"color": "green", "value": None}, {"color": "red", "value": 1}]
    thresholds = {"mode": "absolute", "steps": steps}
    return stat(title, width, {title: query}, color={"mode": "thresholds"}, thresholds=thresholds)


def graph(title: str, queries: dict[str, str], unit: str = "short", *, stack: bool = False) -> Json:
    custom = {
        "spanNulls": False,
        "lineInterpolation": "stepAfter",
        "fillOpacity": 50 if stack else 8,
        "showPoints": "never",
        "stacking": {"mode": "normal" if stack else "none"},
    }
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom"},
        "tooltip": {"mode": "multi"},
    }
    return panel(
        "timeseries",
        title,
        (12, 8),
        queries,
        options,
        custom=custom,
        unit=unit,
        min=0,
        color={"mode": "palette-classic"},
    )


def table(title: str, size: tuple[int, int], columns: dict[str, str]) -> Json:
    made = panel(
        "table",
        title,
        size,
        columns,
        {"sortBy": [{"displayName": next(iter(columns)), "desc": True}]},
    )
    names = {f"Value #{target['refId']}": target["legendFormat"] for target in made["targets"]}
    organize = {
        "excludeByName": {"Time": True},
        "renameByName": names | {"Value": next(iter(columns))},
    }
    return made | {
        "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": organize}]
    }


def liveness(width: int, where: str = _CONTEXTS) -> Json:
    query = {"{{context}}": f"max by (context) (gpu_inventory_context_up{{{where}}})"}
    made = panel(
        "state-timeline",
        "Contexts",
        (width, 8),
        query,
        {"legend": {"showLegend": False}, "mergeValues": True},
        mappings=[{"type": "value", "options": _LIVE}],
        color={"mode": "fixed", "fixedColor": "green"},
    )
    return made | {"description": "A context that is not live is left out of every count."}


def variable(name: str, series: str, *, multi: bool = True) -> Json:
    query = f"label_values({series}, {name})"
    every = {"includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    made = {
        "type": "query",
        "name": name,
        "datasource": _SOURCE,
        "query": query,
        "refresh": 2,
        "sort": 1,
        "multi": multi,
    }
    return made | (every if multi else {})


def dashboard(uid: str, title: str, variables: list[Json], panels: list[Json]) -> Json:
    x = y = 0
    for number, made in enumerate(panels, 1):
        place = made["gridPos"]
        made["id"], place["x"], place["y"] = number, x, y
        x, y = (x + place["w"], y) if x + place["w"] < 24 else (0, y + place["h"])
    source = {
        "type": "datasource",
        "name": "datasource",
        "label": "data source",
        "query": "prometheus",
    }
    link = {
        "type": "dashboards",
        "title": "GPU inventory",
        "tags": ["gpu-inventory"],
        "icon": "external link",
        "tooltip": "",
    }
    flags = {"asDropdown": False, "includeVars": False, "keepTime": True, "targetBlank": False}
    return {
        "uid": f"gpu-inventory-{uid}",
        "title": f"GPU inventory / {title}",
        "tags": ["gpu-inventory"],
        "schemaVersion": 39,
        "editable": True,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "links": [link | flags],
        "templating": {"list": [source, *variables]},
        "panels": panels,
    }


def allocation(where: str) -> Json:
    parts = {name: count(f"{name}_devices", "", where) for name in ("used", "unavailable", "free")}
    return graph("Allocation", parts, stack=True)


def pending(where: str) -> Json:
    return graph(
        "Pending",
        {"{{context}} {{resource}}": count("pending_devices", "context, resource", where)},
    )


def namespaces(where: str) -> Json:
    query = count("namespace_used_devices", "workload_namespace", where, ", workload_namespace")
    return graph("Used by namespace", {"{{workload_namespace}}": query}, stack=True)


def not_live(where: str) -> str:
    return f"sum(1 - max by (context) (gpu_inventory_context_up{{{where}}}))"


def fleet() -> Json:
    place = "context, model"
    columns = {
        name.replace("_", " "): count(f"{name}_devices", place)
        for name in ("free", "largest_free", "used", "preemptible", "unavailable", "allocatable")
    }
    fractions = {
        name: f"{count(f'{name}_slices', place)} or {count(f'{name}_shares', place)}"
        for name in ("free", "allocatable")
    }
    return dashboard(
        "fleet",
        "Fleet",
        [
            variable("context", "gpu_inventory_context_up"),
            variable("model", '{__name__=~"gpu_inventory_capacity_(devices|slices|shares)"}'),
        ],
        [
            stat("Free by model", 20, {"{{model}}": count("free_devices", "model")}),
            alarm("Contexts not live", 4, not_live(_CONTEXTS)),
            table("By context and model", (16, 8), columns),
            liveness(8),
            allocation(_FLEET),
            graph(
                "Largest free block on one node",
                {"{{model}}": count("largest_free_devices", "model")},
            ),
            pending(_CONTEXTS),
            namespaces(_FLEET),
            graph(
                "Idle but unavailable",
                {"{{context}} {{model}}": count("unavailable_devices", place)},
            ),
            table("Slices and shares", (12, 8), fractions),
        ],
    )


def context() -> Json:
    where = 'context="$context"'

    def by_node(name: str) -> str:
        units = ("devices", "slices", "shares")
        return " or ".join(
            count(f"node_{name}_{unit}", "node, model", where, ", node") for unit in units
        )

    up = {"state": f"max(gpu_inventory_context_up{{{where}}})"}
    age = f"time() - max(gpu_inventory_context_last_confirmed_timestamp_seconds{{{where}}})"
    unhealthy = (
        f"{count('capacity_devices', '', where)} - {count('allocatable_devices', '', where)}"
    )
    blocks = f'count_values("free", ({count("node_free_devices", "node", where, ", node")}))'
    return dashboard(
        "context",
        "Context",
        [variable("context", "gpu_inventory_context_up", multi=False)],
        [
            stat("State", 4, up, mappings=[{"type": "value", "options": _LIVE}]),
            stat("Confirmed", 4, {"age": age}, "text", unit="s"),
            stat("Free", 12, {"{{model}}": count("free_devices", "model", where)}),
            alarm("Unhealthy", 4, unhealthy),
            table(
                "Nodes", (24, 12), {name: by_node(name) for name in ("free", "used", "allocatable")}
            ),
            allocation(where),
            graph("Nodes by free devices", {"{{free}} free": blocks}, stack=True),
            pending(where),
            namespaces(where),
        ],
    )


def health() -> Json:
    def rate(name: str, by: str) -> str:
        return f"sum by ({by}) (rate(gpu_inventory_{name}{{{_DAEMONS}}}[$__rate_interval]))"

    def p99(name: str, by: str) -> str:
        return f"histogram_quantile(0.99, {rate(f'{name}_bucket', f'le, {by}')})"

    # Other programs export process metrics too.
    ours = f"and on (job, instance) gpu_inventory_build_info{{{_DAEMONS}}}"
    lists = " / ".join(
        f"sum by (api_resource) (gpu_inventory_sync_duration_seconds_{part}{{{_DAEMONS}}})"
        for part in ("sum", "count")
    )
    confirmed = f"gpu_inventory_context_last_confirmed_timestamp_seconds{{{_DAEMONS}}}"
    return dashboard(
        "health",
        "Daemon",
        [variable("instance", "gpu_inventory_build_info")],
        [
            stat(
                "Daemons",
                6,
                {"{{version}}": f"count by (version) (gpu_inventory_build_info{{{_DAEMONS}}})"},
            ),
            alarm("Contexts not live", 6, not_live(_DAEMONS)),
            alarm(
                "Failed reloads",
                6,
                f"sum(1 - gpu_inventory_config_last_reload_successful{{{_DAEMONS}}})",
            ),
            stat("Mean list time", 6, {"{{api_resource}}": lists}, "text", unit="s", decimals=1),
            liveness(12, _DAEMONS),
            graph(
                "Age of the view",
                {"{{context}}": f"max by (context) (timestamp({confirmed}) - {confirmed})"},
                "s",
            ),
            graph(
                "Watch events",
                {
                    "{{instance}} {{api_resource}}": rate(
                        "watch_events_total", "instance, api_resource"
                    )
                },
                "ops",
            ),
            graph(
                "Errors", {"{{context}} {{reason}}": rate("errors_total", "context, reason")}, "ops"
            ),
            graph(
                "Relists and drift",
                {"{{reason}}": rate("relists_total", "reason"), "drift": rate("drift_total", "")},
                "ops",
            ),
            graph(
                "Latency, p99",
                {
                    "{{route}}": p99("http_request_duration_seconds", "route"),
                    "loop lag {{instance}}": p99("event_loop_lag_seconds", "instance"),
                },
                "s",
            ),
            graph("Memory", {"{{instance}}": f"process_resident_memory_bytes {ours}"}, "bytes"),
            graph(
                "CPU",
                {"{{instance}}": f"rate(process_cpu_seconds_total[$__rate_interval]) {ours}"},
                "percentunit",
            ),
        ],
    )


def generate() -> dict[Path, str]:
    return {
        FOLDER / f"{make.__name__}.json": json.dumps(make(), indent=2) + "\n"
        for make in (fleet, context, health)
    }


if __name__ == "__main__":
    for file, text in generate().items():
        file.write_text(text)
