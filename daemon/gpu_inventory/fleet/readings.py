"""Keeps a context's readings from Prometheus current. Nothing here can make the context stale."""

import asyncio
import random
import time
from collections.abc import Callable

import structlog

from gpu_inventory.api.state import ContextState
from gpu_inventory.config.settings import Prometheus
from gpu_inventory.core.accounts.readings import WINDOWS_SECONDS, Readings, Window
from gpu_inventory.fleet.exporter_queries import ExporterQueries
from gpu_inventory.remote.errors import RemoteError
from gpu_inventory.remote.prometheus import PrometheusClient

PERIOD_SECONDS = 60.0
VALID_SECONDS = 180.0
_QUERY_SECONDS = 25
_RETRY_SECONDS = 15.0
_LONG_WINDOW_SECONDS = 21600
_LONG_PERIOD_SECONDS = 600
"""A long window is costly for Prometheus. The shortest one covers the time since it was asked."""

log = structlog.get_logger()


class Reader:
    def __init__(
        self, context: ContextState, settings: Prometheus, now: Callable[[], float]
    ) -> None:
        self.has_tried = False
        self._context, self._settings, self._now = context, settings, now
        self._expires_at = float("inf")
        self._trouble = ""
        self._long: dict[int, tuple[float, Window]] = {}
        context.has_prometheus = True

    async def run(self, *, once: bool) -> None:
        async with PrometheusClient(self._settings, _QUERY_SECONDS) as client:
            queries = ExporterQueries(client, self._context.ledger.naming.catalog.data.exporters)
            while True:
                await self._try(queries, once=once)
                if once:
                    return
                rest = min(_RETRY_SECONDS, PERIOD_SECONDS) if self._trouble else PERIOD_SECONDS
                await asyncio.sleep(rest * random.uniform(0.9, 1))

    def drop_if_old(self, now: float) -> None:
        if now > self._expires_at:
            self._expires_at = float("inf")
            cause = self._trouble or "the daemon may have been suspended"
            self._context.set_readings(None, f"the last reading is over 3 minutes old: {cause}")

    async def _try(self, queries: ExporterQueries, *, once: bool) -> None:
        started, before = self._now(), self._trouble
        try:
            readings = await self._read(queries)
            is_empty = not readings.windows[WINDOWS_SECONDS[0]]
            self._context.set_readings(readings, await queries.why_empty() if is_empty else "")
            self._trouble, self._expires_at = "", float("inf") if once else started + VALID_SECONDS
        except RemoteError as error:
            self._trouble = str(error)
        except Exception:
            log.exception("a reading failed by a bug", context=self._context.name)
            self._trouble = "internal error; please report it with the log"
        self.has_tried = True
        if self._trouble and not self._context.readings:
            self._context.set_readings(None, self._trouble)
        if self._trouble and not before:
            log.warning("no reading", context=self._context.name, detail=self._trouble)
        self._context.ledger.on_change()

    async def _read(self, queries: ExporterQueries) -> Readings:
        taken_at, windows = time.time(), dict[int, Window]()
        faults = await queries.faults()
        for seconds in WINDOWS_SECONDS:
            if seconds < _LONG_WINDOW_SECONDS:
                windows[seconds] = await queries.window(seconds)
            else:
                long = await self._long_window(queries, seconds)
                windows[seconds] = _still_so(long, windows[WINDOWS_SECONDS[0]])
                await asyncio.sleep(0)
        return Readings(taken_at, windows, faults)

    async def _long_window(self, queries: ExporterQueries, seconds: int) -> Window:
        """One that Prometheus refuses as too costly is unknown, and leaves the others known."""
        now = self._now()
        if seconds not in self._long or now > self._long[seconds][0] + _LONG_PERIOD_SECONDS:
            try:
                self._long[seconds] = now, await queries.window(seconds)
            except RemoteError as error:
                log.warning(
                    "no reading", context=self._context.name, for_seconds=seconds, detail=str(error)
                )
                self._long[seconds] = now, {}
        return self._long[seconds][1]


def _still_so(long: Window, recent: Window) -> Window:
    """A card is idle only if it has stayed so since the long window was asked for."""
    found = {}
    for holder, cards in long.items():
        lately = {each.card: each for each in recent.get(holder, ())}
        kept = (lately.get(each.card) if each.is_idle else each for each in cards)
        found[holder] = tuple(filter(None, kept))
    return found
