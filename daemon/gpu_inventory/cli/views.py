"""The tables that `status` prints."""

from collections.abc import Iterator, Sequence

from gpu_inventory.cli.terminal import Cell, Line, bar, line, table
from gpu_inventory.client import types

_STATES = {
    "syncing": "no counts yet",
    "failed": "no counts",
    "partial": "its usage is unknown",
    "stale": "its counts are old",
}


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def notices(warnings: Sequence[types.Notice], prefix: str = "") -> list[Line]:
    return [
        line(
            ("SIMULATED: " if w["reason"] == "simulated" else "warning: ", "yellow"),
            prefix,
            w["detail"],
        )
        for w in warnings
    ]


def _alert(context: types.ContextState, more: str = "") -> Line:
    state = context["state"]
    return line(
        (
            f"!! {context['name']} is {state.upper()}: {_STATES.get(state, 'not live')}{more}",
            "bold red",
        )
    )


def _name(name: str, states: dict[str, str]) -> Cell:
    return name if states[name] == "live" else (f"{name} ({states[name].upper()})", "bold red")


def _free(row: types.Total, live: bool = True) -> list[Cell]:
    """The FREE, OF and USAGE columns."""
    used, unavailable, free = row["used"], row["unavailable"], row["free"]
    if used is None or unavailable is None or free is None:
        return [None, row["allocatable"], ""]
    if not live:
        return [(f"was {free}", "dim"), row["allocatable"], ""]
    return [
        (str(free), "bold green" if free else "dim"),
        row["allocatable"],
        bar(used, unavailable, free),
    ]


def _notes(row: types.Total) -> list[str]:
    notes = [{"slice": "slices", "shared": "shares"}.get(row["kind"], "")]
    if row["unavailable"]:
        notes.append(f"{row['unavailable']} unavailable")
    if row["capacity"] > row["allocatable"]:
        notes.append(f"{row['capacity'] - row['allocatable']} unhealthy")
    return [note for note in notes if note]


def _context_rows(context: types.ContextEntry) -> Iterator[list[Cell]]:
    live = context["state"] == "live"
    name = _name(context["name"], {context["name"]: context["state"]})
    # Pods wait for a resource, not a model, so the count stands on the resource's first row.
    waiting = {pending["resource"]: pending for pending in context["pending"] or ()}
    for row in context["accelerators"]:
        pending, notes = waiting.pop(row["resource"], None), _notes(row)
        if pending and sum(r["resource"] == row["resource"] for r in context["accelerators"]) > 1:
            notes.append(f"pending is for any {row['resource']}")
        if pending and pending["gated"]:
            notes.append(f"{pending['gated']} of pending gated")
        count: Cell = (str(pending["count"]), "yellow") if pending else "-"
        now: list[Cell] = [row["largest_free"], count] if live else [None, None]
        yield [name, row["model"], *_free(row, live), *now, ", ".join(notes)]
    for resource, pending in waiting.items():
        yield [name, "-", "-", "-", "", "-", pending["count"], f"no node offers {resource}"]
    if not context["accelerators"] and not waiting:
        known = context["state"] in ("live", "partial")
        yield (
            [name, "-", "-", "-", "", "-", "-", "no accelerators"]
            if known
            else [name, None, None, None, "", None, None, ""]
        )


def inventory(body: types.Inventory) -> list[Line]:
    contexts = body["contexts"]
    rows = [row for context in contexts for row in _context_rows(context)]
    if len(contexts) > 1 and body["totals"]:
        label = ("TOTAL" if body["complete"] else "TOTAL of live", "bold")
        rows.append([""] * 8)
        rows += [
            [label, t["model"], *_free(t), "", "", ", ".join(_notes(t))] for t in body["totals"]
        ]
    lines = table(
        ["CONTEXT", "MODEL", ">FREE", ">OF", "USAGE", ">MAX/NODE", ">PENDING", "NOTES"], rows
    )
    after = notices(body["warnings"])
    for context in contexts:
        after += notices(context["warnings"], f"{context['name']}: ")
        if context["state"] != "live":
            age, error = context["age_seconds"], context["error"]
            old = f" (confirmed {duration(age)} ago)" if age and context["state"] == "stale" else ""
            after.append(_alert(context, old))
            if error:
                after.append(line(f"   {error['reason']}: {error['detail']}"))
    return lines + [[]] * bool(after) + after


def _listing(
    body: types.Listing, headings: list[str], rows: list[list[Cell]], what: str
) -> list[Line]:
    """The first cell of each row is its context's name."""
    states = {context["name"]: context["state"] for context in body["contexts"]}
    named = [[_name(str(row[0]), states), *row[1:]] for row in rows]
    nothing = f"No {what}." if body["complete"] else f"No {what} known."
    lines = table(["CONTEXT", *headings], named) if rows else [line(nothing)]
    after = notices(body["warnings"]) + [
        _alert(c) for c in body["contexts"] if c["state"] != "live"
    ]
    return lines + [[]] * bool(after) + after


def _left(amounts: types.Amounts, unit: int, suffix: str = "") -> Cell:
    if amounts["used"] is None:
        return None
    return f"{max(0, amounts['allocatable'] - amounts['used']) // unit}{suffix}"


def nodes(body: types.Nodes) -> list[Line]:
    live = {context["name"] for context in body["contexts"] if context["state"] == "live"}
    rows: list[list[Cell]] = []
    for node in body["nodes"]:
        reasons = [
            f"taint {r['key']}" if r["reason"] == "taint" else r["reason"].replace("_", " ")
            for r in node["reasons"]
        ]
        left = [_left(node["cpu_millis"], 1000), _left(node["memory_bytes"], 2**30, "Gi")]
        for row in node["accelerators"]:
            notes = (", ".join(reasons + _notes(row)), "yellow" if reasons else "")
            rows.append(
                [
                    node["context"],
                    node["name"],
                    row["model"],
                    *_free(row, node["context"] in live),
                    *left,
                    notes,
                ]
            )
    headings = ["NODE", "MODEL", ">FREE", ">OF", "USAGE", ">CPU LEFT", ">MEM LEFT", "NOTES"]
    return _listing(body, headings, rows, "nodes with accelerators")


def _pod_status(pod: types.PodEntry) -> Cell:
    if waiting := pod["waiting"]:
        why = ", ".join(waiting["gates"]) or waiting["message"]
        return (": ".join(filter(None, [waiting["reason"] or "Pending", why])), "yellow")
    return "Terminating" if pod["terminating"] else pod["phase"]


def pods(body: types.Pods) -> list[Line]:
    rows: list[list[Cell]] = [
        [
            pod["context"],
            pod["namespace"],
            pod["name"],
            ", ".join(
                f"{held['model'] or held['resource']}:{held['count']}"
                for held in pod["accelerators"]
            ),
            pod["node"] or "-",
            ",".join(f"{key}={value}" for key, value in pod["labels"].items()) or "-",
            _pod_status(pod),
        ]
        for pod in body["pods"]
    ]
    headings = ["NAMESPACE", "POD", "DEVICES", "NODE", "LABELS", "STATUS"]
    return _listing(body, headings, rows, "pods that hold or wait for accelerators")


def namespaces(body: types.Namespaces, label: str | None) -> list[Line]:
    rows: list[list[Cell]] = [
        [
            e["context"],
            e["namespace"],
            *[e.get("label_value") or "-"] * bool(label),
            e["model"],
            e["used"],
        ]
        for e in body["namespaces"]
    ]
    headings = ["NAMESPACE", *([label.upper()] if label else []), "MODEL", ">USED"]
    return _listing(body, headings, rows, "accelerators in use")
