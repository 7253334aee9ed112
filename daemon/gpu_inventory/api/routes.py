"""The routes that read, by path: one table for the server, the CLI and the OpenAPI document."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from gpu_inventory.api import bodies, lists, queries
from gpu_inventory.api.board import Board
from gpu_inventory.api.inventory import inventory


class Route(NamedTuple):
    summary: str
    query: type[queries.Query]
    body: type[bodies.Answer]
    compute: Callable[[Board, Any], bodies.Answer]

    def answer(self, board: Board, parameters: Iterable[tuple[str, str]]) -> bodies.Answer:
        return self.compute(board, queries.parse_query(self.query, parameters))


ROUTES = {
    "/v1/inventory": Route(
        "Counts by context and model", queries.InventoryQuery, bodies.Inventory, inventory
    ),
    "/v1/nodes": Route(
        "Nodes and their accelerators", queries.NodesQuery, bodies.Nodes, lists.nodes
    ),
    "/v1/pods": Route(
        "Pods that hold or wait for accelerators", queries.PodsQuery, bodies.Pods, lists.pods
    ),
    "/v1/namespaces": Route(
        "Use by namespace", queries.NamespacesQuery, bodies.Namespaces, lists.namespaces
    ),
}
