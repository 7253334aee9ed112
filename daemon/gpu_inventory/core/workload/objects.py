"""Looks up the objects that a workload names: in its own file first, and then in the cluster."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.records import Requirement, Unreadable
from gpu_inventory.core.basics.selectors import satisfies
from gpu_inventory.core.resources.namespaces import NAME_LABEL, NAMESPACES
from gpu_inventory.core.resources.spec import Resource, S

Wanted: TypeAlias = Resource[Any] | str
"""A resource to watch, or a path of the API server's discovery to follow."""

GROUPS_PATH = "/apis"
VERSION_PATH = "/version"


class Unread(Exception):
    """The cluster's objects of that kind are not known, or this one cannot be understood."""


class Objects:
    def __init__(
        self, ledger: Ledger, documents: Mapping[Resource[Any], Mapping[str, Any]]
    ) -> None:
        self.wanted: set[Wanted] = set()
        """What was asked for, and so should be followed, whether or not it is yet."""
        self._ledger = ledger
        self._documents = documents
        self._sent: dict[Resource[Any], dict[str, Any]] = {}
        self._all: dict[Resource[Any], dict[str, Any]] = {}

    def read(self, resource: Resource[S]) -> S | None:
        """The cluster's store. None while it is unread, which is not the same as empty."""
        return self._ledger.stores[resource] if self.knows(resource) else None

    def knows(self, *resources: Resource[Any]) -> bool:
        self.wanted.update(resources)
        return self._ledger.known.issuperset(resources)

    def sent(self, resource: Resource[Any]) -> dict[str, Any]:
        """The records of the documents that came with the workload."""
        if resource not in self._sent:
            self._sent[resource] = dict(self._read_documents(resource))
        return self._sent[resource]

    def all(self, resource: Resource[Any]) -> dict[str, Any]:
        """The cluster's records, as far as they are known, and those that were sent."""
        if resource not in self._all:
            store = self.read(resource)
            self._all[resource] = (store.readable() if store else {}) | self.sent(resource)
        return self._all[resource]

    def find(self, resource: Resource[Any], key: str, *, has_status: bool = False) -> Any:
        """A record, or None if there is no such object. Raises `Unread`.

        A document that was sent wins, unless the cluster's own copy has a status that it lacks.
        """
        sent = self.sent(resource).get(key) if key in self._documents.get(resource, ()) else None
        if sent is not None and not has_status:
            return sent
        store = self.read(resource)
        if store is not None and key not in store.unreadable:
            return store.records.get(key, sent)
        if sent is None:
            raise Unread
        return sent

    def discovered(self, path: str) -> Any:
        """What the API server says at that path. None in a dump, or while it is not known."""
        if self._ledger.discovery is None:
            return None
        self.wanted.add(path)
        return self._ledger.discovery.get(path)

    def namespace_matches(self, namespace: str, selector: Sequence[Requirement]) -> bool:
        """Raises `Unread`."""
        labels = {NAME_LABEL: namespace}
        if any(requirement.key != NAME_LABEL for requirement in selector):
            found = self.find(NAMESPACES, namespace)
            labels = found.labels if found else labels
        return satisfies(labels, selector)

    def _read_documents(self, resource: Resource[Any]) -> Iterator[tuple[str, object]]:
        for key, raw in self._documents.get(resource, {}).items():
            _, record = resource.read(raw, self._ledger.reading)
            if isinstance(record, Unreadable):
                detail = f"{resource.kind} {key} cannot be read: {record.detail}"
                raise InputError(detail, "manifest")
            if record is not None:
                yield key, record
