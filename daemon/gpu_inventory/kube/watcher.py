"""Keeps one API resource's book in step with the cluster, and knows how recently it was.

A quiet watch proves nothing: etcd may be frozen or restored, the flow dropped, or we too slow. So
`confirmed_at` moves only on evidence. docs/architecture.md sets out the protocol.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import structlog

from gpu_inventory.core.books import BOOKS, Book
from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.records import Record
from gpu_inventory.core.reduce import object_key
from gpu_inventory.kube.backoff import Backoff
from gpu_inventory.kube.endpoint import Endpoint, version_of
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.slots import Slots

AUDIT_SECONDS = 1800

# The server sends a bookmark about 2 s before a watch ends, so later changes have none.
_UNPROVEN_SECONDS = 3
_SHORTEST_WATCH_SECONDS = 5
# From a minute on, the server also sends bookmarks that say nothing about the watch's end.
_LONGEST_WATCH_SECONDS = 45
_DEADLINE_SLACK_SECONDS = 3
_PAGES_PER_TURN = 10

log = structlog.get_logger()


@dataclass
class Counters:
    """Plain counts, which the web layer exports."""

    events: int = 0
    listed: int = 0
    drift: int = 0
    relists: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Surroundings:
    """What the watchers of one context share."""

    name: str
    ledger: Ledger
    stale_after_seconds: float
    list_slots: Slots
    now: Callable[[], float]
    on_status: Callable[[], None]
    on_listed: Callable[[str, float], None]


@dataclass
class _Listed:
    book: Book
    version: int
    started_at: float


class _Relist(Exception):
    """The view must be built again, for a reason that is no outage in itself."""


class Watcher:
    def __init__(self, endpoint: Endpoint, around: Surroundings, counters: Counters) -> None:
        self.confirmed_at: float | None = None
        self.error: ClusterError | None = None
        """The latest since the last confirmation."""
        self.forbidden = False
        self._endpoint = endpoint
        self._resource = endpoint.resource
        self._around = around
        self._counters = counters
        self._backoff = Backoff(around.stale_after_seconds / 2)
        self._watch_seconds = int(min(around.stale_after_seconds / 3, _LONGEST_WATCH_SECONDS))
        self._version = 0
        self._relist_reason: str | None = "start"
        # A list confirms only once between two confirming watches. Otherwise a cluster whose
        # watches never work, or replay an undone history, would pass for live by being polled.
        self._list_may_confirm = True
        self._refused = False
        self._saw_bookmark = False
        self._audit_at = 0.0
        self._audit: asyncio.Task[_Listed | None] | None = None
        self._journal: dict[str, tuple[int, Record | None]] | None = None

    async def run(self, *, once: bool = False) -> None:
        """Never raises. With `once`, returns after the first list."""
        while True:
            wait_seconds = 0.0
            try:
                if self._relist_reason:
                    await self._relist(self._relist_reason)
                if once:
                    return
                await self._follow()
            except _Relist as cause:
                self._relist_reason = str(cause)
            except ClusterError as error:
                wait_seconds = self._failed(error)
            except Exception as error:
                log.exception("watcher bug", context=self._around.name, api_resource=self._resource)
                detail = f"internal error ({type(error).__name__}); please report it with the log"
                wait_seconds = self._failed(ClusterError("protocol", detail))
            # The first relist since a confirmation is routine, and starts at once.
            is_routine = self.error is None and not self._backoff.attempts
            wait_seconds = self._backoff.next_seconds(wait_seconds)
            await asyncio.sleep(0 if is_routine else wait_seconds)

    def _failed(self, error: ClusterError) -> float:
        # After a refusal nothing was missed. After anything else etcd may have been restored and
        # have overtaken our version, which no probe can see.
        self._refused = error.status in (401, 403, 429)
        if not self._refused:
            self._relist_reason = self._relist_reason or (
                "expired" if error.status == 410 else "error"
            )
        if error.status != 410 or self._backoff.attempts:
            self._report(error)
        return error.retry_after_seconds

    def _report(self, error: ClusterError) -> None:
        self.error = error.with_traceback(None)
        self.error.__context__ = None  # Its frames would keep a half-built book alive.
        self.forbidden |= error.status == 403
        self._counters.errors[error.failure.reason] += 1
        self._around.on_status()

    def _confirm(self, as_of: float) -> None:
        self.confirmed_at = max(as_of, self.confirmed_at or as_of)
        self.error, self.forbidden = None, False
        self._around.on_status()

    async def _relist(self, reason: str) -> None:
        listed = await self._list()
        self._around.ledger.replace(self._resource, listed.book)
        self._version, self._relist_reason, self._refused = listed.version, None, False
        self._schedule_audit()
        if reason != "start":
            self._counters.relists[reason] += 1
        for _ in self._around.ledger.settle():
            await asyncio.sleep(0)
        if self._list_may_confirm:
            self._list_may_confirm = False
            self._confirm(listed.started_at)

    async def _list(self) -> _Listed:
        """Build a book aside, while the old one is still served."""
        resource, ledger, counters = self._resource, self._around.ledger, self._counters
        book, old = BOOKS[resource](), ledger.books[resource].records

        def on_item(raw: Any) -> None:
            counters.listed += 1
            key, record = ledger.reduce(resource, raw)
            if record is not None:
                known = old.get(key)
                book.put(key, known if known == record else record)

        # A cluster that cannot be reached fails here, before it takes a place in the queue.
        await self._endpoint.probe(self._watch_seconds)
        started_at, token = None, ""
        while True:
            async with self._around.list_slots.hold(lambda: counters.listed):
                started_at = self._around.now() if started_at is None else started_at
                for _ in range(_PAGES_PER_TURN):
                    version, following = await self._endpoint.page(token, on_item)
                    if not following:
                        self._around.on_listed(resource, self._around.now() - started_at)
                        return _Listed(book, version, started_at)
                    if following == token:
                        raise ClusterError(
                            "protocol", "the list never ends; is a proxy caching it?"
                        )
                    token = following

    async def _follow(self) -> None:
        """Watch after watch. Each one's probe runs beside the next, so that no event waits."""
        seconds = _SHORTEST_WATCH_SECONDS  # A long list needs its confirmation soon.
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    started_at = self._around.now()
                    proven_at = await self._watch(seconds)
                    seconds = self._watch_seconds
                    self._finish_audit()
                    tasks.create_task(self._probe(proven_at, self._version))
                    if proven_at is None:  # Watches that end at once must not become a hot loop.
                        pause = started_at + self._backoff.next_seconds() - self._around.now()
                        await asyncio.sleep(max(0, pause))
                    if self._audit is None and self._around.now() >= self._audit_at:
                        self._journal = {}
                        self._audit = tasks.create_task(self._audit_list())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._audit = self._journal = None

    async def _watch(self, seconds: int) -> float | None:
        """One watch. Returns the time up to which it proves the view, if it does."""
        now = self._around.now
        await self._endpoint.connection.authenticate()
        started_at, events_before = now(), self._counters.events
        proven_at = started_at + seconds - _UNPROVEN_SECONDS
        self._saw_bookmark = was_quiet = False

        def look() -> None:
            nonlocal was_quiet
            # If this runs late we were stalled, and the silence may be our own.
            was_quiet = self._counters.events == events_before and now() < proven_at + 1

        timer = asyncio.get_running_loop().call_later(seconds - _UNPROVEN_SECONDS, look)
        deadline_seconds = seconds + _DEADLINE_SLACK_SECONDS
        try:
            await self._endpoint.watch(
                self._version, seconds, deadline_seconds, self._on_open, self._on_event
            )
        finally:
            timer.cancel()
        lasted = now() - started_at
        if lasted > deadline_seconds + 1:
            raise _Relist("suspended")
        return proven_at if lasted > seconds - 0.5 and (self._saw_bookmark or was_quiet) else None

    def _on_open(self) -> None:
        if self._refused:
            self._refused = False
            age = self._around.now() - (self.confirmed_at or 0)
            if age > self._around.stale_after_seconds:
                self._list_may_confirm, self._backoff.attempts = True, 0
                raise _Relist("error")

    def _on_event(self, event: Any) -> None:
        try:
            type_, raw = event["type"], event["object"]
            version = version_of(raw.get("metadata"))
        except (AttributeError, LookupError, TypeError):
            type_ = None
        record = None
        if type_ == "MODIFIED" or type_ == "ADDED":
            key, record = self._around.ledger.reduce(self._resource, raw)
        elif type_ == "DELETED":
            key = object_key(raw) or ""
        elif type_ == "BOOKMARK" and version is not None:
            self._version, self._saw_bookmark = version, True
            return
        elif type_ == "ERROR":
            code = raw.get("code")
            raise self._endpoint.connection.status_error(code if type(code) is int else 500, raw)
        else:
            raise ClusterError(
                "protocol", "the watch sent no Kubernetes event; is a proxy in the way?"
            )
        self._around.ledger.put(self._resource, key, record)
        self._counters.events += 1
        self._version = version or self._version
        if self._journal is not None:
            self._journal[key] = (self._version, record)

    async def _probe(self, proven_at: float | None, held_version: int) -> None:
        if await self._endpoint.probe(self._watch_seconds) < held_version:
            detail = (
                "the cluster's version went back; after an etcd restore, restart its API servers"
            )
            self._report(ClusterError("protocol", detail))
            raise _Relist("went_back")
        if proven_at is not None:
            self._list_may_confirm, self._backoff.attempts = True, 0
            self._confirm(proven_at)

    def _schedule_audit(self) -> None:
        self._audit_at = self._around.now() + AUDIT_SECONDS * random.uniform(0.8, 1.2)

    async def _audit_list(self) -> _Listed | None:
        """The periodic relist, which alone catches a watch cache that is stuck in the server."""
        held_version = self._version
        try:
            listed = await self._list()
        except ClusterError as error:
            self._counters.errors[error.failure.reason] += 1
            self._audit_at = self._around.now() + max(AUDIT_SECONDS / 10, error.retry_after_seconds)
            return None
        if listed.version < held_version:
            raise _Relist("went_back")
        return listed

    def _finish_audit(self) -> None:
        """Between two watches: bring the new book up to the watch's version, and swap it in."""
        if self._audit is None or not self._audit.done():
            return
        listed, journal = self._audit.result(), self._journal or {}
        self._audit = self._journal = None
        if listed is None:
            return
        for key, (version, record) in journal.items():
            if version > listed.version:
                listed.book.put(key, record)
        drift = self._around.ledger.replace(self._resource, listed.book)
        self._version = max(self._version, listed.version)
        self._schedule_audit()
        self._counters.relists["periodic"] += 1
        self._counters.drift += drift
        if drift:
            log.warning(
                "relist found drift",
                context=self._around.name,
                api_resource=self._resource,
                objects=drift,
            )
