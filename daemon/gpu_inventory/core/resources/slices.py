"""ResourceSlices: the devices that DRA drivers offer."""

from collections.abc import Iterable
from typing import NamedTuple

from gpu_inventory.core.records import Frozen, Model, Raw, Unreadable
from gpu_inventory.core.resources import values
from gpu_inventory.core.resources.spec import METADATA, Reading, Resource, Store, Stores
from gpu_inventory.core.selectors import HARD_EFFECTS
from gpu_inventory.core.tallies import file_under

DRA_GROUP = "resource.k8s.io"
DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")


class PoolId(NamedTuple):
    driver: str
    name: str


class Device(Frozen, frozen=True, kw_only=True):
    name: str
    node: str | None
    model: Model | None
    """None for a device that only repeats a card."""
    counter_sets: tuple[str, ...]
    tainted: bool


class Slice(Frozen, frozen=True, kw_only=True):
    pool: PoolId
    generation: int
    slice_count: int
    devices: tuple[Device, ...]


class SliceStore(Store[Slice]):
    def __init__(self) -> None:
        super().__init__()
        self.pools: dict[PoolId, dict[str, Slice]] = {}
        self.by_node: dict[str | None, dict[str, PoolId]] = {}

    def _index(self, key: str, record: Slice, sign: int) -> None:
        file_under(self.pools, record.pool, key, record, sign)
        for node in {device.node for device in record.devices}:
            file_under(self.by_node, node, key, record.pool, sign)

    def nodes_of(self, pool: PoolId) -> set[str]:
        slices = self.pools.get(pool, {}).values()
        return {device.node for part in slices for device in part.devices if device.node}


def _reduce(raw: Raw, reading: Reading) -> Slice | None:
    spec = raw["spec"]
    driver = values.name(spec["driver"])
    rule = reading.naming.catalog.data.drivers.get(driver)
    if rule is None:
        return None
    devices = []
    for entry in spec.get("devices") or ():
        fields = entry.get("basic") or entry
        node = spec.get("nodeName") or fields.get("nodeName")
        counters = fields.get("consumesCounters") or ()
        devices.append(
            Device(
                name=values.name(entry["name"]),
                node=values.name(node) if node else None,
                model=reading.naming.device_model(
                    driver,
                    _attribute(fields, driver, rule.product),
                    _attribute(fields, driver, "type"),
                    _attribute(fields, driver, *rule.profile),
                ),
                counter_sets=tuple(values.name(use["counterSet"]) for use in counters),
                tainted=any(t.get("effect") in HARD_EFFECTS for t in fields.get("taints") or ()),
            )
        )
    pool = spec["pool"]
    return Slice(
        pool=PoolId(driver, values.name(pool["name"])),
        generation=values.integer(pool.get("generation") or 0),
        slice_count=values.integer(pool.get("resourceSliceCount") or 1),
        devices=tuple(devices),
    )


def _attribute(device: Raw, driver: str, *names: str) -> str:
    attributes = values.part(device, "attributes")
    for name in names:
        if value := attributes.get(name) or attributes.get(f"{driver}/{name}"):
            return values.text(value.get("string") or "")
    return ""


def _touches(key: str, record: Slice | Unreadable, stores: Stores) -> Iterable[str]:
    if isinstance(record, Unreadable):
        return ()
    own = {device.node for device in record.devices if device.node}
    return own | stores[SLICES].nodes_of(record.pool)


SLICES: Resource[SliceStore] = Resource(
    group=DRA_GROUP,
    versions=DRA_VERSIONS,
    plural="resourceslices",
    kind="ResourceSlice",
    need="counted",
    needed_for="DRA devices are not counted",
    family="dra",
    fields={"metadata": METADATA, "spec": None},
    reduce=_reduce,
    store=SliceStore,
    touches=_touches,
)
