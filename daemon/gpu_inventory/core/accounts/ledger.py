"""One context's accounts.

An event updates a store and marks the nodes that it bears on, in time independent of the cluster's
size. Reading `view` redraws only the marked nodes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from gpu_inventory.core.accounts.node_view import build_view
from gpu_inventory.core.accounts.view import View
from gpu_inventory.core.basics.records import Kind
from gpu_inventory.core.devices.catalog import Catalog
from gpu_inventory.core.devices.naming import Naming
from gpu_inventory.core.devices.rules import Rules
from gpu_inventory.core.resources import RESOURCES
from gpu_inventory.core.resources.nodes import NODES
from gpu_inventory.core.resources.pods import PODS, PodStore
from gpu_inventory.core.resources.spec import Reading, Resource, S, Store, Stores

_NODES_PER_BATCH = 100
_NOTHING = Stores()


class Ledger:
    def __init__(
        self, catalog: Catalog, rules: Rules, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self.rules = rules
        self.naming = Naming(catalog, rules)
        self.reading = Reading(self.naming, rules)
        self.stores = Stores()
        self.known: frozenset[Resource[Any]] = frozenset(
            resource for resource in RESOURCES if resource.need == "required"
        )
        """The resources whose stores are whole and current. The others are unread, not empty."""
        self.absent: frozenset[Resource[Any]] = frozenset()
        """Those of `known` that the cluster does not serve."""
        self.discovery: dict[str, Any] | None = None
        """The API server's answers about itself, by path. None for a dump, which has no server."""
        self.revisions: Counter[Resource[Any]] = Counter()
        self.revision = 0
        self.on_change = on_change
        self.record_observers: list[Callable[[object, object], None]] = []
        """Each gets the old and the new record of an object that bears on a node."""
        self.node_observers: list[Callable[[str], None]] = []
        """Each gets the name of a node that has been redrawn."""
        self._view = View()
        self._marked: set[str] = set()

    @property
    def pods(self) -> PodStore:
        return self.stores[PODS]

    def counted(self, resource: Resource[S]) -> S:
        """A resource's store, or an empty one while it is unread."""
        return (self.stores if resource in self.known else _NOTHING)[resource]

    def put(self, resource: Resource[Any], key: str, record: object) -> None:
        """Store a record, or with None remove it."""
        store = self.stores[resource]
        old = store.records.get(key)
        if old == record:
            return
        store.put(key, record)
        self._mark(resource, key, old, record)
        self._changed(resource)

    def replace(self, resource: Resource[Any], store: Store[Any]) -> int:
        """Swap in a store that was built aside. Returns how many records differ."""
        old, new = self.stores[resource].records, store.records
        store.take_over(self.stores[resource])
        self.stores.made[resource] = store
        differing = [key for key, record in new.items() if old.get(key) != record]
        differing += [key for key in old if key not in new]
        for key in differing:
            self._mark(resource, key, old.get(key), new.get(key))
        if differing:
            self._changed(resource)
        return len(differing)

    def _mark(self, resource: Resource[Any], key: str, old: object, new: object) -> None:
        if touches := resource.touches:
            if old is not None:
                self._marked.update(touches(key, old, self.stores))
            if new is not None:
                self._marked.update(touches(key, new, self.stores))
            for observer in self.record_observers:
                observer(old, new)

    def set_known(
        self, resources: Iterable[Resource[Any]], absent: Iterable[Resource[Any]] = ()
    ) -> None:
        known, absent = frozenset(resources), frozenset(absent)
        if changed := (known ^ self.known) | (absent ^ self.absent):
            self.known, self.absent = known, absent
            if any(resource.touches and self.stores[resource].records for resource in changed):
                self._marked.update(self.stores[NODES].records)
            self._changed(*changed)

    def set_discovered(self, path: str, answer: object) -> None:
        """None forgets the answer."""
        assert self.discovery is not None
        if self.discovery.get(path) != answer:
            self.discovery[path] = answer
            self._changed()

    def note_change(self) -> None:
        """For something beside the stores on which answers rest."""
        self._changed()

    def redraw_all(self) -> None:
        """Marks every node for a fresh view. An exception may have left the sums half updated."""
        self._view = View()
        self._marked.update(self.stores[NODES].records)
        self.revision += 1

    @property
    def view(self) -> View:
        if self._marked:
            self._redraw(len(self._marked))
        return self._view

    def settle(self) -> Iterator[None]:
        """Redraw what is marked now, so that no reader has to, with a pause after each batch."""
        for _ in range(0, len(self._marked), _NODES_PER_BATCH):
            self._redraw(_NODES_PER_BATCH)
            yield

    def _redraw(self, most: int) -> None:
        nodes = self.stores[NODES]
        try:
            for name in list(islice(self._marked, most)):
                self._marked.discard(name)
                node = nodes.get(name)
                for observer in self.node_observers:
                    observer(name)
                self._view.put(name, build_view(node, self.naming, self.counted) if node else None)
        except Exception:
            self.redraw_all()
            raise

    def kind_of(self, resource: str) -> Kind:
        return self.naming.kind_of(
            resource, (k.kind for k in self.view.rows if k.resource == resource)
        )

    def _changed(self, *resources: Resource[Any]) -> None:
        for resource in resources:
            self.revisions[resource] += 1
        self.revision += 1
        self.on_change()
