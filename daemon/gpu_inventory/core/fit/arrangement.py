"""Pods of several sets, placed one after another on the nodes that take them."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as Names
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, repeat
from operator import itemgetter

from gpu_inventory.core.fit.rules import Rule
from gpu_inventory.core.fit.scan import Devices, Taker
from gpu_inventory.core.fit.snapshot import Snapshot
from gpu_inventory.core.fit.workload import PodSet
from gpu_inventory.core.quantity import ceil_div
from gpu_inventory.core.records import RowKey
from gpu_inventory.core.tallies import tally


@dataclass(frozen=True)
class Candidate:
    """A pod set, with the nodes that would take it if it came alone."""

    pod_set: PodSet
    takers: Sequence[Taker]
    rules: Sequence[Rule]

    @cached_property
    def total(self) -> int:
        return sum([taker.room * len(taker.names) for taker in self.takers])

    @cached_property
    def by_node(self) -> dict[str, Taker]:
        found: dict[str, Taker] = {}
        for taker in self.takers:
            found.update(dict.fromkeys(taker.names, taker))
        return found

    @cached_property
    def top_room(self) -> int:
        return max((taker.room for taker in self.takers), default=0)

    @cached_property
    def devices_by_row(self) -> dict[RowKey | None, Devices]:
        """Where one pod takes the most."""
        ordered = sorted({taker.devices for taker in self.takers}, key=lambda devices: devices.each)
        return {devices.row: devices for devices in ordered}

    def within(self, names: Names[str]) -> "Candidate":
        parts = ((taker, [name for name in taker.names if name in names]) for taker in self.takers)
        takers = [Taker(kept, t.room, t.idle, t.devices, t.others) for t, kept in parts if kept]
        return Candidate(self.pod_set, takers, self.rules)

    def fullest_first(self) -> Iterator[tuple[str, Taker]]:
        """Best fit, so that empty nodes stay empty."""

        def fullness(taker: Taker) -> int:
            return taker.devices.spare if taker.devices.row else taker.room

        for _, alike in groupby(sorted(self.takers, key=fullness), fullness):
            # Each one's names are sorted, so the first few can be had without sorting them all.
            pairs = [zip(taker.names, repeat(taker)) for taker in alike]
            yield from pairs[0] if len(pairs) == 1 else heapq.merge(*pairs, key=itemgetter(0))


def devices_taken(pod_set: PodSet, devices: Devices, pods: int) -> int:
    """In whole devices of the row."""
    is_shared = pod_set.device is not None and pod_set.device.is_shared
    return ceil_div(devices.each * (min(pods, 1) if is_shared else pods), devices.per_device)


def room_beside(pod_set: PodSet, taker: Taker, taken: Mapping[str, int], devices: int) -> int:
    """A taker's room once other pods have taken those resources, and that many of its devices."""
    room, own = taker.room, taker.devices
    if devices and own.row:
        fitting = (own.spare - devices * own.per_device) // own.each
        if fitting <= 0 or not (pod_set.device and pod_set.device.is_shared):
            room = min(room, fitting)
    for resource, amount in taker.others:
        if resource in taken:
            room = min(room, (taker.idle.get(resource, 0) - taken[resource]) // amount)
    return max(0, room)


class Arrangement:
    """The rules count what is placed, so `clear` one before using the next."""

    def __init__(self, snapshot: Snapshot, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates
        self.placements: list[dict[str, int]] = [{} for _ in candidates]
        self.placed = [0] * len(candidates)
        self.loads: dict[str, dict[int, int]] = {}
        """By node, the pods of each set."""
        self._snapshot = snapshot
        self._takers: dict[tuple[int, str], Taker] = {}
        rules = [rule for candidate in candidates for rule in candidate.rules]
        self._fed = [[r for r in rules if i in r.fed_by] for i in range(len(candidates))]

    def lacking(self, index: int) -> int:
        return self.candidates[index].pod_set.replicas - self.placed[index]

    @property
    def is_complete(self) -> bool:
        return all(self.lacking(index) <= 0 for index in range(len(self.candidates)))

    def room(self, index: int, name: str, taker: Taker) -> int:
        """How many more pods of a set the node takes now."""
        candidate, room = self.candidates[index], taker.room
        if load := self.loads.get(name):
            if len(load) > 1 or index not in load:
                room = self._room_beside_others(index, name, taker)
            room -= load.get(index, 0)
        for rule in candidate.rules:
            if room > 0:
                room = min(room, rule.allows(rule.domain(name, self._snapshot.nodes), index))
        return max(0, room)

    def _room_beside_others(self, index: int, name: str, taker: Taker) -> int:
        taken: dict[str, int] = {}
        devices = 0
        for other, pods in self.loads[name].items():
            if other != index:
                pod_set, theirs = self.candidates[other].pod_set, self._takers[other, name].devices
                for resource, amount in pod_set.requests:
                    taken[resource] = taken.get(resource, 0) + amount * pods
                if theirs.row == taker.devices.row:
                    devices += devices_taken(pod_set, theirs, pods)
        return room_beside(self.candidates[index].pod_set, taker, taken, devices)

    def taker(self, index: int, name: str) -> Taker:
        return self._takers[index, name]

    def add(self, index: int, name: str, taker: Taker, pods: int) -> None:
        """A negative number takes pods away again."""
        self._takers[index, name] = taker
        self.placed[index] += pods
        tally(self.placements[index], name, pods)
        tally(self.loads.setdefault(name, {}), index, pods)
        if not self.loads[name]:
            del self.loads[name]
        for rule in self._fed[index]:
            if (domain := rule.domain(name, self._snapshot.nodes)) is not None:
                rule.count(domain, pods)

    def fill(self, index: int, order: Iterable[tuple[str, Taker]], most: int) -> int:
        """Place up to that many pods, each on the first node that takes it. Returns how many."""
        left, has_rules = most, bool(self.candidates[index].rules)
        self._snapshot.effort.spend(len(self.candidates[index].takers) // (2 if has_rules else 8))
        order = list(order) if has_rules else order
        while left > 0:
            before = left
            for name, taker in order:
                self._snapshot.effort.spend(2 if has_rules else 1)
                if pods := min(left, self.room(index, name, taker)):
                    self.add(index, name, taker, pods)
                    left -= pods
                    if not left:
                        break
            if left == before or not has_rules:  # Only a rule can open a node again.
                break
        return most - left

    def further_room(self, index: int) -> int:
        """How many more of a set could be placed. With rules this places them."""
        candidate = self.candidates[index]
        if candidate.rules:
            return self.fill(index, candidate.fullest_first(), candidate.total)
        if len(self.candidates) == 1:
            return candidate.total - self.placed[index]
        touched = ((name, candidate.by_node.get(name)) for name in self.loads)
        lost = sum(taker.room - self.room(index, name, taker) for name, taker in touched if taker)
        return candidate.total - lost

    def clear(self) -> None:
        for index, placement in enumerate(self.placements):
            for name, pods in list(placement.items()) if self._fed[index] else ():
                self.add(index, name, self._takers[index, name], -pods)
