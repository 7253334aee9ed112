"""Requests to one API server. Whatever goes wrong on the way comes out as a `ClusterError`."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Protocol, cast
from urllib.parse import urlsplit

import aiohttp
import msgspec

from gpu_inventory import __version__
from gpu_inventory.kube import failures
from gpu_inventory.kube.auth.credentials import Credentials, TlsMaterial
from gpu_inventory.kube.errors import ClusterError, quote
from gpu_inventory.kube.limiter import Limiter
from gpu_inventory.kube.proxy import proxy_for
from gpu_inventory.kube.session import open_session
from gpu_inventory.kube.target import Target

_CONNECT_SECONDS = 10
_MOST_WHOLE_BYTES = 4 << 20


class Body(Protocol):
    async def read(self, n: int, /) -> bytes: ...


@dataclass
class _Pool:
    session: aiohttp.ClientSession
    material: TlsMaterial
    users: int = 0


class Connection:
    def __init__(self, target: Target, plugin_limiter: Limiter) -> None:
        self.server_ahead_seconds = 0.0
        """The least by which the server's clock differs from ours, by its latest reply."""
        self._target = target
        self._credentials = Credentials(target, plugin_limiter)
        self._host = urlsplit(target.server).netloc
        proxy = target.proxy_url or proxy_for(target.server, os.environ)
        is_socks = proxy is not None and proxy.startswith("socks5")
        self._socks_url = proxy.replace("socks5h:", "socks5:") if proxy and is_socks else None
        self._proxy_url = None if is_socks else proxy
        self._pool: _Pool | None = None

    async def authenticate(self) -> None:
        """Do any slow part of getting credentials now, so that the next request starts at once."""
        await self._credentials.current()

    @asynccontextmanager
    async def open(
        self,
        path: str,
        parameters: Mapping[str, str],
        *,
        timeout_seconds: float,
        silence_seconds: float | None = None,
        method: str = "GET",
        body: object = None,
    ) -> AsyncIterator[Body]:
        """A successful response's body. The timeouts also cover reading it."""
        limits = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence_seconds)
        for may_retry in (True, False):
            authorization, material = await self._credentials.current()
            sent_at = time.time()
            async with (
                self._session(material) as session,
                asyncio.timeout(timeout_seconds),
                session.request(
                    method,
                    self._target.server + path,
                    params=parameters,
                    json=body,
                    headers=self._headers(authorization),
                    proxy=self._proxy_url,
                    server_hostname=self._target.tls_server_name,
                    timeout=limits,
                    allow_redirects=False,
                    read_bufsize=1 << 17,
                ) as response,
            ):
                self._note_date(response.headers.get("Date", ""), sent_at)
                if response.status in (200, 201):
                    self._credentials.accepted()
                    yield response.content
                    return
                may_differ = response.status == 401 and self._credentials.refused(authorization)
                if not (may_differ and may_retry):
                    status = await _whole_json(response.content)
                    retry_after = response.headers.get("Retry-After", "")
                    raise self.status_error(response.status, status, retry_after)

    async def fetch(
        self,
        path: str,
        parameters: Mapping[str, str],
        *,
        timeout_seconds: float,
        method: str = "GET",
        body: object = None,
        shape: Any = dict[str, Any],
    ) -> dict[str, Any]:
        """A JSON answer of one object or so: whole, or the fields of a TypedDict."""
        async with self.open(
            path, parameters, timeout_seconds=timeout_seconds, method=method, body=body
        ) as content:
            answer = await _whole_json(content, shape)
        if not answer:
            detail = (
                f"{self._host} did not answer with JSON; is it the API server, or a proxy's page?"
            )
            raise ClusterError("protocol", detail)
        return answer

    def status_error(
        self, code: int, status: Mapping[str, Any], retry_after: str = ""
    ) -> ClusterError:
        """The error for a Kubernetes `Status`, which may also arrive inside a watch."""
        said = quote(str(status.get("message") or "")[:4000], self._credentials.secrets)
        return failures.refusal(
            code, said, host=self._host, remedy=self._target.remedy, retry_after=retry_after
        )

    async def close(self) -> None:
        await self._credentials.close()
        if self._pool:
            await self._pool.session.close()

    def _note_date(self, date: str, sent_at: float) -> None:
        """The header has whole seconds, and was written at some time during the request."""
        if parsed := parsedate_tz(date):
            at = mktime_tz(parsed)
            self.server_ahead_seconds = min(max(0, at - time.time()), at + 1 - sent_at)

    def _headers(self, authorization: str | None) -> list[tuple[str, str]]:
        return [
            ("Accept", "application/json"),
            ("Accept-Encoding", "gzip" if self._target.compress else "identity"),
            ("User-Agent", f"gpu-inventory/{__version__}"),
            *([("Authorization", authorization)] if authorization else []),
            *self._target.impersonation,
        ]

    @asynccontextmanager
    async def _session(self, material: TlsMaterial) -> AsyncIterator[aiohttp.ClientSession]:
        """A pool is replaced when its material changes or it times out, and closed once unused."""
        pool = old = self._pool
        if pool is None or pool.material != material:
            session = open_session(self._target, material, self._socks_url)
            pool = self._pool = _Pool(session, material)
        pool.users += 1
        try:
            if old and old is not pool and not old.users:
                await old.session.close()
            yield pool.session
        except Exception as error:
            if isinstance(error, TimeoutError) and self._pool is pool:
                self._pool = None  # Its idle connections may be just as dead.
            is_proxied = bool(self._proxy_url or self._socks_url)
            if failure := failures.explain(error, self._host, is_proxied=is_proxied):
                raise failure from error
            raise
        finally:
            pool.users -= 1
            if pool is not self._pool and not pool.users:
                await pool.session.close()


async def _whole_json(body: Body, shape: Any = dict[str, Any]) -> dict[str, Any]:
    content = bytearray()
    while len(content) < _MOST_WHOLE_BYTES and (chunk := await body.read(_MOST_WHOLE_BYTES)):
        content += chunk
    try:
        return cast(dict[str, Any], msgspec.json.decode(content, type=shape))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}
