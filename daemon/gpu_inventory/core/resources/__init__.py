"""The registry of API resources.

Watches, decoders, dumps, `check`, the demo and the RBAC files all follow from it.
"""

from typing import Any

from gpu_inventory.core.resources.autoscaler_status import AUTOSCALER_STATUS
from gpu_inventory.core.resources.claim_templates import CLAIM_TEMPLATES
from gpu_inventory.core.resources.claims import CLAIMS
from gpu_inventory.core.resources.device_classes import DEVICE_CLASSES
from gpu_inventory.core.resources.kueue import (
    CLUSTER_QUEUES,
    COHORTS,
    FLAVORS,
    LOCAL_QUEUES,
    TOPOLOGIES,
)
from gpu_inventory.core.resources.kueue_workloads import WORKLOADS
from gpu_inventory.core.resources.namespaces import NAMESPACES
from gpu_inventory.core.resources.node_pools import NODE_POOLS
from gpu_inventory.core.resources.nodes import NODES
from gpu_inventory.core.resources.pods import PODS
from gpu_inventory.core.resources.priority_classes import PRIORITY_CLASSES
from gpu_inventory.core.resources.quotas import LIMIT_RANGES, QUOTAS
from gpu_inventory.core.resources.runtime_classes import RUNTIME_CLASSES
from gpu_inventory.core.resources.slices import SLICES
from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.core.resources.taint_rules import TAINT_RULES
from gpu_inventory.core.resources.training_runtimes import (
    CLUSTER_TRAINING_RUNTIMES,
    TRAINING_RUNTIMES,
)
from gpu_inventory.core.resources.volumes import STORAGE_CLASSES, VOLUME_CLAIMS, VOLUMES

RESOURCES: tuple[Resource[Any], ...] = (
    NODES,
    PODS,
    SLICES,
    CLAIMS,
    TAINT_RULES,
    DEVICE_CLASSES,
    CLAIM_TEMPLATES,
    NAMESPACES,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    VOLUME_CLAIMS,
    VOLUMES,
    STORAGE_CLASSES,
    CLUSTER_TRAINING_RUNTIMES,
    TRAINING_RUNTIMES,
    QUOTAS,
    LIMIT_RANGES,
    CLUSTER_QUEUES,
    COHORTS,
    LOCAL_QUEUES,
    FLAVORS,
    TOPOLOGIES,
    WORKLOADS,
    NODE_POOLS,
    AUTOSCALER_STATUS,
)

BY_PLURAL = {resource.plural: resource for resource in RESOURCES}
BY_KIND = {resource.kind: resource for resource in RESOURCES}


def resource_of(kind: object, api_version: object) -> Resource[Any] | None:
    """A document is known by its kind and API group. Without an `apiVersion`, by its kind."""
    resource = BY_KIND.get(kind) if isinstance(kind, str) else None
    if resource and api_version and str(api_version).rpartition("/")[0] != resource.group:
        return None
    return resource


def resource_beside_a_job(kind: object, api_version: object) -> Resource[Any] | None:
    """The same for a document of a manifest, where one of Kueue's Workloads is itself a job."""
    resource = resource_of(kind, api_version)
    return None if resource is WORKLOADS else resource
