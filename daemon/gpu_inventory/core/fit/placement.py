"""Places all pod sets at once, and says how sure that is under any order of arrival."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from gpu_inventory.core.fit.arrangement import Arrangement, Candidate
from gpu_inventory.core.fit.bounds import bounds, split
from gpu_inventory.core.fit.orders import can_end
from gpu_inventory.core.fit.rivalry import is_oversubscribed, is_safe
from gpu_inventory.core.fit.rules import Together
from gpu_inventory.core.fit.scan import Taker
from gpu_inventory.core.fit.snapshot import Snapshot

_MOST_STARTS = 6


@dataclass
class Outcome:
    fits: bool
    is_certain: bool = False
    """For a no: that no placement exists."""
    max_replicas: int = 0
    """Of the main set, with the others placed."""
    placements: list[dict[str, tuple[int, Taker]]] = field(default_factory=list)
    """For each set, by node."""
    candidates: Sequence[Candidate] = ()
    start: tuple[str, str] | None = None
    """The label and value where pods that attract each other were made to begin."""


def arrange(snapshot: Snapshot, candidates: Sequence[Candidate], main: int) -> Outcome:
    limits = [bounds(snapshot, candidate, index) for index, candidate in enumerate(candidates)]
    is_impossible = any(
        b.most < c.pod_set.replicas for b, c in zip(limits, candidates, strict=True)
    )
    known_room = (
        limits[main].most
        if len(candidates) == 1 and limits[main].least == limits[main].most
        else None
    )
    if is_impossible and known_room is not None:
        return Outcome(False, True, known_room, candidates=candidates)

    if known_room is not None and not candidates[main].rules:
        return Outcome(True, False, known_room, [_alone(candidates[main])], candidates)

    best = Outcome(False, candidates=candidates)
    for start, narrowed in _starts(snapshot, candidates):
        for is_main_first in (
            (False, True) if len(candidates) > 1 and not is_impossible else (False,)
        ):
            arrangement = Arrangement(snapshot, narrowed)
            _fill(arrangement, main, is_main_first=is_main_first)
            found = _outcome(arrangement, main, known_room)
            found.start = start
            if found.fits:
                return found
            best = max(best, found, key=lambda outcome: outcome.max_replicas)
    if is_impossible or is_oversubscribed(snapshot, candidates):
        best.is_certain = True
        return best
    arrangement = Arrangement(snapshot, candidates)
    exists = can_end(arrangement, "complete", snapshot.effort)
    if exists:
        return _outcome(arrangement, main, known_room)
    arrangement.clear()
    best.is_certain = exists is False
    return best


def _alone(candidate: Candidate) -> dict[str, tuple[int, Taker]]:
    """The usual case: one set that has room, and no rules."""
    placement, left = {}, candidate.pod_set.replicas
    for name, taker in candidate.fullest_first():
        if left <= 0:
            break
        placement[name] = (min(left, taker.room), taker)
        left -= taker.room
    return placement


def is_sure(snapshot: Snapshot, candidates: Sequence[Candidate]) -> bool:
    """Whether every pod gets a node, in whatever order they come and whichever nodes they get."""
    if all(
        is_safe(snapshot, candidates, index, bounds(snapshot, candidate, index).least)
        for index, candidate in enumerate(candidates)
    ):
        return True
    arrangement = Arrangement(snapshot, candidates)
    may_get_stuck = can_end(arrangement, "stuck", snapshot.effort)
    arrangement.clear()
    return may_get_stuck is False


def _starts(
    snapshot: Snapshot, candidates: Sequence[Candidate]
) -> Iterator[tuple[tuple[str, str] | None, Sequence[Candidate]]]:
    """Pods that attract each other end up where the first goes, so try the roomiest places."""
    for index, candidate in enumerate(candidates):
        for rule in candidate.rules:
            if isinstance(rule, Together) and not rule.counts and rule.fed_by:
                rooms = {name: taker.room for name, taker in candidate.by_node.items()}
                parts = split(rooms, [rule], snapshot.nodes)
                ranked = sorted(parts, key=lambda key: (-sum(parts[key].values()), key))
                for (domain,) in ranked[:_MOST_STARTS]:
                    narrowed = [
                        c.within({n for n in c.by_node if rule.domain(n, snapshot.nodes) == domain})
                        if other == index or other in rule.fed_by
                        else c
                        for other, c in enumerate(candidates)
                    ]
                    yield (rule.key, domain or "") if len(candidates) == 1 else None, narrowed
                if len(candidates) > 1:
                    yield None, candidates
                return
    yield None, candidates


def _fill(arrangement: Arrangement, main: int, *, is_main_first: bool) -> None:
    candidates = arrangement.candidates
    others = [index for index in range(len(candidates)) if index != main]
    others.sort(key=lambda i: candidates[i].total / max(1, candidates[i].pod_set.replicas))
    order = [main, *others] if is_main_first else [*others, main]
    # A set may have had to wait for the pods that it is drawn to.
    while sum(
        arrangement.fill(index, _nodes_for(candidates, index, main), arrangement.lacking(index))
        for index in order
    ):
        if not any(candidate.rules for candidate in candidates):
            break


def _nodes_for(
    candidates: Sequence[Candidate], index: int, main: int
) -> Iterable[tuple[str, Taker]]:
    """Other sets first take the nodes that are of no use to the main one."""
    own = candidates[index]
    if index == main:
        return own.fullest_first()
    contested = candidates[main].by_node.keys()
    if all(contested >= set(taker.names) for taker in own.takers):
        return own.fullest_first()
    return chain(
        (pair for pair in own.fullest_first() if pair[0] not in contested),
        (pair for pair in own.fullest_first() if pair[0] in contested),
    )


def _outcome(arrangement: Arrangement, main: int, known_room: int | None) -> Outcome:
    candidates = arrangement.candidates
    outcome = Outcome(arrangement.is_complete, candidates=candidates)
    if outcome.fits:
        outcome.placements = [
            {name: (pods, arrangement.taker(index, name)) for name, pods in placement.items()}
            for index, placement in enumerate(arrangement.placements)
        ]
        placed = arrangement.placed[main]
        outcome.max_replicas = known_room or placed + arrangement.further_room(main)
    elif not any(arrangement.lacking(i) for i in range(len(candidates)) if i != main):
        outcome.max_replicas = arrangement.placed[main]
    arrangement.clear()
    return outcome
