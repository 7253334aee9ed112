"""The routes that read, by path: one table for the server, the CLI and the OpenAPI document."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from gpu_inventory.api import bodies, fit_bodies, queries
from gpu_inventory.api.holds import holds
from gpu_inventory.api.inventory import inventory
from gpu_inventory.api.namespaces import namespaces
from gpu_inventory.api.nodes import nodes
from gpu_inventory.api.pods import pods
from gpu_inventory.api.queues import queues
from gpu_inventory.api.state import FleetState
from gpu_inventory.api.usage import usage


class Route(NamedTuple):
    summary: str
    query: type[queries.Query]
    body: type[bodies.Answer]
    compute: Callable[[FleetState, Any], bodies.Answer]

    def answer(
        self, fleet_state: FleetState, parameters: Iterable[tuple[str, str]]
    ) -> bodies.Answer:
        return self.compute(fleet_state, queries.parse_query(self.query, parameters))


ROUTES = {
    "/v1/inventory": Route(
        "Counts by context and model", queries.InventoryQuery, bodies.Inventory, inventory
    ),
    "/v1/nodes": Route("Nodes and their accelerators", queries.NodesQuery, bodies.Nodes, nodes),
    "/v1/pods": Route(
        "Pods that hold or wait for accelerators", queries.PodsQuery, bodies.Pods, pods
    ),
    "/v1/namespaces": Route(
        "Use by namespace", queries.NamespacesQuery, bodies.Namespaces, namespaces
    ),
    "/v1/usage": Route("Who holds the devices", queries.UsageQuery, bodies.Usage, usage),
    "/v1/queues": Route(
        "Quotas and queues that limit accelerators", queries.ContextsQuery, bodies.Queues, queues
    ),
    "/v1/holds": Route("The holds that stand", queries.ContextsQuery, fit_bodies.Holds, holds),
}
