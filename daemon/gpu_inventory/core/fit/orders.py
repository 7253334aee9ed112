"""Tries every order of arrival, where a workload is small enough and arithmetic cannot tell."""

from collections import Counter
from collections.abc import Hashable
from typing import Literal

from gpu_inventory.core.fit.arrangement import Arrangement
from gpu_inventory.core.fit.snapshot import Effort

_MOST_PODS = 48
_MOST_NODES = 200


class _OutOfSteps(Exception):
    pass


def can_end(
    arrangement: Arrangement, ending: Literal["complete", "stuck"], effort: Effort
) -> bool | None:
    """Whether some order ends that way; the arrangement is then left so. None: too many to try."""
    candidates = arrangement.candidates
    if sum(candidate.pod_set.replicas for candidate in candidates) > _MOST_PODS:
        return None
    names = set[str]().union(*(candidate.by_node for candidate in candidates))
    if len(names) > _MOST_NODES:
        return None
    # Without rules, nodes that are the same to every set can stand in for each other.
    has_rules = any(candidate.rules for candidate in candidates)
    kinds: dict[str, Hashable] = {
        name: name if has_rules else tuple(id(c.by_node.get(name)) for c in candidates)
        for name in names
    }
    seen: set[Hashable] = set()

    def likeness(name: str) -> Hashable:
        return kinds[name], frozenset(arrangement.loads.get(name, {}).items())

    def go_on() -> bool:
        if arrangement.is_complete:
            return ending == "complete"
        state = frozenset(Counter(map(likeness, arrangement.loads)).items())
        effort.search_steps -= 3 + len(arrangement.loads)
        if effort.search_steps < 0:
            raise _OutOfSteps
        if state in seen:
            return False
        seen.add(state)
        moves = {}
        for index, candidate in enumerate(candidates):
            if arrangement.lacking(index):
                effort.search_steps -= len(candidate.by_node)
                for name, taker in candidate.by_node.items():
                    if arrangement.room(index, name, taker):
                        moves[index, likeness(name)] = (index, name, taker)
                # Without rules any placement can be reached one set after another.
                if ending == "complete" and not has_rules:
                    break
        for move in moves.values():
            arrangement.add(*move, 1)
            if go_on():
                return True
            arrangement.add(*move, -1)
        return not moves and ending == "stuck"

    try:
        return go_on()
    except _OutOfSteps:
        return None
