"""Checks that the store behind the server is the one whose objects we hold.

A watch cannot tell that a proxy has moved to another cluster, that etcd was restored, or that the
server's watch cache is stuck. So after each one we ask for an object that we hold.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from gpu_inventory.core.resources.values import object_key
from gpu_inventory.kube.endpoint import Endpoint, version_of

MOST_KEPT = 8
# k3s may answer from a server that is a second behind, and a change may be on its way to us.
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.1


class _Identity(NamedTuple):
    uid: object
    version: int | None


def _identity(raw: Any) -> _Identity | None:
    if object_key(raw) is None:
        return None
    return _Identity(raw["metadata"].get("uid"), version_of(raw["metadata"]))


class Witnesses:
    """The few objects that changed last, which are the likeliest to change again."""

    def __init__(self, total: int = 0, last: Iterable[Any] = ()) -> None:
        self.total = total
        """How many objects there are in all."""
        self._kept: dict[str, _Identity | None] = {}
        for raw in last:
            self.note(raw, is_new=False)

    def note(self, raw: Any, *, is_new: bool, is_deleted: bool = False) -> None:
        if is_new or is_deleted:
            self.total += -1 if is_deleted else 1
        if (key := object_key(raw)) is not None:
            self._kept.pop(key, None)
            if not is_deleted:
                self._keep(key, raw)

    def _keep(self, key: str, raw: Any) -> None:
        self._kept[key] = _identity(raw)
        if len(self._kept) > MOST_KEPT:
            del self._kept[next(iter(self._kept))]

    async def check(
        self, endpoint: Endpoint, our_version: Callable[[], int], timeout_seconds: float
    ) -> Literal["agrees", "went_back", "diverged"]:
        """The next watch must be running meanwhile."""
        key, held_version = next(iter(self._kept), None), our_version()
        if key is not None:
            self._kept[key] = self._kept.pop(key)  # They take turns.
        for is_last_try in (False, True):
            held = self._kept.get(key or "")
            if key is None:
                answer = await endpoint.probe_any(timeout_seconds)
            else:
                answer = await endpoint.probe(timeout_seconds, key)
            if answer.version >= held_version:
                break
            if is_last_try:
                return "went_back"
            await asyncio.sleep(_GRACE_SECONDS)

        if key is None and self.total > 0 and (found := object_key(answer.found)):
            # Those that we kept have all gone. It serves from the next time on, unless it is newer
            # than our watch, which then brings it.
            if (version_of(answer.found["metadata"]) or 0) <= held_version:
                self._keep(found, answer.found)
            return "agrees"

        def is_explained() -> bool:
            if key is None:
                return answer.found is None or our_version() > held_version
            return _identity(answer.found) == held or self._kept.get(key) != held

        # A watch that is still delivering, and has not reached the answer's version, is only late.
        while True:
            before = our_version()
            for _ in range(int(_GRACE_SECONDS / _POLL_SECONDS)):
                if is_explained():
                    return "agrees"
                await asyncio.sleep(_POLL_SECONDS)
            if not before < our_version() < answer.version:
                return "agrees" if is_explained() else "diverged"
