"""One context of the fleet: its watchers, and the state that their confirmations add up to."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from gpu_inventory.api.board import Context
from gpu_inventory.api.bodies import Failure, State
from gpu_inventory.config.catalog import load_catalog
from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.records import ApiResource
from gpu_inventory.fleet.dra import DraWatch
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import Endpoint
from gpu_inventory.kube.plans import Plan
from gpu_inventory.kube.slots import Slots
from gpu_inventory.kube.watcher import Counters, Surroundings, Watcher

_UNCONFIRMED = Failure(
    "protocol",
    "no watch has confirmed the view in time; the daemon may be short of CPU or have been "
    "suspended, or something cuts its watches short",
)
_BUG = Failure("protocol", "internal error; restart the daemon, and please report it with the log")

log = structlog.get_logger()


@dataclass(frozen=True)
class Shared:
    """What all members of a fleet have in common."""

    list_slots: Slots
    plugin_slots: Slots
    now: Callable[[], float]
    on_change: Callable[[], None]
    on_listed: Callable[[str, float], None]
    once: bool
    """Read each resource one time, and take the result as current."""


class Member:
    def __init__(self, plan: Plan, shared: Shared) -> None:
        self.plan = plan
        self.context = Context(plan.name, Ledger(load_catalog(), plan.rules, shared.on_change))
        self.counters: dict[ApiResource, Counters] = defaultdict(Counters)
        self._shared = shared
        self._confirmed_at: float | None = None
        self._expires_at = float("inf")
        self._in_trouble = False
        self._connection: Connection | None = None
        if isinstance(plan.target, Failure):
            self._publish("failed", plan.target, plan.target)
            return
        self._connection = connection = Connection(plan.target, shared.plugin_slots)
        around = Surroundings(
            plan.name,
            self.context.ledger,
            plan.stale_after_seconds,
            shared.list_slots,
            shared.now,
            self._assess,
            shared.on_listed,
        )

        def make_watcher(resource: ApiResource, version: str = "v1") -> Watcher:
            endpoint = Endpoint(connection, resource, plan.decoder, version)
            return Watcher(endpoint, around, self.counters[resource])

        self._nodes, self._pods = make_watcher("nodes"), make_watcher("pods")
        self._dra = DraWatch(connection, around, make_watcher)

    async def run(self) -> None:
        if self._connection is None:
            return
        try:
            async with asyncio.TaskGroup() as tasks:
                for part in (self._nodes, self._pods, self._dra):
                    tasks.create_task(part.run(once=self._shared.once))
        except Exception:
            log.exception("context stopped by a bug", context=self.plan.name)
            self._expires_at = float("inf")
            self._publish("stale" if self.context.has_view else "failed", _BUG, _BUG)
        finally:
            await self._connection.close()

    def refresh(self, now: float) -> None:
        """Called before every answer: being live is a matter of the time of asking."""
        if now > self._expires_at:
            self._assess()
        if self._confirmed_at is not None:
            self.context.age_seconds = now - self._confirmed_at

    def _assess(self) -> None:
        context, pods = self.context, self._pods
        context.ledger.count_dra(self._dra.counted)
        watchers = [self._nodes] if pods.forbidden else [self._nodes, pods]
        times = [watcher.confirmed_at for watcher in watchers] + self._dra.confirmations()
        errors = [watcher.error for watcher in watchers] + self._dra.errors()
        trouble = next((error.failure for error in errors if error), None)

        oldest = None if None in times else min(at for at in times if at is not None)
        limit = float("inf") if self._shared.once else self.plan.stale_after_seconds
        self._expires_at = float("inf")
        if oldest is not None and self._shared.now() <= oldest + limit:
            self._confirmed_at, self._expires_at = oldest, oldest + limit
            context.usage_known = not pods.forbidden
            if pods.forbidden and pods.error:
                self._publish("partial", pods.error.failure, trouble or pods.error.failure)
            else:
                self._publish("live", None, trouble)
        elif context.has_view:
            self._publish("stale", trouble or _UNCONFIRMED, trouble or _UNCONFIRMED)
        else:
            self._publish("failed" if trouble else "syncing", trouble, trouble)

    def _publish(self, state: State, error: Failure | None, trouble: Failure | None) -> None:
        """Logs when trouble starts and when the state changes, never on a mere retry."""
        context = self.context
        notices = self._dra.notices if self._connection else ()
        if trouble and (state != context.state or not self._in_trouble):
            event = "context is not confirming" if state == "live" else f"context is {state}"
            log.warning(event, context=context.name, reason=trouble.reason, detail=trouble.detail)
        elif state == "live" and not trouble and (context.state != "live" or self._in_trouble):
            log.info("context is live", context=context.name)
        for notice in set(notices) - set(context.notices):
            log.warning(notice.detail, context=context.name, reason=notice.reason)
        self._in_trouble = trouble is not None
        if (state, error, notices) != (context.state, context.error, context.notices):
            context.state, context.error, context.notices = state, error, notices
            self._shared.on_change()
