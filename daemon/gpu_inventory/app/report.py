"""Who used what over a period, and what it cost."""

import itertools
import time
from collections.abc import Callable, Collection

from msgspec import Struct

from gpu_inventory.api.holds import timestamp
from gpu_inventory.app.history import LABEL, pieces, read_history
from gpu_inventory.config.catalog import load_catalog
from gpu_inventory.config.settings import Prometheus, Settings
from gpu_inventory.core.basics.errors import suggest
from gpu_inventory.core.basics.records import Kind
from gpu_inventory.core.devices.naming import Naming
from gpu_inventory.core.devices.prices import price_of, unknown_models
from gpu_inventory.remote.errors import RemoteError
from gpu_inventory.remote.prometheus import PrometheusClient

_QUERY_SECONDS = 120
_LEAST_UNATTRIBUTED = 0.005
_KINDS = ("whole", "slice", "shared")


class ReportRow(Struct):
    """`key` is null for the pods that lack the label, and `cost` for a model without a price."""

    key: str | None
    model: str
    kind: Kind
    hours: float
    cost: float | None


class Report(Struct, rename={"start": "from", "end": "to"}):
    """`contexts` has the share of the period for which each was live; `coverage`, their mean."""

    start: str
    end: str
    by: str
    rows: list[ReportRow]
    coverage: float
    contexts: dict[str, float]
    warnings: list[str]


async def make_report(
    source: Prometheus,
    settings: Settings,
    by: str,
    period: tuple[int, int],
    on_progress: Callable[[int, int], None],
) -> Report:
    """Raises `RemoteError` if it cannot be read."""
    (start, end), now = period, int(time.time()) // 60 * 60
    parts, done = pieces(start, min(end, now)), itertools.count(1)
    async with PrometheusClient(source, _QUERY_SECONDS) as client:
        history = await read_history(client, by, parts, lambda: on_progress(next(done), len(parts)))
    if not history.live_seconds:
        remedy = "check the dates, its retention, and that it scrapes the daemon"
        cause = "has no series of gpu-inventory"
        if source.selector:
            cause, remedy = f"{cause} that match the selector", f"check that; then {remedy}"
        raise RemoteError("protocol", f"{client.where} {cause} for that period; {remedy}")

    naming, rows = Naming(load_catalog(), settings.defaults.rules), []
    for (key, model, kind), hours in history.hours.items():
        price = price_of(model, settings.prices, naming)
        cost = None if price is None else round(hours * price, 2)
        rows += [ReportRow(key, model, kind, round(hours, 3), cost)] * (hours > 0)
    rows.sort(key=lambda row: (_KINDS.index(row.kind), -row.hours, row.key or "", row.model))
    warnings = price_warnings(settings, {row.model for row in rows})
    if end > now:
        warnings.append("the period has not ended, and what is left of it counts as unknown")
    lacking = history.all_hours - sum(history.hours.values())
    if lacking > _LEAST_UNATTRIBUTED * history.all_hours and lacking > 0:
        setting = "pod_labels lacked that key" if by.startswith(LABEL) else "per_namespace was off"
        detail = f"{lacking:,.1f} hours of use are in no row: {setting}, or a claim had no pod"
        if not rows:
            raise RemoteError("protocol", detail)
        warnings.append(detail)
    shares = {name: live / (end - start) for name, live in sorted(history.live_seconds.items())}
    coverage = round(sum(shares.values()) / len(shares), 4)
    by_context = {name: round(share, 4) for name, share in shares.items()}
    return Report(timestamp(start), timestamp(end), by, rows, coverage, by_context, warnings)


def price_warnings(settings: Settings, seen: Collection[str] = ()) -> list[str]:
    """`seen` has models that exist although the catalog may not know them."""
    naming = Naming(load_catalog(), settings.defaults.rules)
    configs = (settings.defaults, *settings.context_configs.values())
    known = {*seen, *(name for each in configs for name in each.model_aliases.values())}
    return [
        f"prices.{name}: no such model is known; {suggest(name, naming.catalog.memory_gb)}"
        for name in unknown_models(settings.prices, naming)
        if not any(naming.selects([name], model) for model in known)
    ]
