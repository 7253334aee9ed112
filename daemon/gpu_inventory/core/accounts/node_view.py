"""A node with its accounts drawn up."""

from collections.abc import Collection

from gpu_inventory.core.accounts.dra import add_dra_rows, node_units
from gpu_inventory.core.accounts.plugins import add_plugin_rows
from gpu_inventory.core.accounts.sheet import Account, Cause, Holder, Sheet, Tenant
from gpu_inventory.core.basics.records import Frozen, RowKey
from gpu_inventory.core.devices.naming import Naming
from gpu_inventory.core.resources.claims import CLAIMS
from gpu_inventory.core.resources.nodes import Node
from gpu_inventory.core.resources.pods import PODS, Pod
from gpu_inventory.core.resources.slices import SLICES
from gpu_inventory.core.resources.spec import StoreOf

_LEAST_USEFUL = {"pods": 1, "cpu": 1000, "memory": 2**30}
_NO_USE: dict[str, int] = {}


class Reservation(Frozen, frozen=True, kw_only=True):
    """Room on one node that is set aside for pods that have not come yet."""

    pod: Pod
    """Stands for each of them."""
    node_uid: str
    """Empty for whichever node has the name."""
    replicas: int
    more: int
    """Replicas that could come too, should the node get room for them."""
    row: RowKey | None
    devices_each: int


class NodeView(Frozen, frozen=True, kw_only=True):
    node: Node
    accounts: tuple[Account, ...]
    used: dict[str, int]
    idle: dict[str, int]
    """Allocatable less what is used, and less what holds have set aside."""
    preemptible: dict[str, int]
    usage_unknown: bool
    pool_incomplete: bool
    schedulable: bool
    missing: str | None
    """The card that a Ready node's labels promise, if it offers none."""
    holders: dict[str, Holder]
    tenants: dict[Tenant, int]


def build_view(
    node: Node, naming: Naming, store_of: StoreOf, reservations: Collection[Reservation] = ()
) -> NodeView:
    pods = store_of(PODS)
    used = dict(pods.used.get(node.name, ()))
    sheet = Sheet(node, pods.holders.get(node.name, {}))
    add_plugin_rows(sheet, naming, used)
    usage_unknown, pool_incomplete = node.name in pods.unknown_usage, False
    if node.name in store_of(SLICES).by_node and (
        units := list(node_units(node, naming, store_of))
    ):
        add_dra_rows(sheet, units)
        pool_incomplete = any(unit.pool_incomplete for unit in units)
        # A pod whose claim we lack may hold any of the devices.
        usage_unknown = usage_unknown or any(
            store_of(CLAIMS).get(claim) is None
            for pod in sheet.pods.values()
            for claim in (pod.detail.claims if pod.detail else ())
        )

    idle = dict(node.allocatable)
    for name, amount in used.items():
        idle[name] = idle.get(name, 0) - amount
    cause = _cause(node, usage_unknown=usage_unknown)
    is_starved = any(idle.get(name, least) < least for name, least in _LEAST_USEFUL.items())
    for account in sheet.accounts.values():
        account.spare = account.allocatable - account.used - account.blocked
        account.free = 0 if cause else max(0, account.spare)
        account.unavailable = max(0, account.allocatable - account.used) - account.free
        account.cause = cause or account.cause
        account.stranded = account.free if is_starved else 0
    if reservations:
        _set_aside(sheet, idle, [r for r in reservations if r.node_uid in ("", node.uid)])

    offers_none = node.ready and not any(a.allocatable for a in sheet.accounts.values())
    preemptible = pods.preemptible.get(node.name)
    return NodeView(
        node=node,
        accounts=tuple(sheet.accounts[key] for key in sorted(sheet.accounts)),
        used=used,
        idle=idle,
        preemptible=dict(preemptible) if preemptible else _NO_USE,
        usage_unknown=usage_unknown,
        pool_incomplete=pool_incomplete,
        schedulable=cause is None,
        missing=naming.promised(node.naming_labels) if offers_none else None,
        holders=sheet.holders,
        tenants=sheet.tenants,
    )


def _set_aside(sheet: Sheet, idle: dict[str, int], reservations: list[Reservation]) -> None:
    def take(reservation: Reservation, replicas: int) -> None:
        for name, amount in reservation.pod.requests:
            idle[name] = idle.get(name, 0) - amount * replicas
        if reservation.row in sheet.accounts:
            sheet.accounts[reservation.row].held += reservation.devices_each * replicas

    for reservation in reservations:
        take(reservation, reservation.replicas)
    for reservation in (reservation for reservation in reservations if reservation.more):
        rooms = [idle.get(name, 0) // amount for name, amount in reservation.pod.requests]
        if reservation.row and (account := sheet.accounts.get(reservation.row)):
            rooms.append((account.spare - account.held) // max(1, reservation.devices_each))
        take(reservation, max(0, min(reservation.more, *rooms)))


def _cause(node: Node, *, usage_unknown: bool) -> Cause | None:
    if node.cordoned:
        return "cordoned"
    if not node.ready:
        return "not_ready"
    if node.blocking_taints:
        return "taint"
    return "usage_unknown" if usage_unknown else None
