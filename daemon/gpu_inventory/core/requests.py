"""What a pod asks of its node, computed as kube-scheduler does."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gpu_inventory.core.quantity import parse_millis, scheduler_units
from gpu_inventory.core.records import EMPTY, Raw, Requests

_Written = tuple[tuple[str, Any], ...]
_Millis = dict[str, int]


def pod_requests(spec: Raw, status: Raw) -> Requests:
    """The amounts as written form a cache key, so equal pods share one result."""
    containers = spec["containers"]
    statuses = status.get("containerStatuses")
    main = tuple([_written(container, statuses, status) for container in containers])
    init: tuple[tuple[bool, _Written], ...] = ()
    if init_containers := spec.get("initContainers"):
        statuses = status.get("initContainerStatuses")
        init = tuple(
            [
                (True, _written(container, statuses, status))
                if container.get("restartPolicy") == "Always"
                else (False, _written(container, None, status))
                for container in init_containers
            ]
        )
    pod_level = _written(spec, None, status) if "resources" in spec else ()
    overhead = tuple(extra.items()) if (extra := spec.get("overhead")) else ()
    return _total(main, init, pod_level, overhead)


def is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _written(container: Raw, statuses: list[Raw] | None, status: Raw) -> _Written:
    """A container's requests. A resource may appear several times; the largest then counts."""
    wanted = (container.get("resources") or EMPTY).get("requests") or EMPTY
    for entry in statuses or ():
        if entry.get("name") != container.get("name") or entry.get("resources") is None:
            continue
        actual = entry["resources"].get("requests") or EMPTY
        allocated = entry.get("allocatedResources") or EMPTY
        if actual == wanted:
            return (
                (*wanted.items(), *allocated.items()) if allocated != wanted else (*wanted.items(),)
            )
        return (
            *actual.items(),
            *allocated.items(),
            *(() if _infeasible(status) else wanted.items()),
        )
    return tuple(wanted.items())


def _infeasible(status: Raw) -> bool:
    # Before Kubernetes 1.33 this was a field instead of a condition.
    return status.get("resize") == "Infeasible" or any(
        condition.get("type") == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in status.get("conditions") or ()
    )


@lru_cache(maxsize=4096)
def _total(
    main: tuple[_Written, ...],
    init: tuple[tuple[bool, _Written], ...],
    pod_level: _Written,
    overhead: _Written,
) -> Requests:
    sidecars: _Millis = {}
    peaks = []
    for is_sidecar, written in init:
        together = _sum([sidecars, _parse(written)])
        if is_sidecar:
            sidecars = together
        else:
            peaks.append(together)
    running = _sum([sidecars, *map(_parse, main)])
    total = _largest(pair for stage in (running, *peaks) for pair in stage.items())
    total.update({name: n for name, n in _parse(pod_level).items() if is_pod_level(name)})
    total = _sum([total, _parse(overhead)]) | {"pods": 1000}
    return tuple((name, scheduler_units(name, n)) for name, n in sorted(total.items()) if n)


def _parse(written: _Written) -> _Millis:
    return _largest((str(name), parse_millis(value)) for name, value in written)


def _largest(pairs: Iterable[tuple[str, int]]) -> _Millis:
    result: _Millis = {}
    for name, amount in pairs:
        result[name] = max(amount, result.get(name, 0))
    return result


def _sum(parts: Iterable[_Millis]) -> _Millis:
    result: _Millis = {}
    for part in parts:
        for name, amount in part.items():
            result[name] = result.get(name, 0) + amount
    return result
