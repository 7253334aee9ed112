"""How far a context can be trusted, and why not."""

from typing import Literal, TypeAlias

from msgspec import Struct

State: TypeAlias = Literal["syncing", "failed", "live", "partial", "stale"]
ErrorReason: TypeAlias = Literal[
    "unreachable",
    "unauthorized",
    "forbidden",
    "credentials",
    "tls",
    "throttled",
    "protocol",
    "config",
    "member_unreachable",
    "duplicate_context",
]


class Failure(Struct, frozen=True):
    """Why a context is not live."""

    reason: ErrorReason
    detail: str


UNCONFIRMED = Failure(
    "protocol",
    "no watch has confirmed the view in time; the daemon may be short of CPU or have been "
    "suspended, or something cuts its watches short",
)


class Evidence(Struct, frozen=True, kw_only=True):
    """What is known about a context's view. Its state follows from this and the clock alone."""

    confirmed_at: float | None = None
    """When the whole view was last known to be right. None until it has been live once."""
    valid_seconds: float = float("inf")
    trouble: Failure | None = None
    """The latest error since then."""
    without_pods: Failure | None = None
    """Why the view has nodes only."""

    def state(self, now: float) -> State:
        if self.confirmed_at is None:
            return "failed" if self.trouble else "syncing"
        if now > self.confirmed_at + self.valid_seconds:
            return "stale"
        return "partial" if self.without_pods else "live"

    def error(self, now: float) -> Failure | None:
        match self.state(now):
            case "live" | "partial":
                return self.without_pods
            case "stale":
                return self.trouble or UNCONFIRMED
            case _:
                return self.trouble
