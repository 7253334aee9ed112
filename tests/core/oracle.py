"""A second, slow way to a fit's answer: try every node for every pod, in every order.

It shares no code with the daemon. A state is the pods that have a node, as (pod, node) pairs.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple


class Node(NamedTuple):
    name: str
    zone: str
    rack: str
    gpus: int
    cpus: int


class Pod(NamedTuple):
    """Each rule is (topology key, app), where a key is a field of `Node`."""

    app: str
    gpus: int = 0
    cpus: int = 0
    priority: int = 0
    has_port: bool = False
    repels: tuple = ()
    attracts: tuple = ()
    spreads: tuple = ()


def may_go(pod, node, nodes, bound, expected):
    """kube-scheduler's filters. Expected pods take room and repel, but attract nobody."""

    def apps_near(key, at, pairs):
        return [other.app for other, on in pairs if getattr(on, key) == getattr(at, key)]

    def skew(key, app):
        counts = [apps_near(key, other, bound).count(app) for other in nodes]
        return apps_near(key, node, bound).count(app) + (app == pod.app) - min(counts)

    everyone = [*bound, *expected]
    here = [other for other, on in everyone if on == node]
    is_first = all(
        app == pod.app and all(p.app != app for p, _ in bound) for _, app in pod.attracts
    )
    return (
        (not pod.gpus or pod.gpus + sum(other.gpus for other in here) <= node.gpus)
        and (not pod.cpus or pod.cpus + sum(other.cpus for other in here) <= node.cpus)
        and not (pod.has_port and any(other.has_port for other in here))
        and not any(app in apps_near(key, node, everyone) for key, app in pod.repels)
        and not any(
            app == pod.app and getattr(on, key) == getattr(node, key)
            for other, on in everyone
            for key, app in other.repels
        )
        and (is_first or all(app in apps_near(key, node, bound) for key, app in pod.attracts))
        and all(skew(key, app) <= 1 for key, app in pod.spreads)
    )


def can_end(ending, nodes, bound, expected, pods):
    """Whether some order of arrival and choice of nodes ends "placed", or with a pod "stranded"."""

    @cache
    def after(placed):
        waiting = Counter(pods) - Counter(pod for pod, _ in placed)
        moves = [
            (pod, node)
            for pod in waiting
            for node in nodes
            if may_go(pod, node, nodes, [*bound, *placed], expected)
        ]
        if not moves:
            return ending == ("stranded" if waiting else "placed")
        return any(after(tuple(sorted([*placed, move]))) for move in moves)

    return after(())
