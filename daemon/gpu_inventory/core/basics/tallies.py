"""Counts and indexes that drop an entry when it empties, so that nothing is left behind.

`sign` is 1 to enter something and -1 to take it out again.
"""

from collections.abc import Hashable, Iterable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def tally(counts: dict[K, int], key: K, amount: int) -> None:
    if total := counts.get(key, 0) + amount:
        counts[key] = total
    else:
        counts.pop(key, None)


def file_under(index: dict[K, dict[str, V]], group: K, key: str, value: V, sign: int) -> None:
    if sign > 0:
        index.setdefault(group, {})[key] = value
    else:
        del index[group][key]
        if not index[group]:
            del index[group]


def charge(
    usage: dict[K, dict[str, int]], account: K, amounts: Iterable[tuple[str, int]], sign: int
) -> None:
    totals = usage.get(account)
    if totals is None:
        totals = usage[account] = {}
    for name, amount in amounts:
        if total := totals.get(name, 0) + sign * amount:
            totals[name] = total
        else:
            totals.pop(name, None)
    if not totals:
        del usage[account]
