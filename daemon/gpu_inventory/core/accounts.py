"""One node's accounts: what it has, who holds it, and what is left."""

from collections.abc import Mapping
from typing import TypeAlias

from msgspec import Struct

from gpu_inventory.core.devices import Unit, node_units
from gpu_inventory.core.naming import Naming
from gpu_inventory.core.quantity import ceil_div
from gpu_inventory.core.records import Frozen, Model, Pairs, RowKey
from gpu_inventory.core.resources.claims import CLAIMS
from gpu_inventory.core.resources.nodes import Node
from gpu_inventory.core.resources.pods import PODS, Pod
from gpu_inventory.core.resources.slices import SLICES
from gpu_inventory.core.resources.spec import StoreOf
from gpu_inventory.core.tallies import tally

Tenant: TypeAlias = tuple[str, Pairs, RowKey]
"""A namespace and the kept labels of a pod in it, holding one row's devices."""


class Account(Struct, gc=False):
    """Never changed once its node's view is built."""

    model: Model
    key: RowKey
    capacity: int
    allocatable: int
    used: int = 0
    preemptible: int = 0
    blocked: int = 0
    """Idle DRA devices that cannot be allocated."""
    spare: int = 0
    """What could be allocated if the node were schedulable. Negative after a device fails."""
    free: int = 0
    unavailable: int = 0
    mixed_use: bool = False
    """Some use comes through another API, which kube-scheduler counts apart."""


class NodeView(Frozen, frozen=True):
    node: Node
    accounts: tuple[Account, ...]
    used: dict[str, int]
    idle: dict[str, int]
    """Allocatable less used."""
    preemptible: dict[str, int]
    usage_unknown: bool
    pool_incomplete: bool
    schedulable: bool
    holders: dict[str, tuple[Pod, dict[RowKey, int]]]
    tenants: dict[Tenant, int]


def build_view(node: Node, naming: Naming, store_of: StoreOf) -> NodeView:
    pods, slices, claims = store_of(PODS), store_of(SLICES), store_of(CLAIMS)
    used = dict(pods.used.get(node.name, ()))
    preemptible = dict(pods.preemptible.get(node.name, ()))
    on_node = pods.holders.get(node.name, {})
    sheet = _Sheet(node, on_node)
    sheet.add_plugin_rows(naming, used, preemptible)
    units = list(node_units(node.name, slices, claims)) if node.name in slices.by_node else []
    usage_unknown = node.name in pods.unknown_usage
    if units:
        sheet.add_units(units)
        # A pod whose claim we lack may hold any of the devices.
        usage_unknown = usage_unknown or any(
            claim not in claims.records or claim in claims.unreadable
            for pod in on_node.values()
            for claim in (pod.detail.claims if pod.detail else ())
        )

    schedulable = node.ready and not (node.cordoned or node.blocking_taints or usage_unknown)
    for account in sheet.accounts.values():
        idle = max(0, account.allocatable - account.used)
        account.spare = account.allocatable - account.used - account.blocked
        account.free = max(0, account.spare) if schedulable else 0
        account.unavailable = idle - account.free
    return NodeView(
        node,
        tuple(sheet.accounts[key] for key in sorted(sheet.accounts)),
        used,
        node.allocatable | {name: node.allocatable.get(name, 0) - n for name, n in used.items()},
        preemptible,
        usage_unknown,
        any(unit.pool_incomplete for unit in units),
        schedulable,
        sheet.holders,
        sheet.tenants,
    )


