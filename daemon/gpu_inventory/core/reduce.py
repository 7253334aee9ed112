"""From a raw cluster object to its record. The object is not needed afterwards."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

from gpu_inventory.core.naming import HAMI_ANNOTATION, Naming
from gpu_inventory.core.quantity import QuantityError, parse_amount
from gpu_inventory.core.records import (
    EMPTY,
    AntiAffinity,
    ApiResource,
    Claim,
    Device,
    Node,
    Pod,
    PodDetail,
    Raw,
    Record,
    Requests,
    Slice,
    Taint,
    Unreadable,
    Waiting,
)
from gpu_inventory.core.requests import pod_requests
from gpu_inventory.core.rules import Rules
from gpu_inventory.core.selectors import HARD_EFFECTS, equalities, requirements, tolerated
from gpu_inventory.core.text import shorten

T = TypeVar("T")

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@lru_cache(maxsize=32768)
def _name(value: object) -> str:
    """One copy of a string that recurs. Unlike `sys.intern`, this forgets."""
    return _text(value)


@lru_cache(maxsize=4096)
def _one_copy(value: object) -> object:
    return value


def _shared(value: T) -> T:
    return cast(T, _one_copy(value))


def _text(value: object) -> str:
    if type(value) is not str:
        raise TypeError
    return value


def _optional(value: object) -> str | None:
    return None if value is None else _text(value)


def _label(value: object) -> str:
    """An edited YAML dump may hold `4` or `true` where Kubernetes holds text."""
    if isinstance(value, bool | int):
        return str(value).lower()
    return _name("" if value is None else value)


def _integer(value: object) -> int:
    if type(value) is not int or abs(value) > 2**63:
        raise TypeError
    return value


def object_key(raw: Any) -> str | None:
    try:
        metadata = raw["metadata"]
        name, namespace = _text(metadata["name"]), metadata.get("namespace")
    except _MALFORMED:
        return None
    return f"{namespace}/{name}" if namespace else name


class Reducer:
    def __init__(self, naming: Naming, rules: Rules) -> None:
        self._naming = naming
        self._rules = rules
        self._accelerators = lru_cache(maxsize=4096)(self._accelerators_of)
        self._reducers: dict[ApiResource, Callable[[Raw], Record | None]] = {
            "nodes": self._node,
            "pods": self._pod,
            "resourceslices": self._slice,
            "resourceclaims": self._claim,
        }

    def reduce(self, resource: ApiResource, raw: Any) -> tuple[str, Record | None]:
        """An object's key, and its record if it counts. Never raises."""
        key = object_key(raw)
        if key is None:
            return "(unnamed)", Unreadable("it has no name", _bound_node(resource, raw))
        try:
            return key, self._reducers[resource](raw)
        except _MALFORMED as error:
            known = isinstance(error, QuantityError)
            detail = str(error) if known else "a field is missing or has the wrong type"
            return key, Unreadable(detail, _bound_node(resource, raw))

    def _node(self, raw: Raw) -> Node | None:
        metadata, spec, status = (
            raw["metadata"],
            raw.get("spec") or EMPTY,
            raw.get("status") or EMPTY,
        )
        labels = {_name(k): _label(v) for k, v in (metadata.get("labels") or EMPTY).items()}
        if any(labels.get(key) != value for key, value in self._rules.node_selector.items()):
            return None
        capacity = _amounts(status.get("capacity"))
        # The API server defaults a missing `allocatable` in the same way.
        allocatable = _amounts(status.get("allocatable")) or capacity
        taints = tuple(
            Taint(_text(taint["key"]), _label(taint.get("value")), _text(taint["effect"]))
            for taint in spec.get("taints") or ()
        )
        resources = tuple(sorted(filter(self._naming.resource, capacity.keys() | allocatable)))
        naming_labels = _shared(self._naming.naming_labels(labels))
        models, notices = self._naming.node_models(
            naming_labels,
            resources,
            frozenset(r for r in resources if capacity.get(r) or allocatable.get(r)),
            bool((metadata.get("annotations") or EMPTY).get(HAMI_ANNOTATION)),
        )
        return Node(
            name=_name(metadata["name"]),
            uid=_text(metadata.get("uid") or ""),
            labels=labels,
            naming_labels=naming_labels,
            cordoned=bool(spec.get("unschedulable")),
            ready=_condition(status, "Ready").get("status") in ("True", True),
            taints=_shared(taints),
            blocking_taints=_shared(tuple(filter(self._blocks, taints))),
            addresses=tuple(
                (_name(entry["type"]), _text(entry["address"]))
                for entry in status.get("addresses") or ()
            ),
            capacity=capacity,
            allocatable=allocatable,
            models=models,
            notices=notices,
        )

    def _blocks(self, taint: Taint) -> bool:
        if taint.effect == "NoSchedule" and self._naming.resource(taint.key):
            return False
        return taint.effect in HARD_EFFECTS and not tolerated(taint, self._rules.tolerations)

    def _pod(self, raw: Raw) -> Pod | None:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or EMPTY
        if status.get("phase") in ("Succeeded", "Failed"):
            return None
        node, nominated = spec.get("nodeName") or None, None
        if node:
            node = _name(node)
        elif metadata.get("deletionTimestamp"):
            return None
        else:
            nominated = _optional(status.get("nominatedNodeName") or None)

        requests = pod_requests(spec, status)
        by_claim = status.get("extendedResourceClaimStatus") if node else None
        if by_claim:
            mapped = {entry["resourceName"] for entry in by_claim.get("requestMappings") or ()}
            requests = _shared(tuple(pair for pair in requests if pair[0] not in mapped))
        accelerators = self._accelerators(requests)
        detail = None
        if accelerators or by_claim or spec.get("resourceClaims"):
            detail = self._detail(metadata, spec, status, accelerators, bound=bool(node))
        elif not node and not nominated:
            return None

        priority = _integer(spec.get("priority") or 0)
        rule = self._rules.preemptible
        preemptible = priority <= rule.max_priority or metadata.get("namespace") in rule.namespaces
        repels = _repels(metadata, spec["affinity"]) if spec.get("affinity") else ()
        return Pod(node, requests, priority, preemptible, nominated, repels, detail)

    def _accelerators_of(self, requests: Requests) -> Requests:
        return tuple(pair for pair in requests if self._naming.resource(pair[0]))

    def _detail(
        self, metadata: Raw, spec: Raw, status: Raw, accelerators: Requests, *, bound: bool
    ) -> PodDetail:
        namespace = _name(metadata.get("namespace") or "default")
        owner = None
        for reference in metadata.get("ownerReferences") or ():
            if owner is None or reference.get("controller"):
                owner = (_name(reference["kind"]), _name(reference["name"]))
        kept: tuple[tuple[str, str], ...] = ()
        if self._rules.pod_labels and (labels := metadata.get("labels")):
            kept = _shared(
                tuple((k, _label(labels[k])) for k in self._rules.pod_labels if k in labels)
            )
        return PodDetail(
            namespace,
            metadata["name"],
            _text(metadata.get("uid") or ""),
            _name(status.get("phase") or "Pending"),
            owner,
            kept,
            _optional(metadata.get("creationTimestamp")),
            _optional(status.get("startTime")),
            bool(metadata.get("deletionTimestamp")),
            None if bound else _waiting(spec, status),
            accelerators,
            _claim_keys(namespace, spec, status),
        )

    def _slice(self, raw: Raw) -> Slice | None:
        spec = raw["spec"]
        driver = _name(spec["driver"])
        rule = self._naming.catalog.data.drivers.get(driver)
        if rule is None:
            return None
        devices = []
        for entry in spec.get("devices") or ():
            fields = entry.get("basic") or entry
            model = self._naming.device_model(
                driver,
                _attribute(fields, driver, rule.product),
                _attribute(fields, driver, "type"),
                _attribute(fields, driver, *rule.profile),
            )
            node = spec.get("nodeName") or fields.get("nodeName")
            sets = tuple(_name(use["counterSet"]) for use in fields.get("consumesCounters") or ())
            tainted = any(t.get("effect") in HARD_EFFECTS for t in fields.get("taints") or ())
            name = _name(entry["name"])
            devices.append(Device(name, _name(node) if node else None, model, sets, tainted))
        pool = spec["pool"]
        return Slice(
            (driver, _name(pool["name"])),
            _integer(pool.get("generation") or 0),
            _integer(pool.get("resourceSliceCount") or 1),
            tuple(devices),
        )

    def _claim(self, raw: Raw) -> Claim:
        drivers = self._naming.catalog.data.drivers
        status = raw.get("status") or EMPTY
        allocated = (status.get("allocation") or EMPTY).get("devices") or EMPTY
        devices = {
            ((_name(result["driver"]), _name(result["pool"])), _name(result["device"]))
            for result in allocated.get("results") or ()
            if result["driver"] in drivers and not result.get("adminAccess")
        }
        wanted: dict[str, int] = {}
        for request in ((raw.get("spec") or EMPTY).get("devices") or EMPTY).get("requests") or ():
            first = request.get("exactly") or (request.get("firstAvailable") or [request])[0]
            for driver, rule in drivers.items():
                if first.get("deviceClassName") in rule.classes and not first.get("adminAccess"):
                    wanted[driver] = wanted.get(driver, 0) + _integer(first.get("count") or 1)
        return Claim(
            _name(raw["metadata"].get("namespace") or "default"),
            tuple(sorted(devices)),
            tuple(
                _text(user["name"])
                for user in status.get("reservedFor") or ()
                if user.get("resource") == "pods"
            ),
            _shared(tuple(wanted.items())),
        )


