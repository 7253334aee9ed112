"""A fit's answer, for a person."""

from gpu_inventory.cli.terminal import Cell, Line, line, table
from gpu_inventory.cli.views import notices, plural
from gpu_inventory.client import types

_REASONS = {
    "cordoned": ("is cordoned", "are cordoned"),
    "not_ready": ("is not Ready", "are not Ready"),
    "taint": ("has an untolerated taint", "have an untolerated taint"),
    "node_selector": ("does not match the selector", "do not match the selector"),
    "usage_unknown": ("has unknown usage", "have unknown usage"),
    "pool_incomplete": ("has an incomplete device pool", "have an incomplete device pool"),
    "missing_label": ("lacks the --same label", "lack the --same label"),
    "other_domain": ("has another --same value", "have another --same value"),
    "other_model": ("has another model", "have another model"),
}
_RESOURCES = {"cpu": "CPU", "pods": "pod slots", "ephemeral-storage": "ephemeral storage"}


def _rejected(entry: types.Rejected, is_first: bool) -> str:
    count, resource = entry["nodes"], entry.get("resource", "")
    lacking = "GPUs" if resource.endswith("/gpu") else _RESOURCES.get(resource, resource)
    phrases = (f"lacks {lacking}", f"lack {lacking}") if resource else _REASONS.get(entry["reason"])
    subject = plural(count, "node") if is_first else str(count)
    return f"{subject} {phrases[count != 1] if phrases else entry['reason']}"


def why_not(context: types.ContextFit, replicas: int) -> str:
    if context["fits"] is None:
        return "; ".join(warning["detail"] for warning in context["warnings"])
    rejected = sorted(context["rejected"], key=lambda entry: entry["reason"] == "other_model")
    parts = [", ".join(_rejected(entry, index == 0) for index, entry in enumerate(rejected))]
    if context["max_replicas"]:
        parts.append(f"{context['max_replicas']} of {replicas} replicas would fit")
    return "; ".join(filter(None, parts)) or "no node has accelerators"


def _placement(context: types.ContextFit) -> str:
    nodes = [p["node"] + f" ({p['replicas']})" * (p["replicas"] > 1) for p in context["placement"]]
    return "on " + ", ".join(nodes[:4]) + f" and {len(nodes) - 4} more" * (len(nodes) > 4)


def verdict(body: types.FitAnswer) -> Line:
    best, replicas = body["contexts"][0], body["replicas"]
    if body["fits"] is None:
        return line(
            ("Unknown", "bold yellow"), ": it fits in no live context, and not every one is live."
        )
    if not body["fits"]:
        return line(
            ("Does not fit", "bold red"), " now." if body["exact"] else ", as far as can be told."
        )
    model = f" on {best['model']}" if best["model"] else ""
    room = f"{plural(replicas, 'replica')}{model}, with room for {best['max_replicas']}"
    return line(
        ("Fits" if body["exact"] else "Probably fits", "bold green"), f" in {best['name']}: {room}."
    )


def explain(body: types.FitAnswer) -> list[Line]:
    marks: dict[bool | None, Cell] = {
        True: ("yes", "green"),
        False: ("no", "red"),
        None: ("?", "bold yellow"),
    }
    contexts = body["contexts"]
    rows = [
        [
            context["name"],
            marks[context["fits"]],
            context["model"] or "-",
            context["max_replicas"],
            context["pending"],
            _placement(context) if context["fits"] else why_not(context, body["replicas"]),
        ]
        for context in contexts
    ]
    after = notices([w for w in body["warnings"] if w not in contexts[0]["warnings"]])
    doubts: dict[str, list[str]] = {}
    for context in contexts:
        for warning in context["warnings"] if context["fits"] is not None else ():
            doubts.setdefault(warning["detail"], []).append(context["name"])
    for detail, names in doubts.items():
        where = "" if len(names) == len(contexts) else f" in {', '.join(names)}"
        after.append(line((f"not exact{where}: ", "yellow"), detail))
    headings = ["CONTEXT", "FITS", "MODEL", ">REPLICAS", ">PENDING", "DETAIL"]
    return [verdict(body), [], *table(headings, rows), *[[]] * bool(after), *after]
