"""Sums the daemon's own series in Prometheus over a period, and never across a gap."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from gpu_inventory.core.basics.records import Kind
from gpu_inventory.core.basics.text import quoted
from gpu_inventory.fleet.tasks import stop_tasks
from gpu_inventory.remote.prometheus import PrometheusClient, Sample

_STEP_SECONDS = 60
_PIECE_SECONDS = 86400
_PIECES_AT_ONCE = 3
_COUNTED_SECONDS = 1800
"""The time between scrapes follows from the most samples in so long."""
_LONGEST_INTERVAL_SECONDS = 300
_UP = '__name__="gpu_inventory_context_up"'
_KINDS: dict[str, Kind] = {"devices": "whole", "slices": "slice", "shares": "shared"}
LABEL = "label:"


@dataclass
class History:
    hours: dict[tuple[str | None, str, Kind], float] = field(
        default_factory=lambda: defaultdict(float)
    )
    """By key, model and kind."""
    all_hours: float = 0
    """Of everything that was in use, whether or not a series says by whom."""
    live_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """By context."""


def pieces(start: int, end: int) -> list[tuple[int, int]]:
    """Both are whole minutes."""
    return [(at, min(at + _PIECE_SECONDS, end)) for at in range(start, end, _PIECE_SECONDS)]


async def read_history(
    client: PrometheusClient, by: str, period: list[tuple[int, int]], on_piece: Callable[[], None]
) -> History:
    history, at_once = History(), asyncio.Semaphore(_PIECES_AT_ONCE)

    async def one(start: int, end: int) -> None:
        async with at_once:
            await _Piece(client, start, end).add_to(history, by)
        on_piece()

    tasks = [asyncio.create_task(one(*piece)) for piece in period]
    try:
        await asyncio.gather(*tasks)
    finally:
        await stop_tasks(tasks)
    return history


class _Piece:
    def __init__(self, client: PrometheusClient, start: int, end: int) -> None:
        self._client, self._seconds, self._end = client, end - start, end
        self._valid_seconds = 0

    async def add_to(self, history: History, by: str) -> None:
        if not (interval := await self._scrape_interval()):
            return
        # A sample stands until the next is due, and not for Prometheus's five minutes.
        self._valid_seconds = int(1.05 * interval) + 1
        live = f"max by (context) ({self._latest(_UP)})"
        for sample in await self._summed(live, "context"):
            history.live_seconds[sample.metric.get("context", "")] += sample.value[1]
        used = await self._hours("used", by if by in ("context", "model") else "model")
        history.all_hours += sum(used.values())
        if by == "namespace":
            used = await self._hours("namespace_used", "workload_namespace")
        elif by.startswith(LABEL):
            used = await self._hours(
                "label_used", "value", f"label={quoted(by.removeprefix(LABEL))}"
            )
        for place, hours in used.items():
            history.hours[place] += hours

    async def _scrape_interval(self) -> float | None:
        """That of the context that is scraped least often. None if there is no sample."""
        counts = f"count_over_time({self._client.series(_UP)}[{_COUNTED_SECONDS}s])"
        # It looks beyond both ends, where a series that barely reaches in has been counted in full.
        span = f"[{self._seconds + 3 * _COUNTED_SECONDS}s:{_COUNTED_SECONDS // 2}s]"
        query = f"min(max by (context) (max_over_time({counts}{span})))"
        for sample in await self._client.query(query, self._end + 2 * _COUNTED_SECONDS):
            return min(_COUNTED_SECONDS / max(1, sample.value[1] - 1), _LONGEST_INTERVAL_SECONDS)
        return None

    async def _hours(
        self, family: str, key: str, *matchers: str
    ) -> dict[tuple[str | None, str, Kind], float]:
        found = {}
        for unit, kind in _KINDS.items():
            series = self._latest(f'__name__="gpu_inventory_{family}_{unit}"', *matchers)
            # Replicas report the same devices.
            once = f"max by (context, model, resource, {key}) ({series})"
            for sample in await self._summed(once, f"model, {key}"):
                place = (sample.metric.get(key), sample.metric.get("model", ""), kind)
                found[place] = sample.value[1] / 3600
        return found

    def _latest(self, *matchers: str) -> str:
        """As of the middle of a step."""
        series = self._client.series(*matchers)
        return f"last_over_time({series}[{self._valid_seconds}s] offset {_STEP_SECONDS // 2}s)"

    async def _summed(self, expression: str, by: str) -> list[Sample]:
        """Its value times seconds. A range includes its start, which is the last piece's end."""
        steps = f"({expression})[{self._seconds - 1}s:{_STEP_SECONDS}s]"
        query = f"sum by ({by}) (sum_over_time({steps})) * {_STEP_SECONDS}"
        return await self._client.query(query, self._end)
