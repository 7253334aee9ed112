"""Nodes that are alike, kept together, so that a fit judges each kind once and not each node."""

from bisect import bisect_left, insort

from gpu_inventory.core.accounts.node_view import NodeView
from gpu_inventory.core.accounts.sheet import Account
from gpu_inventory.core.records import Frozen, Notice, Requests, Taint
from gpu_inventory.core.sharing import CardLeft


class Standing(Frozen, frozen=True):
    """All that a filter may know of a node without asking for it by name."""

    cordoned: bool
    ready: bool
    taints: tuple[Taint, ...]
    blocking_taints: tuple[Taint, ...]
    usage_unknown: bool
    pool_incomplete: bool
    notices: tuple[Notice, ...]


class Supply(Frozen, frozen=True):
    """One node's devices of one row, as far as a fit cares. See `Account`."""

    spare: int
    allocatable: int
    preemptible: int
    other_names: Requests
    cards: tuple[CardLeft, ...] | None
    parts_left: tuple[int, ...]
    doubts: tuple[Notice, ...]


class Lot:
    """Nodes of one shelf that have the same amount idle of every resource."""

    __slots__ = ("idle", "names")

    def __init__(self, idle: dict[str, int], names: list[str]) -> None:
        self.idle = idle
        self.names = names
        """Sorted."""


class Shelf:
    __slots__ = ("lots", "names", "standing", "supply")

    def __init__(self, standing: Standing, supply: Supply | None) -> None:
        self.standing = standing
        self.supply = supply
        self.names: set[str] = set()
        self.lots: dict[tuple[object, ...], Lot] = {}


class Shelves(dict[tuple[Standing, Supply | None], Shelf]):
    def enter(self, view: NodeView, account: Account | None, sign: int) -> None:
        node, idle = view.node, view.idle
        standing = Standing(
            node.cordoned,
            node.ready,
            node.taints,
            node.blocking_taints,
            view.usage_unknown,
            view.pool_incomplete,
            node.notices,
        )
        supply = None if account is None else supply_of(account)
        shelf = self.get((standing, supply))
        if shelf is None:
            shelf = self[standing, supply] = Shelf(standing, supply)
        key = (*idle, *idle.values())
        lot = shelf.lots.get(key)
        if sign > 0:
            shelf.names.add(node.name)
            if lot is None:
                shelf.lots[key] = Lot(idle, [node.name])
            else:
                insort(lot.names, node.name)
            return
        assert lot is not None
        shelf.names.remove(node.name)
        del lot.names[bisect_left(lot.names, node.name)]
        if not lot.names:
            del shelf.lots[key]
            if not shelf.lots:
                del self[standing, supply]


def supply_of(account: Account) -> Supply:
    return Supply(
        account.spare - account.held,
        account.allocatable,
        account.preemptible,
        account.other_names,
        account.cards,
        account.parts_left,
        account.doubts,
    )
