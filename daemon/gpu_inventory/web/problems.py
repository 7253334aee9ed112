"""Errors as RFC 9457 problem details."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import msgspec
from aiohttp import web

from gpu_inventory.api.bodies import Problem

MOST_AT_ONCE = 1000
MOST_BYTES = 8 << 20


class Refusal(Exception):
    def __init__(self, status: int, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers


def problem(
    status: int, detail: str, path: str | None = None, headers: dict[str, str] | None = None
) -> web.Response:
    detail = detail.encode(errors="replace").decode()
    path = path and path.encode(errors="replace").decode()
    body = Problem("about:blank", HTTPStatus(status).phrase, status, detail, path or msgspec.UNSET)
    return web.Response(
        status=status,
        body=msgspec.json.encode(body),
        content_type="application/problem+json",
        headers=headers,
    )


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
