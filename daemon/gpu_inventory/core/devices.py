"""The devices that DRA drivers offer on one node, and the claims that hold them."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_inventory.core.records import Frozen, Model
from gpu_inventory.core.resources.claims import Claim, ClaimStore, DeviceId
from gpu_inventory.core.resources.slices import Device, PoolId, SliceStore


class Unit(Frozen, frozen=True):
    """One countable thing: a device, or a card together with its possible partitions."""

    model: Model
    claims: dict[str, Claim]
    tainted: bool
    pool_incomplete: bool


def node_units(node: str, slices: SliceStore, claims: ClaimStore) -> Iterator[Unit]:
    for pool in sorted(set(slices.by_node.get(node, {}).values())):
        parts = slices.pools[pool].values()
        generation = max(part.generation for part in parts)
        current = [part for part in parts if part.generation == generation]
        incomplete = len(current) < max(part.slice_count for part in current)
        devices = {d.name: d for part in current for d in part.devices if d.node == node}
        for card, members in _cards([devices[name] for name in sorted(devices)]):
            if card.model:
                yield Unit(card.model, _held(pool, members, claims), card.tainted, incomplete)


def _cards(devices: list[Device]) -> Iterator[tuple[Device, list[Device]]]:
    """Each device that counts, with all the devices whose allocation uses it up."""
    by_counters: dict[str, list[Device]] = {}
    for device in devices:
        if not device.counter_sets:
            yield device, [device]
        for counters in device.counter_sets:
            by_counters.setdefault(counters, []).append(device)
    counted: set[str] = set()
    for members in by_counters.values():
        whole = [d for d in members if d.model and d.model.kind == "whole"]
        parts = [d for d in members if d not in whole]
        for device in whole:
            if device.name not in counted:
                counted.add(device.name)
                yield device, [device, *parts]
        if not whole and (model := next((d.model for d in parts if d.model), None)):
            card = replace(model, name=model.card, kind="whole")
            yield replace(parts[0], model=card, tainted=all(d.tainted for d in parts)), parts


def _held(pool: PoolId, devices: list[Device], claims: ClaimStore) -> dict[str, Claim]:
    held: dict[str, Claim] = {}
    for device in devices:
        held.update(claims.by_device.get(DeviceId(pool, device.name), {}))
    return held
