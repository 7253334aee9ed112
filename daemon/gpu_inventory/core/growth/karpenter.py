"""The machines that Karpenter's NodePools may add."""

from collections.abc import Iterator
from itertools import islice, product

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.records import Requirement
from gpu_inventory.core.basics.selectors import is_integer, satisfies
from gpu_inventory.core.devices.naming import INSTANCE_TYPE
from gpu_inventory.core.growth.shapes import UNKNOWN_AMOUNTS, Pool, Shape, best_member, shape_of
from gpu_inventory.core.resources.node_pools import NODE_POOLS, NodePool

POOL_LABEL = "karpenter.sh/nodepool"

_GPU_LABELS = (
    "karpenter.k8s.aws/instance-gpu-",
    "eks.amazonaws.com/instance-gpu-",
    "karpenter.azure.com/sku-gpu-",
)
_ALWAYS_OPEN = (
    "topology.kubernetes.io/zone",
    "karpenter.sh/capacity-type",
    "kubernetes.io/arch",
    "kubernetes.io/os",
)
_RESOURCES = {
    "nvidia": "nvidia.com/gpu",
    "amd": "amd.com/gpu",
    "aws": "aws.amazon.com/neuron",
    "habana": "habana.ai/gaudi",
}
_FAMILIES_WITH_ACCELERATORS = ("g", "p", "inf", "trn", "dl", "n")
_MOST_SHAPES = 16


def karpenter_pools(ledger: Ledger) -> Iterator[Pool]:
    index = ledger.view.index
    for name, pool in sorted(ledger.counted(NODE_POOLS).readable().items()):
        members = index.names(index.matching([Requirement(POOL_LABEL, "In", (name,))], None))
        by_type: dict[str | None, list[str]] = {}
        for member in members:
            by_type.setdefault(ledger.view.nodes[member].node.labels.get(INSTANCE_TYPE), []).append(
                member
            )
        known = list(filter(None, (best_member(ledger, names) for names in by_type.values())))
        # A pool's requirements may have changed since a member was launched.
        known = [
            n
            for n in known
            if satisfies(n.labels, (r for r in pool.requirements if r.key in n.labels))
        ]
        shapes = [(shape_of(node), node.capacity | {"nodes": 1}) for node in known]
        seen = {_accelerators(ledger, shape) for shape, _ in shapes}
        for shape in islice(_pinned_shapes(ledger, name, pool), _MOST_SHAPES):
            if _accelerators(ledger, shape) not in seen:
                shapes.append((shape, _machine_of(pool, shape)))
        for shape, machine in shapes:
            yield Pool(
                source="karpenter",
                name=name,
                shape=shape,
                may_add=_may_add(pool, machine),
                hindrance=pool.hindrance,
                members=members,
                open_labels=_open_labels(pool),
            )
        is_pinned = any(
            _listed(pool, key) for key in (INSTANCE_TYPE, *(p + "name" for p in _GPU_LABELS))
        )
        is_open = not (shapes and is_pinned) and _may_have_accelerators(pool)
        if is_open and not pool.hindrance and _may_add(pool, dict.fromkeys(pool.limits, 1)) != 0:
            why = "its requirements do not say which accelerators its machines have, or how many"
            yield Pool(source="karpenter", name=name, shape=None, hindrance=why, members=members)


def _listed(pool: NodePool, key: str) -> list[str]:
    """The values that a label may have, if the pool lists them."""
    own = [r for r in pool.requirements if r.key == key]
    values = (
        [pool.labels[key]]
        if key in pool.labels
        else [v for r in own if r.operator == "In" for v in r.values]
    )
    return [value for value in dict.fromkeys(values) if satisfies({key: value}, own)]


def _pinned_shapes(ledger: Ledger, name: str, pool: NodePool) -> Iterator[Shape]:
    catalog = ledger.naming.catalog
    machines: list[tuple[dict[str, str], str, int]] = []
    for instance_type in _listed(pool, INSTANCE_TYPE):
        if (machine := catalog.machine(instance_type)) and machine.count:
            machines.append(
                ({INSTANCE_TYPE: instance_type}, machine.card, max(1, int(machine.count)))
            )
    for prefix in _GPU_LABELS if not machines else ():
        counts = [count for count in _listed(pool, prefix + "count") if is_integer(count)]
        for card, count in product(_listed(pool, prefix + "name"), counts):
            machines.append(({prefix + "name": card, prefix + "count": count}, card, int(count)))
    fixed = {
        r.key: values[0] for r in pool.requirements if len(values := _listed(pool, r.key)) == 1
    }
    for labels, card, devices in machines:
        resource = _RESOURCES.get(catalog.card(card).vendor or "nvidia")
        if resource and devices > 0:
            yield Shape(
                labels=fixed | pool.labels | labels | {POOL_LABEL: name},
                allocatable=UNKNOWN_AMOUNTS | {resource: devices},
                taints=pool.taints,
            )


def _accelerators(ledger: Ledger, shape: Shape) -> tuple[str | None, int]:
    naming = ledger.naming
    count = sum(amount for name, amount in shape.allocatable.items() if naming.resource(name))
    return naming.promised(naming.naming_labels(shape.labels)), count


def _machine_of(pool: NodePool, shape: Shape) -> dict[str, int]:
    """What a machine that we have not seen counts against limits: the pool's average."""
    nodes = pool.used.get("nodes", 0)
    average = {name: amount // nodes for name, amount in pool.used.items()} if nodes else {}
    known = {
        name: amount for name, amount in shape.allocatable.items() if name not in UNKNOWN_AMOUNTS
    }
    least = {
        name: 1
        for name in pool.limits
        if name in UNKNOWN_AMOUNTS and pool.used.get(name, 0) >= pool.limits[name]
    }
    return least | {k: v for k, v in average.items() if k in UNKNOWN_AMOUNTS} | known | {"nodes": 1}


def _may_add(pool: NodePool, machine: dict[str, int]) -> int | None:
    """How many such machines the limits still allow. Each counts with its whole capacity."""
    left = {name: max(0, limit - pool.used.get(name, 0)) for name, limit in pool.limits.items()}
    return min(
        (room // machine[name] for name, room in left.items() if machine.get(name)), default=None
    )


def _open_labels(pool: NodePool) -> tuple[Requirement, ...]:
    fixed = (INSTANCE_TYPE, *_GPU_LABELS)
    own = [r for r in pool.requirements if not r.key.startswith(fixed) and r.key not in pool.labels]
    return (*own, *(Requirement(key, "Exists") for key in _ALWAYS_OPEN if key not in pool.labels))


def _may_have_accelerators(pool: NodePool) -> bool:
    for requirement in pool.requirements:
        key, values = requirement.key, requirement.values
        if key.startswith(_GPU_LABELS) and requirement.operator == "DoesNotExist":
            return False
        names_families = key.endswith(
            ("/instance-category", "/instance-family", "/sku-family", "/instance-type")
        )
        if names_families and requirement.operator == "In":
            families = (value.lower().removeprefix("standard_") for value in values)
            if not any(family.startswith(_FAMILIES_WITH_ACCELERATORS) for family in families):
                return False
    return True
