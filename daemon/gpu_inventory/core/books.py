"""One book of records for each API resource, with the indexes that keep updates cheap.

A book only ever subtracts a record that it stored, and drops an index entry when it empties, so
deleting everything leaves nothing behind.
"""

from collections.abc import Hashable
from typing import Any, TypeVar

from gpu_inventory.core.records import (
    AntiAffinity,
    ApiResource,
    Claim,
    Pod,
    PoolId,
    Record,
    Requests,
    Slice,
    Unreadable,
)

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def tally(counts: dict[K, int], key: K, amount: int) -> None:
    if total := counts.get(key, 0) + amount:
        counts[key] = total
    else:
        counts.pop(key, None)


def _file(index: dict[K, dict[str, V]], group: K, key: str, value: V, sign: int) -> None:
    if sign > 0:
        index.setdefault(group, {})[key] = value
    else:
        del index[group][key]
        if not index[group]:
            del index[group]


def _charge(usage: dict[str, dict[str, int]], node: str, requests: Requests, sign: int) -> None:
    amounts = usage.get(node)
    if amounts is None:
        amounts = usage[node] = {}
    for resource, amount in requests:
        if total := amounts.get(resource, 0) + sign * amount:
            amounts[resource] = total
        else:
            del amounts[resource]
    if not amounts:
        del usage[node]


class Book:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.unreadable: dict[str, Unreadable] = {}
        self.unknown_usage: dict[str, int] = {}

    def put(self, key: str, record: Record | None) -> None:
        if (old := self.records.get(key)) is not None:
            self._enter(key, old, -1)
        if record is None:
            self.records.pop(key, None)
        else:
            self.records[key] = record
            self._enter(key, record, 1)

    def _enter(self, key: str, record: Record, sign: int) -> None:
        if not isinstance(record, Unreadable):
            self._index(key, record, sign)
            return
        if sign > 0:
            self.unreadable[key] = record
        else:
            del self.unreadable[key]
        if record.node:
            tally(self.unknown_usage, record.node, sign)

    def _index(self, key: str, record: Any, sign: int) -> None:
        """Nodes need no index."""


class PodBook(Book):
    """Usage is kept by node name, whether or not that node has been seen."""

    def __init__(self) -> None:
        super().__init__()
        self.used: dict[str, dict[str, int]] = {}
        self.preemptible: dict[str, dict[str, int]] = {}
        self.holders: dict[str, dict[str, Pod]] = {}
        self.nominated: dict[str, dict[str, Pod]] = {}
        self.claimants: dict[str, dict[str, Pod]] = {}
        self.waiting: dict[str, Pod] = {}
        self.waiting_claims: dict[tuple[str, bool], int] = {}
        self.pending: dict[tuple[str, bool], int] = {}
        """By resource, and whether the pod is gated."""
        self.repels: dict[AntiAffinity, int] = {}

    def _index(self, key: str, record: Pod, sign: int) -> None:
        node, detail = record.node, record.detail
        for term in record.repels:
            if node or record.nominated_node:
                tally(self.repels, term, sign)
        if node:
            _charge(self.used, node, record.requests, sign)
            if record.preemptible:
                _charge(self.preemptible, node, record.requests, sign)
            if detail:
                _file(self.holders, node, key, record, sign)
                for claim in detail.claims:
                    _file(self.claimants, claim, key, record, sign)
            return
        if record.nominated_node:
            _file(self.nominated, record.nominated_node, key, record, sign)
        if detail and detail.waiting:
            if sign > 0:
                self.waiting[key] = record
            else:
                del self.waiting[key]
            gated = bool(detail.waiting.gates)
            for resource, count in detail.accelerators:
                tally(self.pending, (resource, gated), sign * count)
            for claim in detail.claims:
                tally(self.waiting_claims, (claim, gated), sign)


class SliceBook(Book):
    def __init__(self) -> None:
        super().__init__()
        self.pools: dict[PoolId, dict[str, Slice]] = {}
        self.by_node: dict[str | None, dict[str, PoolId]] = {}

    def _index(self, key: str, record: Slice, sign: int) -> None:
        _file(self.pools, record.pool, key, record, sign)
        for node in {device.node for device in record.devices}:
            _file(self.by_node, node, key, record.pool, sign)

    def nodes_of(self, pool: PoolId) -> set[str]:
        slices = self.pools.get(pool, {}).values()
        return {device.node for part in slices for device in part.devices if device.node}


class ClaimBook(Book):
    def __init__(self) -> None:
        super().__init__()
        self.by_device: dict[tuple[PoolId, str], dict[str, Claim]] = {}

    def _index(self, key: str, record: Claim, sign: int) -> None:
        for device in record.devices:
            _file(self.by_device, device, key, record, sign)


BOOKS: dict[ApiResource, type[Book]] = {
    "nodes": Book,
    "pods": PodBook,
    "resourceslices": SliceBook,
    "resourceclaims": ClaimBook,
}
