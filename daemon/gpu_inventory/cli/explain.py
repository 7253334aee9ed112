"""A fit's answer, for a person."""

from gpu_inventory.cli.tables import table
from gpu_inventory.cli.terminal import Cell, Line, line
from gpu_inventory.cli.views import notices, plural, shown_name
from gpu_inventory.client import types

_MARKS: dict[bool | None, Cell] = {
    True: ("yes", "green"),
    False: ("no", "red"),
    None: ("?", "bold yellow"),
}
_MOST_NAMED = 4


def could_grow(context: types.ContextFit) -> bool:
    growth = context.get("growth")
    return bool(growth and growth["possible"])


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _placement(placement: list[types.Placed]) -> str:
    return "on " + _some(
        [p["node"] + f" ({p['replicas']})" * (p["replicas"] > 1) for p in placement]
    )


def _details(context: types.ContextFit, body: types.FitAnswer) -> list[str]:
    """A sentence for each role. An older daemon sends only `placement` and `rejected`."""
    if context["max_replicas"] is None:
        return [warning["detail"] for warning in context["warnings"]]
    sets, has_roles = context.get("pod_sets", []), len(body.get("pod_sets", ())) > 1
    if context["fits"] is False:
        found = [
            f"{lack['pod_set']}: {lack['detail']}"
            if has_roles and lack["pod_set"]
            else lack["detail"]
            for lack in context.get("lacks", ())
        ] or [
            ", ".join(f"{r['nodes']} {r.get('resource', r['reason'])}" for r in context["rejected"])
        ]
    elif has_roles:
        found = [f"{s['name']} {_placement(s['placement'])}" for s in sets if s["placement"]]
    else:
        found = [_placement(context["placement"])]
    if context["fits"] is None:
        found[0] = f"not exact; {found[0]}"
    if pods := [f"{pod['namespace']}/{pod['name']}" for pod in context.get("in_the_way", ())]:
        found.append(
            f"would fit without {_some(pods)}"
            if context["fits"] is False
            else f"evicts {_some(pods)}"
        )
    if growth := context.get("growth"):
        found.append(growth["detail"])
    return found


def verdict(body: types.FitAnswer) -> Line:
    best = body["contexts"][0]
    if could_grow(best):
        return line(
            ("Does not fit", "bold red"), f" now, but {shown_name(best)} could grow for it."
        )
    if body["fits"] is None and any(
        c["fits"] is None and c["max_replicas"] is not None for c in body["contexts"]
    ):
        return line(("Unknown", "bold yellow"), ": it may fit, but no yes is exact.")
    if body["fits"] is None:
        return line(
            ("Unknown", "bold yellow"),
            ": it fits in no context that could answer, and not all could.",
        )
    if not body["fits"]:
        return line(
            ("Does not fit", "bold red"), " now." if body["exact"] else ", as far as can be told."
        )
    model = f" on {best['model']}" if best["model"] else ""
    room = f"{plural(body['replicas'], 'replica')}{model}, with room for {best['max_replicas']}"
    evicted = len(best.get("in_the_way", ()))
    room += f", by evicting {plural(evicted, 'pod')}" * bool(evicted)
    return line(
        ("Fits" if body["exact"] else "Probably fits", "bold green"),
        f" in {shown_name(best)}: {room}.",
    )


def _as_read(body: types.FitAnswer) -> list[Line]:
    def each(pod_set: types.PodSet) -> str:
        asked = ", ".join(f"{count} {name}" for name, count in pod_set["accelerators"].items())
        return f"with {asked} each" if asked else "with no accelerator"

    pod_sets = body.get("pod_sets", [])
    return [
        line((f"  {s['name']}: {plural(s['replicas'], 'pod')} {each(s)}", "dim"))
        for s in pod_sets
        if len(pod_sets) > 1
    ]


def held(body: types.FitAnswer) -> list[Line]:
    if not (hold := body.get("hold")):
        return []
    label = "{key}={value}".format_map(hold["label"])
    return [line(f"Held until {hold['expires']}, for pods with the label {label}")]


def explain(body: types.FitAnswer) -> list[Line]:
    contexts, rows = body["contexts"], list[list[Cell]]()
    for context in contexts:
        first, *more = _details(context, body)
        fits = ("grow", "yellow") if could_grow(context) else _MARKS[context["fits"]]
        rows.append(
            [
                shown_name(context),
                fits,
                context["model"] or "-",
                context["max_replicas"],
                context["pending"],
                first,
            ]
        )
        rows += [["", "", "", "", "", detail] for detail in more]
    own = [warning for context in contexts for warning in context["warnings"]]
    after = notices([warning for warning in body["warnings"] if warning not in own])
    doubts: dict[tuple[bool, str], list[str]] = {}
    for context in (context for context in contexts if context["max_replicas"] is not None):
        for warning in context["warnings"]:
            doubts.setdefault((context["exact"], warning["detail"]), []).append(shown_name(context))
    for (is_exact, detail), names in doubts.items():
        where = "" if len(names) == len(contexts) else f" in {_some(names)}"
        after.append(line((f"{'warning' if is_exact else 'not exact'}{where}: ", "yellow"), detail))
    headings = ["CONTEXT", "FITS", "MODEL", ">REPLICAS", ">PENDING", "DETAIL"]
    return [
        verdict(body),
        *_as_read(body),
        *held(body),
        [],
        *table(headings, rows),
        *[[]] * bool(after),
        *after,
    ]
