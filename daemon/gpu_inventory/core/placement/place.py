"""Places all pod sets at once, and says how sure that is under any order of arrival."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, filterfalse

from msgspec.structs import replace

from gpu_inventory.core.placement.bounds import bounds, split
from gpu_inventory.core.placement.contention import is_oversubscribed, is_safe
from gpu_inventory.core.placement.orders import can_end
from gpu_inventory.core.placement.partial import Feasible, PartialPlacement
from gpu_inventory.core.placement.rules import Together
from gpu_inventory.core.placement.scan import NodeGroup
from gpu_inventory.core.whatif.budget import TooCostly
from gpu_inventory.core.workload.attempt import Attempt

_MOST_STARTS = 6


@dataclass
class Placement:
    fits: bool
    is_certain: bool = False
    """For a no: it is proved that no placement exists."""
    max_replicas: int = 0
    """How many of the main set were found room for, with the others placed."""
    by_set: list[dict[str, tuple[int, NodeGroup]]] = field(default_factory=list)
    """For each set, its nodes with their numbers of pods."""
    feasibles: Sequence[Feasible] = ()
    start: tuple[str, str] | None = None
    """The label and value where pods that attract each other were made to begin."""


def place(attempt: Attempt, feasibles: Sequence[Feasible], main: int) -> Placement:
    """Finds a placement of all sets: by arithmetic, then greedily, then by trying every order."""
    limits = [bounds(attempt, feasible, index) for index, feasible in enumerate(feasibles)]
    is_impossible = any(b.most < c.pod_set.replicas for b, c in zip(limits, feasibles, strict=True))
    known_room = (
        limits[main].most
        if len(feasibles) == 1 and limits[main].least == limits[main].most
        else None
    )
    if is_impossible and known_room is not None:
        return Placement(False, True, known_room, feasibles=feasibles)

    if known_room is not None and not feasibles[main].rules:
        return Placement(True, False, known_room, [_alone(feasibles[main])], feasibles)

    best = Placement(False, feasibles=feasibles)
    for start, narrowed in _starts(attempt, feasibles):
        for is_main_first in (
            (False, True) if len(feasibles) > 1 and not is_impossible else (False,)
        ):
            partial = PartialPlacement(attempt, narrowed)
            _fill(partial, main, is_main_first=is_main_first)
            found = _outcome(partial, main, known_room)
            found.start = start
            if found.fits:
                return found
            best = max(best, found, key=lambda placement: placement.max_replicas)
    if is_impossible or is_oversubscribed(attempt, feasibles):
        best.is_certain = True
        return best
    partial = PartialPlacement(attempt, feasibles)
    exists = can_end(partial, "complete", attempt.budget)
    if exists:
        return _outcome(partial, main, known_room)
    partial.clear()
    best.is_certain = exists is False
    return best


def _alone(feasible: Feasible) -> dict[str, tuple[int, NodeGroup]]:
    """The placement of one set that has room and no rules, which is the usual case."""
    placement, left = {}, feasible.pod_set.replicas
    for name, group in feasible.fullest(left):
        if left <= 0:
            break
        placement[name] = (group.room if left > group.room else left, group)
        left -= group.room
    return placement


def most_replicas(
    attempt: Attempt, feasibles: Sequence[Feasible], main: int, found: int, ceiling: int
) -> tuple[int, bool]:
    """Raises the number of main replicas that `place` found, and says if no more can be placed.

    `place` fills greedily, so another role, or crossing rules, may have cost it some.
    """
    own = feasibles[main]
    with suppress(TooCostly):
        most = min(ceiling, bounds(attempt, own, main).most) if found < own.total else found
        while found < most:
            more = list(feasibles)
            more[main] = Feasible(replace(own.pod_set, replicas=found + 1), own.groups, own.rules)
            if is_oversubscribed(attempt, more):
                break
            placement = place(attempt, more, main)
            if not placement.fits:
                return found, placement.is_certain
            found = min(most, placement.max_replicas)
        return found, True
    return found, False


def is_sure(attempt: Attempt, feasibles: Sequence[Feasible]) -> bool:
    """Whether every pod gets a node, in whatever order they come and whichever nodes they get."""
    if all(
        is_safe(attempt, feasibles, index, bounds(attempt, feasible, index).least)
        for index, feasible in enumerate(feasibles)
    ):
        return True
    partial = PartialPlacement(attempt, feasibles)
    may_get_stuck = can_end(partial, "stuck", attempt.budget)
    partial.clear()
    return may_get_stuck is False


def _starts(
    attempt: Attempt, feasibles: Sequence[Feasible]
) -> Iterator[tuple[tuple[str, str] | None, Sequence[Feasible]]]:
    """The domains to begin in, roomiest first. Pods that attract each other follow the first."""
    for index, feasible in enumerate(feasibles):
        for rule in feasible.rules:
            if isinstance(rule, Together) and not rule.counts and rule.fed_by:
                rooms = {name: group.room for name, group in feasible.by_node.items()}
                parts = split(rooms, [rule], attempt.scenario.nodes)
                ranked = sorted(parts, key=lambda key: (-sum(parts[key].values()), key))
                for (domain,) in ranked[:_MOST_STARTS]:
                    narrowed = [
                        c.within(
                            {
                                n
                                for n in c.by_node
                                if rule.domain(n, attempt.scenario.nodes) == domain
                            }
                        )
                        if other == index or other in rule.fed_by
                        else c
                        for other, c in enumerate(feasibles)
                    ]
                    yield (rule.key, domain or "") if len(feasibles) == 1 else None, narrowed
                if len(feasibles) > 1:
                    yield None, feasibles
                return
    yield None, feasibles


def _fill(partial: PartialPlacement, main: int, *, is_main_first: bool) -> None:
    feasibles = partial.feasibles
    others = [index for index in range(len(feasibles)) if index != main]
    others.sort(key=lambda i: feasibles[i].total / max(1, feasibles[i].pod_set.replicas))
    order = [main, *others] if is_main_first else [*others, main]
    # A set may have had to wait for the pods that it is drawn to.
    while sum(
        partial.fill(index, _nodes_for(feasibles, index, main), partial.lacking(index))
        for index in order
    ):
        if not any(feasible.rules for feasible in feasibles):
            break


def _nodes_for(
    feasibles: Sequence[Feasible], index: int, main: int
) -> Iterable[tuple[str, NodeGroup]]:
    """The order in which a set takes nodes. Others first take those that the main set cannot."""
    own = feasibles[index]
    if index == main:
        return own.fullest_first()
    is_contested = feasibles[main].by_node.__contains__
    return chain(
        own.fullest_first(lambda names: filterfalse(is_contested, names)),
        own.fullest_first(lambda names: filter(is_contested, names)),
    )


def _outcome(partial: PartialPlacement, main: int, known_room: int | None) -> Placement:
    feasibles = partial.feasibles
    placement = Placement(partial.is_complete, feasibles=feasibles)
    if placement.fits:
        placement.by_set = [
            {name: (pods, partial.group(index, name)) for name, pods in placement.items()}
            for index, placement in enumerate(partial.placements)
        ]
        placed = partial.placed[main]
        placement.max_replicas = known_room or placed + partial.further_room(main)
    elif not any(partial.lacking(i) for i in range(len(feasibles)) if i != main):
        placement.max_replicas = partial.placed[main]
    partial.clear()
    return placement
