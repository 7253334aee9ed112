"""The routes that read, by path: one table for the server, the CLI and the OpenAPI document."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from gpu_inventory.api import bodies, fit_bodies, queries
from gpu_inventory.api.domains import domains
from gpu_inventory.api.holds import holds
from gpu_inventory.api.idle import idle
from gpu_inventory.api.inventory import inventory
from gpu_inventory.api.namespaces import namespaces
from gpu_inventory.api.nodes import nodes
from gpu_inventory.api.pods import pods
from gpu_inventory.api.queues import queues, queues_of_team
from gpu_inventory.api.state import FleetState
from gpu_inventory.api.usage import usage
from gpu_inventory.api.waiting import waiting
from gpu_inventory.api.waiting_bodies import WaitingJobs, Why
from gpu_inventory.api.why import why
from gpu_inventory.config.settings import Team
from gpu_inventory.core.resources.kueue import LOCAL_QUEUES
from gpu_inventory.core.resources.spec import Resource


class Route(NamedTuple):
    summary: str
    query: type[queries.ContextsQuery]
    body: type[bodies.Answer]
    compute: Callable[[FleetState, Any], bodies.Answer]
    for_team: Callable[[FleetState, Any, Team], bodies.Answer] | None = None
    """For a body that cannot be narrowed once it is paged or summed."""
    lists_waiting: bool = False
    """A daemon must first bring its waiting jobs up to date."""
    team_reads: tuple[Resource[Any], ...] = ()
    """What a daemon must watch for `for_team`, beside what it always does."""

    def answer(
        self,
        fleet_state: FleetState,
        parameters: Iterable[tuple[str, str]],
        team: Team | None = None,
    ) -> bodies.Answer:
        return self.answer_query(fleet_state, queries.parse_query(self.query, parameters), team)

    def answer_query(
        self, fleet_state: FleetState, query: queries.ContextsQuery, team: Team | None
    ) -> bodies.Answer:
        if team and self.for_team:
            return self.for_team(fleet_state, query, team)
        return self.compute(fleet_state, query)


ROUTES = {
    "/v1/inventory": Route(
        "Counts by context and model", queries.InventoryQuery, bodies.Inventory, inventory
    ),
    "/v1/nodes": Route("Nodes and their accelerators", queries.NodesQuery, bodies.Nodes, nodes),
    "/v1/pods": Route(
        "Pods that hold or wait for accelerators", queries.PodsQuery, bodies.Pods, pods, pods
    ),
    "/v1/namespaces": Route(
        "Use by namespace", queries.NamespacesQuery, bodies.Namespaces, namespaces
    ),
    "/v1/usage": Route("Who holds the devices", queries.UsageQuery, bodies.Usage, usage, usage),
    "/v1/idle": Route(
        "Who holds devices that do nothing", queries.IdleQuery, bodies.Idle, idle, idle
    ),
    "/v1/domains": Route(
        "What is free, by a label of the nodes", queries.DomainsQuery, bodies.Domains, domains
    ),
    "/v1/queues": Route(
        "Quotas and queues that limit accelerators",
        queries.ContextsQuery,
        bodies.Queues,
        queues,
        queues_of_team,
        team_reads=(LOCAL_QUEUES,),
    ),
    "/v1/waiting": Route(
        "Jobs that want accelerators and do not run in full",
        queries.WaitingQuery,
        WaitingJobs,
        waiting,
        waiting,
        lists_waiting=True,
    ),
    "/v1/why": Route("Why one job waits", queries.WhyQuery, Why, why, why, lists_waiting=True),
    "/v1/holds": Route("The holds that stand", queries.ContextsQuery, fit_bodies.Holds, holds),
}
