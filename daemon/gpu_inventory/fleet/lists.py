"""Answers the routes that read, from a running fleet."""

import asyncio

from gpu_inventory.api.bodies import Answer
from gpu_inventory.api.queries import ContextsQuery
from gpu_inventory.api.routes import Route
from gpu_inventory.config.settings import Team
from gpu_inventory.fleet.context_watcher import PATIENCE_SECONDS
from gpu_inventory.fleet.fleet import Fleet

_POLL_SECONDS = 0.02


async def read(
    fleet: Fleet,
    route: Route,
    query: ContextsQuery,
    team: Team | None = None,
    patience_seconds: float = PATIENCE_SECONDS,
) -> Answer:
    """The first answer that needs Kueue's objects waits for them, up to `patience_seconds`."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + patience_seconds
    if team and route.team_reads:
        coming = [fleet.watchers[c.name] for c in fleet.state().select(query.context).contexts]
        while coming and clock() < deadline:
            coming = [watcher for watcher in coming if watcher.demand(route.team_reads)]
            await asyncio.sleep(_POLL_SECONDS if coming else 0)
    if route.lists_waiting:
        chosen = fleet.state().select(query.context).contexts
        for watcher in [fleet.watchers[context.name] for context in chosen]:
            await watcher.survey_waiting_jobs()  # So that all contexts list at the same time.
        for watcher in filter(None, [fleet.watchers.get(context.name) for context in chosen]):
            while watcher.awaits_kueue and watcher.context.usage_known and clock() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
                await watcher.survey_waiting_jobs()
    return route.answer_query(fleet.state(), query, team)
