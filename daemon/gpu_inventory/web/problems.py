"""Why a request is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from gpu_inventory.api.calls import Refusal
from gpu_inventory.core.basics.errors import Forbidden, InputError
from gpu_inventory.fleet.holds.errors import StoreUnreachable, TooManyHolds
from gpu_inventory.fleet.waiting import Closing

MOST_AT_ONCE = 1000
MOST_BYTES = 8 << 20

log = structlog.get_logger()


def refusal_for(error: Exception, path: str) -> Refusal:
    match error:
        case Refusal():
            return error
        case Forbidden():
            return Refusal(403, str(error))
        case InputError():
            return Refusal(400, str(error), path=error.path)
        case TooManyHolds():
            return Refusal(429, f"{error}; end some, or try again shortly", {"Retry-After": "5"})
        case StoreUnreachable():
            return Refusal(503, f"the store of holds cannot be used: {error}", {"Retry-After": "1"})
        case Closing():
            return Refusal(503, "the daemon is stopping; ask again", {"Retry-After": "1"})
    log.error("request failed by a bug", path=path, exc_info=error)
    return Refusal(500, "internal error; please report it with the daemon's log")


class Cap:
    """Limits requests that stay open, in number and in the bytes that they keep."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._bytes = 0
        self.count = 0

    @contextmanager
    def admit(self, size_bytes: int = 0) -> Iterator[None]:
        if self.count >= MOST_AT_ONCE:
            detail = f"{MOST_AT_ONCE} {self._what} are open already; try again shortly"
            raise Refusal(429, detail, {"Retry-After": "5"})
        if self._bytes + size_bytes > MOST_BYTES:
            detail = f"{self._what} hold {MOST_BYTES >> 20} MiB of requests; try again shortly"
            raise Refusal(429, detail, {"Retry-After": "5"})
        self.count += 1
        self._bytes += size_bytes
        try:
            yield
        finally:
            self.count -= 1
            self._bytes -= size_bytes
