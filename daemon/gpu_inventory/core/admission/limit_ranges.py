"""LimitRanges, as the API server applies them: defaults first, then the bounds."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_inventory.core.admission.result import Admission, Limit, in_words, refused, shown
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.basics.requests import Millis
from gpu_inventory.core.resources.quotas import LIMIT_RANGES, RangeItem
from gpu_inventory.core.workload.attempt import Snapshot
from gpu_inventory.core.workload.pod_sets import Container, PodResources, PodSet

_AMBIGUOUS = Notice(
    Reason.LIMIT_RANGE, "several LimitRanges give defaults, and any of them may win"
)


def ranges_of(snapshot: Snapshot, pod_set: PodSet) -> dict[str, tuple[RangeItem, ...]]:
    if pod_set.namespace is None or pod_set.live_pod:
        return {}
    store, prefix = snapshot.read(LIMIT_RANGES), f"{pod_set.namespace}/"
    sent = {
        k.removeprefix(prefix): r
        for k, r in snapshot.sent(LIMIT_RANGES).items()
        if k.startswith(prefix)
    }
    return dict(
        sorted(((store.by_namespace.get(pod_set.namespace, {}) if store else {}) | sent).items())
    )


def defaults_of(snapshot: Snapshot, pod_set: PodSet) -> Container:
    merged = Container(requests={}, limits={})
    for limits in ranges_of(snapshot, pod_set).values():
        per_container = [limit for limit in limits if not limit.is_per_pod]
        requests = {k: v for limit in per_container for k, v in limit.default_request.items()}
        defaults = {k: v for limit in per_container for k, v in limit.default.items()}
        for own, earlier in ((requests, merged.requests), (defaults, merged.limits)):
            if any(earlier.get(name, amount) != amount for name, amount in own.items()):
                snapshot.doubt(_AMBIGUOUS)
        merged = Container(requests=requests | merged.requests, limits=defaults | merged.limits)
    return merged


def with_limit_ranges(pod_set: PodSet, snapshot: Snapshot) -> PodSet:
    defaults = defaults_of(snapshot, pod_set)
    if not (defaults.requests or defaults.limits):
        return pod_set
    if not pod_set.is_manifest:  # It states its devices, though not by name.
        defaults = Container(
            requests={
                name: n
                for name, n in defaults.requests.items()
                if not snapshot.ledger.naming.resource(name)
            },
            limits={
                name: n
                for name, n in defaults.limits.items()
                if not snapshot.ledger.naming.resource(name)
            },
        )
    containers = tuple(
        replace(
            c, requests=defaults.requests | c.limits | c.requests, limits=defaults.limits | c.limits
        )
        for c in pod_set.resources.containers
    )
    resources = replace(pod_set.resources, containers=containers)
    return replace(pod_set, resources=resources, requests=resources.for_scheduler())


def check_limit_ranges(snapshot: Snapshot, pod_set: PodSet, resources: PodResources) -> Admission:
    ranges = ranges_of(snapshot, pod_set)
    each = [(c.limits | c.requests, c.limits) for c in resources.containers]
    bare = replace(resources, overhead={})
    for name, limits in ranges.items():
        for limit in limits:
            what = "a pod" if limit.is_per_pod else "a container"
            for requests, ceilings in (
                [(bare.requested(), bare.limited())] if limit.is_per_pod else each
            ):
                for resource, why in _faults(limit, requests, ceilings):
                    asked, most = requests.get(resource), limit.most.get(resource)
                    found = Limit(
                        kind="LimitRange",
                        name=name,
                        resource=resource,
                        requested=None if asked is None else shown(asked),
                        available=None if most is None else shown(most),
                    )
                    return refused(f"the LimitRange {name} wants {what} to {why}", found)
    for requests, ceilings in each if ranges else ():
        for resource, amount in requests.items():
            ceiling = ceilings.get(resource, amount)
            if amount > ceiling or ("/" in resource and amount != ceilings.get(resource)):
                name = next(iter(ranges))
                found = Limit(
                    kind="LimitRange",
                    name=name,
                    resource=resource,
                    requested=shown(amount),
                    available=shown(ceiling),
                )
                return refused(
                    f"with the defaults of {name}, "
                    f"the request for {resource} does not suit its limit",
                    found,
                )
    return Admission()


def _faults(limit: RangeItem, requests: Millis, ceilings: Millis) -> Iterator[tuple[str, str]]:
    for name, least in limit.least.items():
        if name not in requests or min(requests[name], ceilings.get(name, least)) < least:
            yield name, f"request at least {in_words(name, shown(least))} {name}"
    for name, most in limit.most.items():
        if name not in ceilings or max(ceilings[name], requests.get(name, 0)) > most:
            yield name, f"have a limit of at most {in_words(name, shown(most))} {name}"
    for name, ratio in limit.ratio.items():
        if (
            not (requests.get(name) and ceilings.get(name))
            or 1000 * ceilings[name] > ratio * requests[name]
        ):
            yield name, f"have a limit for {name} of at most {shown(ratio)} times its request"
