"""PriorityClasses."""

from gpu_inventory.core.basics.records import Frozen, Raw
from gpu_inventory.core.resources import values
from gpu_inventory.core.resources.spec import METADATA, Reading, Resource, Store, whole


class PriorityClass(Frozen, frozen=True, kw_only=True):
    value: int
    is_default: bool = False
    preempts: bool = True


def _reduce(raw: Raw, reading: Reading) -> PriorityClass:
    return PriorityClass(
        value=values.integer(raw.get("value") or 0),
        is_default=bool(raw.get("globalDefault")),
        preempts=raw.get("preemptionPolicy") != "Never",
    )


PRIORITY_CLASSES: Resource[Store[PriorityClass]] = Resource(
    group="scheduling.k8s.io",
    plural="priorityclasses",
    kind="PriorityClass",
    need="on_demand",
    needed_for="a fit that names a priority class is not exact",
    chart_value="workloads",
    fields={"metadata": METADATA, **whole("value", "globalDefault", "preemptionPolicy")},
    reduce=_reduce,
    store=Store,
)
