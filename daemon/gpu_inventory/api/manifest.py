"""From a Pod or workload manifest to the job that the scheduler would see."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from gpu_inventory.api import schema
from gpu_inventory.api.queries import MAX_COUNT
from gpu_inventory.core.errors import InputError, suggest
from gpu_inventory.core.job import Job
from gpu_inventory.core.quantity import QuantityError, parse_millis
from gpu_inventory.core.records import Notice, Requests, Requirement
from gpu_inventory.core.requests import is_pod_level, pod_requests
from gpu_inventory.core.selectors import (
    NodeTerm,
    NodeTerms,
    Toleration,
    Values,
    equalities,
    is_integer,
)
from gpu_inventory.core.validation import convert, join

WORKLOADS = ("Pod", "Job", "Deployment", "StatefulSet", "ReplicaSet")

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LOCAL_VOLUMES = {
    "name",
    "configMap",
    "downwardAPI",
    "emptyDir",
    "hostPath",
    "image",
    "nfs",
    "projected",
    "secret",
}
_Few = Meta(max_length=256)


class _Part(Struct, rename="camel"):
    """The fields that we read, typed even when the schema check is off."""


class _Expression(_Part):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[str] = []

    def __post_init__(self) -> None:
        if self.operator in ("Gt", "Lt"):
            if len(self.values) != 1 or not is_integer(self.values[0]):
                raise ValueError(f"operator {self.operator} takes one value, a whole number")
        elif bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"operator {self.operator} takes {'no ' * bool(self.values)}values")


class _Field(_Part):
    key: Literal["metadata.name"]
    operator: Literal["In", "NotIn"]
    values: Annotated[list[str], Meta(min_length=1, max_length=1)]


class _Term(_Part):
    match_expressions: Annotated[list[_Expression], _Few] = []
    match_fields: Annotated[list[_Field], _Few] = []


class _NodeSelector(_Part):
    node_selector_terms: Annotated[list[_Term], Meta(min_length=1, max_length=5000)]


class _NodeAffinity(_Part):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None


class _Affinity(_Part):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: dict[str, Any] = {}
    pod_anti_affinity: dict[str, Any] = {}


class _Resources(_Part):
    requests: dict[str, Any] = {}
    limits: dict[str, Any] = {}


class _Container(_Part):
    resources: _Resources | None = None
    restart_policy: str | None = None
    ports: list[dict[str, Any]] = []


class _PodSpec(_Part):
    containers: Annotated[list[_Container], Meta(min_length=1)]
    init_containers: list[_Container] = []
    resources: _Resources | None = None
    overhead: dict[str, Any] = {}
    node_name: str = ""
    node_selector: Annotated[dict[str, str], _Few] = {}
    affinity: _Affinity | None = None
    tolerations: Annotated[list[Toleration], _Few] = []
    priority: int | None = None
    priority_class_name: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    host_network: bool = False
    topology_spread_constraints: list[dict[str, Any]] = []
    volumes: list[dict[str, Any]] = []
    resource_claims: list[Any] = []
    scheduling_gates: list[Any] = []
    scheduling_group: Any = None
    workload_ref: Any = None


class _Metadata(_Part):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}


class _Pod(_Part):
    spec: _PodSpec
    metadata: _Metadata | None = None


class _WorkloadSpec(_Part):
    template: _Pod
    replicas: Annotated[int, Meta(ge=0, le=MAX_COUNT)] | None = None
    parallelism: Annotated[int, Meta(ge=0, le=MAX_COUNT)] | None = None
    completions: Annotated[int, Meta(ge=0)] | None = None
    volume_claim_templates: list[Any] = []


class _Workload(_Part):
    spec: _WorkloadSpec
    metadata: _Metadata | None = None


def job_from_manifest(manifest: dict[str, Any], *, validate: bool) -> Job:
    kind = manifest.get("kind")
    if kind not in WORKLOADS:
        shown = repr(kind[:60]) if isinstance(kind, str) else "it"
        raise InputError(f"{shown} is not a workload; {suggest(shown, WORKLOADS)}", "manifest.kind")
    manifest = _without_nulls(manifest, 0)
    if validate:
        schema.check(manifest, f"V1{kind}", "manifest")

    if kind == "Pod":
        pod = convert(manifest, _Pod, "manifest")
        outer, path, replicas, claims_volumes = pod.metadata, "manifest.spec", 1, False
    else:
        workload = convert(manifest, _Workload, "manifest")
        pod, outer, path = workload.spec.template, workload.metadata, "manifest.spec.template.spec"
        replicas = workload.spec.replicas or workload.spec.parallelism or 1
        replicas = min(replicas, workload.spec.completions or replicas)
        claims_volumes = bool(workload.spec.volume_claim_templates)

    spec, outer = pod.spec, outer or _Metadata()
    is_live = kind == "Pod" and bool(outer.uid)
    return Job(
        requests=_requests(spec, path),
        replicas=replicas,
        selector=equalities(spec.node_selector),
        terms=_terms(spec),
        node_name=spec.node_name or None,
        tolerations=tuple(spec.tolerations),
        priority=spec.priority if spec.priority_class_name else spec.priority or 0,
        namespace=outer.namespace or None,
        labels=tuple((pod.metadata or _Metadata()).labels.items()),
        live_pod=(f"{outer.namespace}/{outer.name}", outer.uid) if is_live else None,
        has_claims=bool(spec.resource_claims),
        unevaluated=_unevaluated(spec, claims_volumes=claims_volumes, admitted=is_live),
    )


def _without_nulls(value: Any, depth: int) -> Any:
    """To the API server a null field is an absent one."""
    if depth > 100:
        raise InputError("it nests deeper than 100 levels, as no real object does", "manifest")
    if isinstance(value, dict):
        return {k: _without_nulls(v, depth + 1) for k, v in value.items() if v is not None}
    return [_without_nulls(item, depth + 1) for item in value] if isinstance(value, list) else value


def _checked(amounts: dict[str, Any], path: str) -> dict[str, Any]:
    for name, value in amounts.items():
        try:
            millis = parse_millis(value)
        except QuantityError as error:
            raise InputError(str(error), join(path, name)) from None
        if "/" in name and millis % 1000:
            raise InputError("an extended resource comes in whole numbers", join(path, name))
        if "/" not in name and not is_pod_level(name) and name != "ephemeral-storage":
            detail = (
                "not a resource; write cpu, memory, ephemeral-storage, or one like nvidia.com/gpu"
            )
            raise InputError(detail, join(path, name))
    return amounts


def _requests(spec: _PodSpec, path: str) -> Requests:
    """Limits stand in for missing requests, as the API server's defaulting has it."""

    def written(resources: _Resources | None, where: str) -> tuple[dict[str, Any], dict[str, Any]]:
        resources = resources or _Resources()
        limits = _checked(resources.limits, f"{where}.resources.limits")
        return limits, _checked(resources.requests, f"{where}.resources.requests")

    raw: dict[str, Any] = {"overhead": _checked(spec.overhead, f"{path}.overhead")}
    named: set[str] = set()
    for field, containers in (
        ("containers", spec.containers),
        ("initContainers", spec.init_containers),
    ):
        raw[field] = []
        for index, container in enumerate(containers):
            limits, requests = written(container.resources, f"{path}.{field}[{index}]")
            named.update(limits, requests)
            raw[field].append(
                {
                    "resources": {"requests": limits | requests},
                    "restartPolicy": container.restart_policy,
                }
            )
    limits, requests = written(spec.resources, path)
    # A pod-level limit on CPU or memory stands in only where no container asks for that resource.
    defaults = {k: v for k, v in limits.items() if k not in named or k.startswith("hugepages-")}
    raw["resources"] = {"requests": defaults | requests}
    return pod_requests(raw, {})