class _Sheet:
    """The accounts of one node while they are drawn up."""

    def __init__(self, node: Node, pods: Mapping[str, Pod]) -> None:
        self._node = node
        self._pods = pods
        self.accounts: dict[RowKey, Account] = {}
        self.holders: dict[str, tuple[Pod, dict[RowKey, int]]] = {}
        self.tenants: dict[Tenant, int] = {}

    def add_plugin_rows(
        self, naming: Naming, used: Mapping[str, int], preemptible: Mapping[str, int]
    ) -> None:
        node = self._node
        models = {model.resource: model for model in node.models}
        if vanished := tuple(sorted(r for r in used if r not in models and naming.resource(r))):
            named, _ = naming.node_models(node.naming_labels, vanished, frozenset(models), False)
            models.update(zip(vanished, named, strict=True))

        # Each resource's account, and how many of its units make one of the account's.
        routes: dict[str, tuple[Account, int]] = {}
        for resource, model in models.items():
            rule = naming.resource(resource)
            twins = rule.same_chips_as if rule else ()
            main = next((twin for twin in twins if node.capacity.get(twin)), resource)
            capacity = node.capacity.get(resource, 0)
            if capacity or node.allocatable.get(resource) or resource in used:
                account = self._account(models[main] if main != resource else model)
                per_unit = max(1, capacity // node.capacity[main]) if main != resource else 1
                routes[resource] = (account, per_unit)
                account.used += ceil_div(used.get(resource, 0), per_unit)
                account.preemptible += ceil_div(preemptible.get(resource, 0), per_unit)
                account.mixed_use |= main != resource and resource in used

        for key, pod in self._pods.items():
            assert pod.detail is not None
            for resource, count in pod.detail.accelerators:
                account, per_unit = routes[resource]
                count = ceil_div(count, per_unit)
                self._hold(key, pod, account, count)
                tally(self.tenants, (pod.namespace, pod.detail.labels, account.key), count)

    def add_units(self, units: list[Unit]) -> None:
        vendors = {unit.model.vendor for unit in units}
        for key, account in list(self.accounts.items()):
            # What a removed device plugin leaves in the node's status.
            if account.model.vendor in vendors and not account.allocatable and not account.used:
                del self.accounts[key]
        plugin_rows = list(self.accounts.values())
        for unit in units:
            weight = 1
            if twin := _twin(unit.model, plugin_rows):
                account = twin
                account.mixed_use |= bool(unit.claims)
                if twin.model.kind != unit.model.kind:
                    weight = max(1, twin.capacity // len(units))
            else:
                account = self._account(unit.model)
                account.capacity += 1
                account.allocatable += 1
                account.blocked += not unit.claims and (unit.tainted or unit.pool_incomplete)
            if unit.claims:
                self._use(unit, account, weight)

    def _use(self, unit: Unit, account: Account, weight: int) -> None:
        users = {
            key: pod
            for key, pod in sorted(self._pods.items())
            if pod.detail
            and any(
                name in pod.detail.claims
                or (claim.namespace == pod.namespace and pod.detail.name in claim.pods)
                for name, claim in unit.claims.items()
            )
        }
        account.used += weight
        if users and all(pod.preemptible for pod in users.values()):
            account.preemptible += weight
        for key, pod in users.items():
            self._hold(key, pod, account, weight)
        # A shared device counts once, for its first user.
        if first := next(iter(users.values()), None):
            assert first.detail is not None
            tally(self.tenants, (first.namespace, first.detail.labels, account.key), weight)
        else:
            tally(self.tenants, (unit.claims[min(unit.claims)].namespace, (), account.key), weight)

    def _account(self, model: Model) -> Account:
        key = RowKey(model.name, model.kind, model.resource)
        if key not in self.accounts:
            capacity = self._node.capacity.get(model.resource, 0)
            allocatable = self._node.allocatable.get(model.resource, 0)
            self.accounts[key] = Account(model, key, capacity, allocatable)
        return self.accounts[key]

    def _hold(self, key: str, pod: Pod, account: Account, count: int) -> None:
        tally(self.holders.setdefault(key, (pod, {}))[1], account.key, count)


def _twin(model: Model, plugin_rows: list[Account]) -> Account | None:
    """The device plugin's row for the same hardware, if it offers it too."""
    rows = [row for row in plugin_rows if row.model.vendor == model.vendor]
    suffix = model.name.removeprefix(model.card)
    alike = [row for row in rows if row.model.name.removeprefix(row.model.card) == suffix]
    if not alike and model.kind == "whole":
        alike = [row for row in rows if row.model.name == f"{row.model.card}-SHARED"]
    return next((row for row in alike if row.model.card == model.card), alike[0] if alike else None)
