"""Shares the holds between daemons: one ConfigMap, written with compare-and-swap."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import structlog
from kubernetes_asyncio.client import CoreV1Api, V1ConfigMap, V1ObjectMeta

from gpu_inventory.config.catalog import load_catalog
from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.basics.status import Failure
from gpu_inventory.core.holds import stored
from gpu_inventory.core.holds.hold import Hold
from gpu_inventory.core.resources.spec import METADATA, Resource, Store
from gpu_inventory.fleet.context_specs import ContextSpec
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.holds.errors import StoreUnreachable, TooManyHolds
from gpu_inventory.fleet.reflector import Hooks, Reflector
from gpu_inventory.fleet.waiting import Closing
from gpu_inventory.kube import clock
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import Endpoint
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.limiter import Limiter
from gpu_inventory.kube.typed import TypedClient
from gpu_inventory.kube.watcher import WatchEnv, Watcher

T = TypeVar("T")

NAME = "gpu-inventory-holds"
KEY = "holds.json"

_MOST_BYTES = 800_000
"""A ConfigMap takes 1 MiB, and the holds grow as their pods are recorded."""
_REQUEST_SECONDS = 3
_CHANGE_SECONDS = 8
_STOP_SECONDS = 1
_UPKEEP_SECONDS = 0.2
_DAMAGED = Notice(
    Reason.HOLDS_STORE_DAMAGED,
    f"the ConfigMap {NAME} cannot be understood, so holds may be missing; "
    "the next hold writes it anew",
)

log = structlog.get_logger()


class HoldStore:
    """A watch says when the object has changed. It is read and written by one task at a time."""

    def __init__(self, fleet: Fleet, spec: ContextSpec, namespace: str) -> None:
        self._fleet, self._spec, self._namespace = fleet, spec, namespace
        self._resource: Resource[Store[str]] = Resource(
            plural="configmaps",
            kind="ConfigMap",
            namespaced=True,
            only=(namespace, NAME),
            need="where_served",
            fields={"metadata": METADATA},
            reduce=lambda raw, _: raw["metadata"]["resourceVersion"],
            store=Store,
        )
        self._news = asyncio.Event()
        self._watched = Ledger(load_catalog(), spec.rules, self._news.set)
        self._reflector = Reflector(
            spec.name, self._resource, self._watched, Hooks(on_status=self._news.set)
        )
        self._turn = asyncio.Lock()
        self._turn_limit: asyncio.Timeout | None = None
        self._is_stopping = False
        self._api: CoreV1Api | None = None
        self._version: str | None = None
        """Of the object as it was last read or written. None if there is none."""
        self._trouble: str | None = "it has not been read yet"
        self._is_damaged = False
        self._orphans: set[str] = set()
        """Holds whose write may or may not have landed, and that no caller got."""
        fleet.share_holds(self.doubt)

    def doubt(self) -> Notice | None:
        """Why this daemon may not know every hold."""
        reflector, why = self._reflector, self._trouble
        if reflector.trouble:
            why = reflector.trouble.detail
        elif clock.now() > (reflector.confirmed_at or -1e9) + self._spec.stale_after_seconds:
            why = why or "its watch is not confirmed"
        if why:
            return Notice(
                Reason.HOLDS_STORE,
                f"the store of holds cannot be used, so some may be missing: {why}",
            )
        return _DAMAGED if self._is_damaged else None

    async def run(self) -> None:
        target = self._spec.target
        if isinstance(target, Failure):
            self._trouble = target.detail
            log.warning("the store of holds cannot be used", detail=target.detail)
            return
        connection = Connection(target, Limiter(1))
        env = WatchEnv(
            stale_after_seconds=self._spec.stale_after_seconds,
            limiter=Limiter(1),
            now=clock.now,
            is_anchor=False,
        )
        watcher = Watcher(
            Endpoint(connection, self._resource, "msgspec", "v1"), self._reflector, env
        )
        try:
            async with (
                TypedClient(connection, _REQUEST_SECONDS) as client,
                asyncio.TaskGroup() as tasks,
            ):
                self._api = CoreV1Api(client)
                tasks.create_task(watcher.run())
                await self._keep_up()
        finally:
            await self._end_changes()
            await connection.close()

    async def _end_changes(self) -> None:
        """The change under way may finish: cut short, it could leave a hold that nobody got."""
        self._is_stopping = True
        if self._turn.locked() and self._turn_limit and not self._turn_limit.expired():
            self._turn_limit.reschedule(asyncio.get_running_loop().time() + _STOP_SECONDS)
        async with self._turn:
            pass

    async def add(self, draft: Callable[[], tuple[Hold | None, T]]) -> tuple[Hold | None, T]:
        """`draft` fits the job. It is called again whenever another daemon has written first."""

        async def attempt(is_fresh: bool) -> tuple[Hold | None, T] | None:
            hold, outcome = draft()
            if hold is None:
                return (None, outcome) if is_fresh else None
            self._orphans.add(hold.id)
            is_written = await self._write(hold)
            self._orphans.discard(hold.id)
            return (hold, outcome) if is_written else None

        return await self._change(attempt)

    async def release(self, hold_id: str) -> None:
        async def attempt(is_fresh: bool) -> bool | None:
            holds = self._fleet.state().holds
            holds.release(hold_id, self._fleet.wall_time())
            return (await self._write() if hold_id in holds.unsaved else is_fresh) or None

        await self._change(attempt)

    async def refresh(self) -> None:
        async def attempt(is_fresh: bool) -> bool | None:
            return is_fresh or None

        await self._change(attempt)

    async def _change(self, attempt: Callable[[bool], Awaitable[T | None]]) -> T:
        """Tries on what is known, and then on what is read anew, until there is an outcome."""
        try:
            async with asyncio.timeout(_CHANGE_SECONDS) as limit, self._turn:
                if self._is_stopping:
                    raise Closing
                self._turn_limit = limit
                outcome, tries = None if self._trouble else await attempt(False), 0
                while outcome is None:
                    await asyncio.sleep(random.uniform(0, 0.01 * min(tries, 10)))
                    await self._read()
                    outcome, tries = await attempt(True), tries + 1
                return outcome
        except ClusterError as error:
            why = error.failure.detail
        except TimeoutError:
            why = "it is too slow, or too many write to it"
        except stored.FromLaterRelease:
            why = "a later release has written it; upgrade this daemon"
        if self._trouble != why:
            log.warning("the store of holds cannot be used", detail=why)
        self._trouble = why
        raise StoreUnreachable(why)

    async def _keep_up(self) -> None:
        async def save(is_fresh: bool) -> bool | None:
            return not self._fleet.holds.unsaved or await self._write() or None

        doubt, seen = self.doubt(), self._watched.revision
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_UPKEEP_SECONDS):
                    await self._news.wait()
            self._news.clear()
            latest = self._watched.stores[self._resource].get(f"{self._namespace}/{NAME}")
            is_news, seen = (
                seen != self._watched.revision and latest != self._version,
                self._watched.revision,
            )
            try:
                if is_news or self._trouble:
                    await self.refresh()
                if self._fleet.state().holds.unsaved:
                    await self._change(save)
            except (StoreUnreachable, TooManyHolds):
                await asyncio.sleep(1)
            if doubt != self.doubt():
                doubt = self.doubt()
                self._fleet.note_change()

    async def _read(self) -> None:
        if self._api is None:
            raise ClusterError("config", self._trouble or "")
        found: Any = None
        try:
            found = await self._api.read_namespaced_config_map(NAME, self._namespace)
        except ClusterError as error:
            if error.status != 404:
                raise
        holds, now = self._fleet.holds, self._fleet.wall_time()
        try:
            if found:
                holds.adopt(stored.decode((found.data or {}).get(KEY, "")), now)
            else:  # Somebody has deleted it, which ends no hold.
                holds.unsaved.update(holds.by_id)
            self._is_damaged = False
        except stored.Damaged:
            if not self._is_damaged:
                log.warning(_DAMAGED.detail, reason=_DAMAGED.reason)
            self._is_damaged = True
        self._version, self._trouble = found.metadata.resource_version if found else None, None
        for hold_id in self._orphans:
            holds.release(hold_id, now)
        self._orphans.clear()

    async def _write(self, new: Hold | None = None) -> bool:
        """False if another daemon has written since we read."""
        assert self._api is not None
        holds = self._fleet.holds
        text = stored.encode([*holds.by_id.values(), *([new] if new else [])])
        if new and len(text) > _MOST_BYTES:
            raise TooManyHolds("the holds fill their ConfigMap")
        body = V1ConfigMap(
            metadata=V1ObjectMeta(name=NAME, resource_version=self._version), data={KEY: text}
        )
        saving, holds.unsaved = holds.unsaved, set()
        try:
            if self._version is None:
                written = await self._api.create_namespaced_config_map(self._namespace, body)
            else:
                written = await self._api.replace_namespaced_config_map(NAME, self._namespace, body)
            saving = set()
        except ClusterError as error:
            if error.status == 409 or (error.status == 404 and self._version):
                return False
            raise
        finally:
            holds.unsaved |= saving
        self._version, self._is_damaged = written.metadata.resource_version, False
        return True
