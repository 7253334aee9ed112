"""RuntimeClasses: what the API server adds to a pod that names one."""

from gpu_inventory.core.basics.records import Frozen, Raw, Requests, Requirement
from gpu_inventory.core.basics.selectors import Toleration, equalities, tolerations_of
from gpu_inventory.core.resources import values
from gpu_inventory.core.resources.spec import METADATA, Reading, Resource, Store, whole


class RuntimeClass(Frozen, frozen=True, kw_only=True):
    overhead_millis: Requests
    selector: tuple[Requirement, ...]
    tolerations: tuple[Toleration, ...]


def _reduce(raw: Raw, reading: Reading) -> RuntimeClass:
    scheduling = values.part(raw, "scheduling")
    return RuntimeClass(
        overhead_millis=tuple(values.millis(values.part(raw, "overhead", "podFixed")).items()),
        selector=equalities(values.labels(scheduling.get("nodeSelector"))),
        tolerations=tolerations_of(scheduling.get("tolerations")),
    )


RUNTIME_CLASSES: Resource[Store[RuntimeClass]] = Resource(
    group="node.k8s.io",
    plural="runtimeclasses",
    kind="RuntimeClass",
    need="on_demand",
    needed_for="a fit that names a runtime class is not exact",
    chart_value="workloads",
    fields={"metadata": METADATA, **whole("overhead", "scheduling")},
    reduce=_reduce,
    store=Store,
)