def _terms(spec: _PodSpec) -> NodeTerms | None:
    affinity = spec.affinity.node_affinity if spec.affinity else None
    required = affinity.required_during_scheduling_ignored_during_execution if affinity else None
    if required is None:
        return None
    return NodeTerms(
        NodeTerm(
            tuple(Requirement(e.key, e.operator, Values(e.values)) for e in term.match_expressions),
            tuple(Requirement(f.key, f.operator, tuple(f.values)) for f in term.match_fields),
        )
        for term in required.node_selector_terms
    )


def _unevaluated(spec: _PodSpec, *, claims_volumes: bool, admitted: bool) -> tuple[Notice, ...]:
    affinity = spec.affinity or _Affinity()
    ports = [port for c in (*spec.containers, *spec.init_containers) for port in c.ports]
    spread = spec.topology_spread_constraints
    present = {
        "pod_affinity": affinity.pod_affinity.get(_REQUIRED),
        "pod_anti_affinity": affinity.pod_anti_affinity.get(_REQUIRED),
        "topology_spread": any(c.get("whenUnsatisfiable") != "ScheduleAnyway" for c in spread),
        "volumes": claims_volumes or any(volume.keys() - _LOCAL_VOLUMES for volume in spec.volumes),
        "host_ports": any(port.get("hostPort") or spec.host_network for port in ports),
        "resource_claims": spec.resource_claims,
        "custom_scheduler": spec.scheduler_name not in ("", "default-scheduler"),
        "scheduling_gates": spec.scheduling_gates,
        "scheduling_group": spec.scheduling_group or spec.workload_ref,
        # Admission adds a runtime class's overhead and node selector to the pod.
        "runtime_class": spec.runtime_class_name and not admitted,
    }
    return tuple(
        Notice(reason, f"not evaluated: the pod's {reason.replace('_', ' ')}")
        for reason, found in present.items()
        if found
    )
