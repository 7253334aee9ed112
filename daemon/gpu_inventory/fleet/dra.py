"""Watches ResourceSlices and ResourceClaims for as long as a cluster serves them."""

import asyncio
from collections.abc import Callable

from gpu_inventory.core.records import ApiResource, Notice
from gpu_inventory.kube.backoff import Backoff
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import DRA_RESOURCES, discover_dra
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.watcher import Surroundings, Watcher

_FORBIDDEN = Notice(
    "dra_forbidden",
    "ResourceSlices or ResourceClaims may not be read, so devices offered through DRA are not "
    "counted; `gpu-inventory check` prints the rule to add",
)


class DraWatch:
    def __init__(
        self,
        connection: Connection,
        around: Surroundings,
        make_watcher: Callable[[ApiResource, str], Watcher],
    ) -> None:
        self._connection = connection
        self._around = around
        self._make_watcher = make_watcher
        self._watchers: list[Watcher] = []
        self._discovered = False
        self._discovery_error: ClusterError | None = None
        self._appeared_at: float | None = None
        self._was_counted = False

    @property
    def _forbidden(self) -> bool:
        refused = self._discovery_error is not None and self._discovery_error.status == 403
        return any(w.forbidden for w in self._watchers) if self._watchers else refused

    @property
    def counted(self) -> bool:
        listed = all(watcher.confirmed_at is not None for watcher in self._watchers)
        return bool(self._watchers) and (listed or self._was_counted) and not self._forbidden

    @property
    def notices(self) -> tuple[Notice, ...]:
        return (_FORBIDDEN,) if self._forbidden else ()

    def confirmations(self) -> list[float | None]:
        """Until discovery has answered, a cluster's DRA devices would wrongly read as none."""
        if self._forbidden:
            return []
        if not self._discovered:
            return [None]
        return [w.confirmed_at or self._appeared_at for w in self._watchers]

    def errors(self) -> list[ClusterError | None]:
        if self._forbidden:
            return []
        return [w.error for w in self._watchers] if self._discovered else [self._discovery_error]

    async def run(self, *, once: bool) -> None:
        version = await self._discover()
        while True:
            self._watchers = (
                [self._make_watcher(r, version) for r in DRA_RESOURCES] if version else []
            )
            self._around.on_status()
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(watcher.run(once=once)) for watcher in self._watchers]
                if once:
                    return
                version = await self._next_version(version)
                for task in tasks:
                    task.cancel()
            # While a new version is listed, the old view holds, but for no longer than usual.
            self._was_counted = self.counted
            known = [at for at in self.confirmations() if at is not None]
            self._appeared_at = min(known, default=self._around.now())

    async def _next_version(self, version: str | None) -> str | None:
        """Discovery matters again when there was no API, or when the one that we use has gone."""
        while True:
            await asyncio.sleep(self._around.stale_after_seconds / 2)
            gone = any(w.error and w.error.status == 404 for w in self._watchers)
            if (version is None or gone) and (found := await self._discover()) != version:
                return found

    async def _discover(self) -> str | None:
        stale_after = self._around.stale_after_seconds
        backoff, version = Backoff(stale_after / 2), None
        while True:
            try:
                version = await discover_dra(self._connection, min(stale_after / 3, 30))
                self._discovery_error = None
            except ClusterError as error:
                self._discovery_error = error
                self._around.on_status()
                if error.status != 403:
                    await asyncio.sleep(backoff.next_seconds(error.retry_after_seconds))
                    continue
            self._discovered = True
            return version
