"""Any resource that a cluster may lack, forbid or lose: discovered, watched, and tried again."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal

from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.fleet.reflector import Reflector
from gpu_inventory.kube import events
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import served_versions
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.watcher import Watcher


class Discovery:
    """Which API versions a cluster serves. One request answers for all resources."""

    def __init__(
        self, connection: Connection, stale_after_seconds: float, now: Callable[[], float]
    ) -> None:
        self.asked_at: float | None = None
        self._now = now
        self._connection = connection
        self._stale_after_seconds = stale_after_seconds
        self._served: set[str] | None = None
        self._asking = asyncio.Lock()

    @property
    def period_seconds(self) -> float:
        return self._stale_after_seconds * 2 / 3

    async def versions(self, resource: Resource[Any]) -> list[str]:
        """Those worth trying, best first. Where discovery fails, that is all of them."""
        now = self._now
        async with self._asking:
            if self.asked_at is None or now() >= self.asked_at + self.period_seconds:
                asked_at = now()
                try:
                    timeout_seconds = min(self._stale_after_seconds / 3, 30)
                    self._served = await served_versions(self._connection, timeout_seconds)
                except ClusterError:
                    self._served = None
                self.asked_at = asked_at
        served = self._served if resource.group else None
        return [v for v in resource.versions if served is None or f"{resource.group}/{v}" in served]

    async def next_round(self) -> None:
        due_at = (self.asked_at or 0) + self.period_seconds
        await asyncio.sleep(max(0, due_at - self._now()) + 0.01)


class OptionalWatch:
    def __init__(
        self,
        resource: Resource[Any],
        reflector: Reflector,
        discovery: Discovery,
        make_watcher: Callable[[str], Watcher],
        on_status: Callable[[], None],
    ) -> None:
        self.reflector = reflector
        self.availability: Literal["starting", "served", "absent", "forbidden"] = "starting"
        self.watcher: Watcher | None = None
        self._resource = resource
        self._discovery = discovery
        self._make_watcher = make_watcher
        self._on_status = on_status

    @property
    def is_undecided(self) -> bool:
        """Its first list is still on its way."""
        reflector = self.reflector
        return self.availability == "starting" and not (reflector.confirmed_at or reflector.trouble)

    def note_status(self) -> None:
        if self.watcher and self.watcher.state.confirmed_at is not None:
            self.availability = "served"

    async def run(self, *, once: bool) -> None:
        while True:
            availability = await self._watch_best_version(once=once)
            if availability is None:
                return
            if availability == "absent" and self.availability != "absent":
                # Nothing is served, so nothing is there.
                self.reflector.handle(events.ListStarted())
                self.reflector.handle(events.ListDone(0, "start", 0))
            self.reflector.confirmed_at = (
                self._discovery.asked_at if availability == "absent" else None
            )
            self.reflector.trouble = None
            self.availability = availability
            self._on_status()
            if once:
                return
            await self._discovery.next_round()

    async def _watch_best_version(self, *, once: bool) -> Literal["absent", "forbidden"] | None:
        """Returns when it cannot be watched any more, or with None after the one list."""
        versions = await self._discovery.versions(self._resource)
        while versions:
            self.watcher = self._make_watcher(versions.pop(0))
            try:
                await self.watcher.run(once=once, give_up_on=(403, 404))
            except ClusterError as error:
                if error.status == 403:
                    self.reflector.handle(events.Failed(error, is_outage=False))
                    return "forbidden"
                if self.watcher.state.confirmed_at is not None:
                    # An upgrade may have replaced this version. The old view ages meanwhile.
                    self.reflector.handle(events.Failed(error))
                    versions = list(self._resource.versions)
            else:
                return None
            finally:
                self.watcher = None
        return "absent"