def _bound_node(resource: ApiResource, raw: Any) -> str | None:
    try:
        return _text(raw["spec"]["nodeName"]) or None if resource == "pods" else None
    except _MALFORMED:
        return None


def _amounts(written: Raw | None) -> dict[str, int]:
    return {_name(name): parse_amount(name, value) for name, value in (written or EMPTY).items()}


def _condition(status: Raw, type_: str) -> Raw:
    return next((c for c in status.get("conditions") or () if c.get("type") == type_), EMPTY)


def _attribute(device: Raw, driver: str, *names: str) -> str:
    attributes = device.get("attributes") or EMPTY
    for name in names:
        if value := attributes.get(name) or attributes.get(f"{driver}/{name}"):
            return _text(value.get("string") or "")
    return ""


def _waiting(spec: Raw, status: Raw) -> Waiting:
    condition = _condition(status, "PodScheduled")
    gates = tuple(_text(gate["name"]) for gate in spec.get("schedulingGates") or ())
    reason = _optional(condition.get("reason")) or ("SchedulingGated" if gates else None)
    message = _optional(condition.get("message"))
    return _shared(Waiting(reason, message and shorten(message, 1000), gates))


def _claim_keys(namespace: str, spec: Raw, status: Raw) -> tuple[str, ...]:
    written, extended = spec.get("resourceClaims"), status.get("extendedResourceClaimStatus")
    if not written and not extended:
        return ()
    entries = (*(written or ()), *(status.get("resourceClaimStatuses") or ()), extended or EMPTY)
    names = {_text(name) for entry in entries if (name := entry.get("resourceClaimName"))}
    return tuple(f"{namespace}/{name}" for name in sorted(names))


def _repels(metadata: Raw, affinity: Raw) -> tuple[AntiAffinity, ...]:
    terms = []
    for term in (affinity.get("podAntiAffinity") or EMPTY).get(_REQUIRED) or ():
        if (selector := term.get("labelSelector")) is None:
            continue
        namespaces = None
        if term.get("namespaceSelector") is None:
            written = term.get("namespaces") or [metadata.get("namespace") or "default"]
            namespaces = tuple(map(_name, written))
        wanted = equalities(selector.get("matchLabels") or EMPTY)
        expressions = requirements(selector.get("matchExpressions"))
        if any(expression.operator in ("Gt", "Lt") for expression in expressions):
            raise ValueError
        terms.append(AntiAffinity(namespaces, wanted + expressions))
    return _shared(tuple(terms))
