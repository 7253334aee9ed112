"""A context's node views and their running totals. Replacing one node costs that node alone."""

from gpu_inventory.core.accounts import Account, NodeView, Tenant
from gpu_inventory.core.records import Model, Notice, Pairs, RowKey
from gpu_inventory.core.tallies import tally


class Group:
    """The nodes that have one row, and that row's sums."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.members: dict[str, tuple[NodeView, Account]] = {}
        self.capacity = self.allocatable = self.used = 0
        self.preemptible = self.free = self.unavailable = 0
        self.nodes_by_free: dict[int, int] = {}
        self.signatures: dict[tuple[str | None, Pairs], int] = {}
        """How its nodes are labelled: the label that named them, and all that could have."""

    def enter(self, view: NodeView, account: Account, sign: int) -> None:
        if sign > 0:
            self.members[view.node.name] = (view, account)
        else:
            del self.members[view.node.name]
        self.capacity += sign * account.capacity
        self.allocatable += sign * account.allocatable
        self.used += sign * account.used
        self.preemptible += sign * account.preemptible
        self.free += sign * account.free
        self.unavailable += sign * account.unavailable
        tally(self.nodes_by_free, account.free, sign)
        tally(self.signatures, (account.model.label, view.node.naming_labels), sign)


class View:
    def __init__(self) -> None:
        self.nodes: dict[str, NodeView] = {}
        self.groups: dict[RowKey, Group] = {}
        self.tenants: dict[Tenant, int] = {}
        self.notices: dict[Notice, set[str]] = {}
        self.accelerator_uids: dict[str, str] = {}
        """By node name."""
        self.membership = 0
        """Changes when `accelerator_uids` does."""

    def put(self, name: str, view: NodeView | None) -> None:
        uid = self.accelerator_uids.get(name)
        if old := self.nodes.pop(name, None):
            self._enter(old, -1)
        if view:
            self.nodes[name] = view
            self._enter(view, 1)
        if view and view.accounts:
            self.accelerator_uids[name] = view.node.uid
        else:
            self.accelerator_uids.pop(name, None)
        self.membership += uid != self.accelerator_uids.get(name)

    def _enter(self, view: NodeView, sign: int) -> None:
        for account in view.accounts:
            group = self.groups.get(account.key)
            if group is None:
                group = self.groups[account.key] = Group(account.model)
            group.enter(view, account, sign)
            if not group.members:
                del self.groups[account.key]
        for tenant, count in view.tenants.items():
            tally(self.tenants, tenant, sign * count)
        for notice in view.node.notices:
            names = self.notices.setdefault(notice, set())
            names ^= {view.node.name}
            if not names:
                del self.notices[notice]
