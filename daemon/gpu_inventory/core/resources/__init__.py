"""The registry of API resources.

Watches, decoders, dumps, `check`, the demo and the RBAC files all follow from it.
"""

from typing import Any

from gpu_inventory.core.resources.claims import CLAIMS
from gpu_inventory.core.resources.nodes import NODES
from gpu_inventory.core.resources.pods import PODS
from gpu_inventory.core.resources.slices import SLICES
from gpu_inventory.core.resources.spec import Resource

RESOURCES: tuple[Resource[Any], ...] = (
    NODES,
    PODS,
    SLICES,
    CLAIMS,
)

BY_PLURAL = {resource.plural: resource for resource in RESOURCES}
BY_KIND = {resource.kind: resource for resource in RESOURCES}


def resource_of(kind: object, api_version: object) -> Resource[Any] | None:
    """A document is known by its kind and API group. Without an `apiVersion`, by its kind."""
    resource = BY_KIND.get(kind) if isinstance(kind, str) else None
    if resource and api_version and str(api_version).rpartition("/")[0] != resource.group:
        return None
    return resource
