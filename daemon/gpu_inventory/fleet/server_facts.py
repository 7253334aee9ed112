"""What an API server says about itself: its version, and the kinds that it serves.

Each path is followed while fits need it, and is never older than a view may be.
"""

import asyncio
from contextlib import suppress

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.gates import minor_version
from gpu_inventory.core.resources.values import MALFORMED
from gpu_inventory.core.workload.objects import GROUPS_PATH, VERSION_PATH
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import served_versions
from gpu_inventory.kube.errors import ClusterError


class ServerFacts:
    def __init__(
        self,
        connection: Connection,
        ledger: Ledger,
        stale_after_seconds: float,
        tasks: asyncio.TaskGroup,
    ) -> None:
        ledger.discovery = {}
        self._connection = connection
        self._ledger = ledger
        self._stale_after_seconds = stale_after_seconds
        self._tasks = tasks
        self._answered: set[str] = set()
        self._followers: dict[str, asyncio.Task[None]] = {}

    def demand(self, path: str) -> bool:
        """Follow it. True if its first answer is still to come."""
        if path not in self._followers:
            self._followers[path] = self._tasks.create_task(self._follow(path))
        return path not in self._answered

    def stop(self, path: str) -> None:
        if follower := self._followers.pop(path, None):
            follower.cancel()
            self._answered.discard(path)
            self._ledger.set_discovered(path, None)

    async def _follow(self, path: str) -> None:
        while True:
            answer = None
            with suppress(ClusterError, *MALFORMED):
                answer = await self._ask(path, min(self._stale_after_seconds / 3, 30))
            self._ledger.set_discovered(path, answer)
            self._answered.add(path)
            await asyncio.sleep(self._stale_after_seconds * 2 / 3)

    async def _ask(self, path: str, timeout_seconds: float) -> object:
        if path == GROUPS_PATH:
            return await served_versions(self._connection, timeout_seconds)
        body = await self._connection.fetch(path, {}, timeout_seconds=timeout_seconds)
        if path == VERSION_PATH:
            # A server that emulates an older version has that version's gates.
            return minor_version(f"1.{body.get('emulationMinor') or body['minor']}")
        return {entry["kind"] for entry in body["resources"] if "/" not in entry["name"]}
