"""Namespaces, for their labels."""

from gpu_inventory.core.basics.records import Raw
from gpu_inventory.core.resources import values
from gpu_inventory.core.resources.spec import METADATA, Reading, Resource, Store

NAME_LABEL = "kubernetes.io/metadata.name"


def _reduce(raw: Raw, reading: Reading) -> dict[str, str]:
    return values.labels(raw["metadata"].get("labels")) | {NAME_LABEL: raw["metadata"]["name"]}


NAMESPACES: Resource[Store[dict[str, str]]] = Resource(
    plural="namespaces",
    kind="Namespace",
    need="on_demand",
    needed_for="a fit that rests on a namespace selector is not exact",
    chart_value="workloads",
    fields={"metadata": {**METADATA, "labels": None}},
    reduce=_reduce,
    store=Store,
)
