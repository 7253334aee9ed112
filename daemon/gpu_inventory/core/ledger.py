"""One context's accounts.

An event updates a book and marks the nodes that it bears on, in time independent of the cluster's
size. Reading `view` redraws only the marked nodes.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import cast

from gpu_inventory.core.accounts import build_view
from gpu_inventory.core.books import BOOKS, Book, ClaimBook, PodBook, SliceBook, tally
from gpu_inventory.core.catalog import Catalog
from gpu_inventory.core.errors import listing
from gpu_inventory.core.naming import Naming
from gpu_inventory.core.records import (
    ApiResource,
    Claim,
    Kind,
    Node,
    Notice,
    Pod,
    Record,
    Requests,
    Slice,
    Unreadable,
)
from gpu_inventory.core.reduce import Reducer
from gpu_inventory.core.rules import Rules
from gpu_inventory.core.view import View

_MOST_NOTICES = 5
_NODES_PER_BATCH = 100
_NO_SLICES, _NO_CLAIMS = SliceBook(), ClaimBook()


class Ledger:
    def __init__(
        self, catalog: Catalog, rules: Rules, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self.rules = rules
        self.naming = Naming(catalog, rules)
        self.reduce = Reducer(self.naming, rules).reduce
        self.books = {resource: book() for resource, book in BOOKS.items()}
        self.revision = 0
        self._on_change = on_change
        self._view = View()
        self._marked: set[str] = set()
        self._counts_dra = True

    @property
    def pods(self) -> PodBook:
        return cast(PodBook, self.books["pods"])

    @property
    def slices(self) -> SliceBook:
        return cast(SliceBook, self.books["resourceslices"]) if self._counts_dra else _NO_SLICES

    @property
    def claims(self) -> ClaimBook:
        return cast(ClaimBook, self.books["resourceclaims"]) if self._counts_dra else _NO_CLAIMS

    def put(self, resource: ApiResource, key: str, record: Record | None) -> None:
        """Store a record, or with None remove it."""
        book = self.books[resource]
        old = book.records.get(key)
        if old == record:
            return
        book.put(key, record)
        if old is not None:
            self._mark(key, old)
        if record is not None:
            self._mark(key, record)
        self._changed()

    def replace(self, resource: ApiResource, book: Book) -> int:
        """Swap in a book that was built aside. Returns how many records differ."""
        old, self.books[resource] = self.books[resource].records, book
        differences = kept = 0
        for key, record in book.records.items():
            before = old.get(key)
            kept += before is not None
            if before is not record and before != record:
                differences += 1
                self._mark(key, record)
                if before is not None:
                    self._mark(key, before)
        if kept < len(old):
            for key in old.keys() - book.records.keys():
                differences += 1
                self._mark(key, old[key])
        if differences:
            self._changed()
        return differences

    def count_dra(self, enabled: bool) -> None:
        """Slices without their claims would show every device as free, so both count or neither."""
        if enabled != self._counts_dra:
            self._counts_dra = enabled
            self._marked.update(filter(None, cast(SliceBook, self.books["resourceslices"]).by_node))
            self._marked.update(n for n, view in self._view.nodes.items() if view.accounts)
            self._changed()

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
        nodes, books = self.books["nodes"].records, (self.pods, self.slices, self.claims)
        for name in list(islice(self._marked, most)):
            self._marked.discard(name)
            node = nodes.get(name)
            view = build_view(node, self.naming, *books) if isinstance(node, Node) else None
            self._view.put(name, view)

    def pending(self) -> dict[tuple[str, bool], int]:
        """Requests of waiting pods, by resource and whether they are gated."""
        pending = dict(self.pods.pending)
        for claim, gated in self.pods.waiting_claims:
            if not (gated and (claim, False) in self.pods.waiting_claims):
                for driver, count in self.wanted_by(claim):
                    tally(pending, (driver, gated), count)
        return pending

    def wanted_by(self, claim_key: str) -> Requests:
        claim = self.claims.records.get(claim_key)
        return claim.wanted if isinstance(claim, Claim) and not claim.devices else ()

    def kind_of(self, resource: str) -> Kind:
        """What a request for this resource gets here, where all nodes agree; else its default."""
        kinds = {kind for _, kind, offered in self.view.groups if offered == resource}
        rule = self.naming.resource(resource)
        return kinds.pop() if len(kinds) == 1 else rule.kind if rule else "whole"

    def notices(self) -> list[Notice]:
        notices = []
        for resource, book in self.books.items():
            for key, record in islice(book.unreadable.items(), _MOST_NOTICES):
                effect = f"node {record.node} offers nothing" if record.node else "it is left out"
                detail = f"{resource[:-1]} {key} cannot be understood ({record.detail}): {effect}"
                notices.append(Notice("unreadable_object", detail))
            if (more := len(book.unreadable) - _MOST_NOTICES) > 0:
                notices.append(Notice("unreadable_object", f"so it is with {more} more {resource}"))
        for notice, names in islice(self.view.notices.items(), _MOST_NOTICES):
            notices.append(Notice(notice.reason, f"node {listing(names, 3)}: {notice.detail}"))
        if loose := self.slices.by_node.get(None):
            detail = f"devices not tied to one node are left out: slices {listing(loose, 3)}"
            notices.append(Notice("dra_not_node_local", detail))
        return notices

    def _mark(self, key: str, record: Record) -> None:
        if isinstance(record, Pod):
            if record.node:
                self._marked.add(record.node)
        elif isinstance(record, Node):
            self._marked.add(key)
        elif isinstance(record, Slice):
            self._marked.update(device.node for device in record.devices if device.node)
            self._marked.update(self.slices.nodes_of(record.pool))
        else:
            if isinstance(record, Unreadable):
                self._marked.update(filter(None, [record.node]))
            else:
                for pool in {pool for pool, _ in record.devices}:
                    self._marked.update(self.slices.nodes_of(pool))
            self._marked.update(p.node for p in self.pods.claimants.get(key, {}).values() if p.node)

    def _changed(self) -> None:
        self.revision += 1
        self._on_change()
