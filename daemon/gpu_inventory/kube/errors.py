"""Why a cluster could not be read, in words that hold no secret."""

import re
from collections.abc import Iterable

from gpu_inventory.core.basics.status import ErrorReason, Failure
from gpu_inventory.core.basics.text import printable, shorten

_SECRET_SHAPES = re.compile(
    r"-----BEGIN[^-]*-----.*?(?:-----END[^-]*-----|\Z)"
    r"|(?:eyJ|ya29\.|k8s-aws-v1\.)[\w.=-]{8,}"
    r"|(?<=://)[^/@\s]+(?=@)"
    r"|(?<=[Bb]earer )[^\s\"']{8,}"
    r"|[A-Za-z0-9+_=]{40,}",
    re.DOTALL,
)
_SECRET_FIELDS = re.compile(r"""((?:token|secret|password)\w*["']?(?:=|:\s*["']))[^\s"'&]+""", re.I)


class SinkError(Exception):
    """A bug in our own handling of an object. Its cause is that bug."""


class ClusterError(Exception):
    """Its cause may quote secrets, so it is never logged with a traceback."""

    def __init__(
        self,
        reason: ErrorReason,
        detail: str,
        *,
        status: int = 0,
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.failure = Failure(reason, detail)
        self.status = status
        self.retry_after_seconds = retry_after_seconds


def quote(text: str, secrets: Iterable[str] = (), *, tail: bool = False) -> str:
    """Someone else's words, fit for an error: short, printable, and without secrets."""
    for secret in secrets:
        if len(secret) >= 6:
            text = text.replace(secret, "[redacted]")
    text = _SECRET_FIELDS.sub(r"\1[redacted]", _SECRET_SHAPES.sub("[redacted]", text))
    return printable(shorten(text.rstrip()[-300:] if tail else text))
