"""The models that a pod set may be given."""

from typing import NamedTuple

from gpu_inventory.core.accounts.view import Row
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Kind, Model, Notice
from gpu_inventory.core.basics.text import is_glob
from gpu_inventory.core.placement.filters.node_selector import selected
from gpu_inventory.core.resources.device_classes import DEVICE_CLASSES, IMPLICIT_RESOURCE
from gpu_inventory.core.workload.attempt import Snapshot
from gpu_inventory.core.workload.pod_sets import PodSet
from gpu_inventory.core.workload.steps.claims import class_kind, device_class

_UNREAD_CLASSES = Notice(
    Reason.DRA,
    "a DeviceClass may serve this resource from DRA devices, and the classes cannot be read",
)


class Offered(NamedTuple):
    wanted: dict[tuple[str, str], list[Row]]
    """By the model's name and the resource that it comes through."""
    unasked: list[Row]
    """Slices and shares that the scheduler could give it, and that it did not ask for."""


def offered(snapshot: Snapshot, pod_set: PodSet) -> Offered:
    workload, device, naming = snapshot.workload, pod_set.device, snapshot.ledger.naming
    assert device is not None
    resource = device.resource
    rule = naming.resource(resource) if resource else None
    by_class = _served_by_classes(snapshot, resource) if resource else {}
    wanted, unasked = [], []
    for row in snapshot.rows:
        model = row.model
        is_served = resource in (None, model.resource) or resource in row.other_names
        kind = device.kind if is_served else by_class.get(model.resource)
        if not (is_served or model.resource in by_class) or kind not in (None, model.kind):
            continue
        if workload.resource not in (None, resource, model.resource) or not _is_large_enough(
            snapshot, model
        ):
            continue
        patterns = [p for p in workload.models if naming.selects([p], model.name)]
        if not (patterns if workload.models else resource or model.is_gpu):
            continue
        # `A100*` covers the whole card too, so it is not a request for slices of it.
        is_named = any(not is_glob(p) or not naming.selects([p], model.card) for p in patterns)
        # HAMi takes over any pod that asks for its resource.
        is_hami = pod_set.is_manifest and row.nodes_with_cards
        if model.kind == "whole" or is_named or kind or is_hami or (rule and rule.kind != "whole"):
            wanted.append(row)
        elif pod_set.is_manifest:
            unasked.append(row)
    own_choice = selected(snapshot, pod_set) if unasked else None
    if own_choice is not None and all(own_choice.isdisjoint(row.members) for row in wanted):
        wanted, unasked = wanted + unasked, []  # Its own selectors leave it nothing else.
    by_model: dict[tuple[str, str], list[Row]] = {}
    for row in wanted:
        by_model.setdefault((row.model.name, resource or row.model.resource), []).append(row)
    return Offered(by_model, unasked)


def _is_large_enough(snapshot: Snapshot, model: Model) -> bool:
    least = snapshot.workload.min_memory_gb
    return not least or (model.memory_gb or 0) >= least


def _served_by_classes(snapshot: Snapshot, resource: str) -> dict[str, Kind | None]:
    """The DRA drivers whose devices a plain request can get, each with the kind that it gets."""
    vendor = rule.vendor if (rule := snapshot.ledger.naming.resource(resource)) else None
    dra = [row.model for row in snapshot.rows if row.model.through_dra]
    if "/" not in resource or not dra:
        return {}
    store = snapshot.read(DEVICE_CLASSES)
    if store is None and any(vendor in (None, model.vendor) for model in dra):
        snapshot.doubt(_UNREAD_CLASSES)
    classes = (store.readable() if store else {}) | snapshot.sent(DEVICE_CLASSES)
    names = [
        n for n, found in classes.items() if resource in (found.resource, IMPLICIT_RESOURCE + n)
    ]
    served = filter(None, (device_class(name, snapshot) for name in names))
    return {found.driver: class_kind(found, snapshot) for found in served}
