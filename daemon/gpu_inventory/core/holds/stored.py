"""The form in which daemons share their holds. docs/routing.md describes it."""

from collections.abc import Iterable

import msgspec

from gpu_inventory.core.holds.hold import Hold

VERSION = 1


class Damaged(Exception):
    pass


class FromLaterRelease(Exception):
    """It must not be overwritten."""


class _Head(msgspec.Struct):
    version: int


class _Stored(_Head):
    holds: list[Hold]


def encode(holds: Iterable[Hold]) -> str:
    return msgspec.json.encode(_Stored(VERSION, list(holds))).decode()


def decode(text: str) -> list[Hold]:
    try:
        if msgspec.json.decode(text, type=_Head).version > VERSION:
            raise FromLaterRelease
        holds = msgspec.json.decode(text, type=_Stored).holds
    except (msgspec.DecodeError, RecursionError):
        raise Damaged from None
    for hold in holds:
        times = (hold.created, hold.expires)
        sets = range(len(hold.sets))
        if not all(0 <= at < 2**35 for at in times) or any(
            b.pod_set not in sets for b in hold.bound.values()
        ):
            raise Damaged
    return holds
