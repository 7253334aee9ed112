"""Requests to one API server. Whatever goes wrong comes out as a `ClusterError`."""

import asyncio
import os
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Protocol
from urllib.parse import urlsplit

import aiohttp
import msgspec

from gpu_inventory import __version__
from gpu_inventory.api.bodies import ErrorReason
from gpu_inventory.kube.credentials import Credentials, TlsMaterial
from gpu_inventory.kube.errors import ClusterError, quote
from gpu_inventory.kube.proxy import proxy_for
from gpu_inventory.kube.session import open_session
from gpu_inventory.kube.slots import Slots
from gpu_inventory.kube.target import Target

_CONNECT_SECONDS = 10
_MOST_RETRY_AFTER_SECONDS = 300
_SMALL_BODY_BYTES = 1 << 18


class Body(Protocol):
    async def read(self, n: int, /) -> bytes: ...


@dataclass
class _Pool:
    session: aiohttp.ClientSession
    material: TlsMaterial
    users: int = 0


class Connection:
    def __init__(self, target: Target, plugin_slots: Slots) -> None:
        self._target = target
        self._credentials = Credentials(target, plugin_slots)
        self._host = urlsplit(target.server).netloc
        proxy = target.proxy_url or proxy_for(target.server, os.environ)
        is_socks = proxy is not None and proxy.startswith("socks5")
        self._socks_url = proxy.replace("socks5h:", "socks5:") if proxy and is_socks else None
        self._proxy_url = None if is_socks else proxy
        self._pool: _Pool | None = None
        self._opening = asyncio.Lock()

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
        post: object = None,
    ) -> AsyncIterator[Body]:
        """A successful response's body. The timeouts also cover reading it."""
        limits = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence_seconds)
        for may_retry in (True, False):
            authorization, material = await self._credentials.current()
            async with (
                self._session(material) as session,
                asyncio.timeout(timeout_seconds),
                session.request(
                    "GET" if post is None else "POST",
                    self._target.server + path,
                    params=parameters,
                    json=post,
                    headers=self._headers(authorization),
                    proxy=self._proxy_url,
                    server_hostname=self._target.tls_server_name,
                    timeout=limits,
                    allow_redirects=False,
                    read_bufsize=1 << 17,
                ) as response,
            ):
                if response.status in (200, 201):
                    yield response.content
                    return
                if not (
                    response.status == 401
                    and self._credentials.refused(authorization)
                    and may_retry
                ):
                    raise self._refusal(response, await _small_json(response.content))

    async def fetch(
        self,
        path: str,
        parameters: Mapping[str, str],
        *,
        timeout_seconds: float,
        post: object = None,
    ) -> dict[str, Any]:
        """A small JSON answer, whole."""
        async with self.open(path, parameters, timeout_seconds=timeout_seconds, post=post) as body:
            answer = await _small_json(body)
        if not answer:
            detail = (
                f"{self._host} did not answer with JSON; is it the API server, or a proxy's page?"
            )
            raise ClusterError("protocol", detail)
        return answer

    async def close(self) -> None:
        await self._credentials.close()
        if self._pool:
            await self._pool.session.close()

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
        async with self._opening:
            if self._pool is None or self._pool.material != material:
                if self._pool and not self._pool.users:
                    await self._pool.session.close()
                self._pool = _Pool(
                    await open_session(self._target, material, self._socks_url), material
                )
            pool = self._pool
            pool.users += 1
        try:
            yield pool.session
        except Exception as error:
            if isinstance(error, TimeoutError) and self._pool is pool:
                self._pool = None  # Its idle connections may be just as dead.
            if failure := self._explain(error):
                raise failure from None
            raise
        finally:
            pool.users -= 1
            if pool is not self._pool and not pool.users:
                await pool.session.close()

    def _explain(self, error: Exception) -> ClusterError | None:
        """aiohttp's own texts can hold URLs with passwords, and request headers."""
        where = self._host + (" through its proxy" if self._proxy_url or self._socks_url else "")
        reason: ErrorReason = "unreachable"
        cause = (
            error.certificate_error
            if isinstance(error, aiohttp.ClientConnectorCertificateError)
            else error
        )
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = "tls"
            detail = f"the certificate of {where} is not trusted ({cause.verify_message}); "
            detail += "check the kubeconfig's certificate-authority and tls-server-name"
        elif isinstance(error, ssl.SSLError):
            reason, detail = (
                "tls",
                f"TLS with {where} failed; check the server's URL and the client certificate",
            )
        elif isinstance(error, TimeoutError):
            detail = f"{where} did not answer in time; check the network and the control plane"
        elif isinstance(error, aiohttp.ClientHttpProxyError):
            detail = (
                f"the proxy answered {error.status} for {self._host}; check its URL and password"
            )
        elif isinstance(error, aiohttp.ClientConnectorDNSError):
            detail = f"cannot resolve {where}; check the server's name, DNS and any VPN"
        elif isinstance(error, aiohttp.ClientConnectorError) or type(error).__module__.startswith(
            "aiohttp_socks"
        ):
            number = getattr(error, "errno", None)
            why = f" ({os.strerror(number).lower()})" if number else ""
            detail = f"cannot connect to {where}{why}; check that the cluster is up and reachable"
        elif isinstance(error, aiohttp.ClientResponseError | aiohttp.InvalidURL):
            reason, detail = (
                "protocol",
                f"{where} does not speak HTTP; check the server's and proxy's URLs",
            )
        elif isinstance(error, aiohttp.ClientError | OSError):
            detail = f"the connection to {where} broke; check the network and the control plane"
        elif isinstance(error, ValueError):
            reason, detail = "config", "a URL or an impersonated name is malformed; mend it"
        else:
            return None
        return ClusterError(reason, detail)

    def _refusal(self, response: aiohttp.ClientResponse, status: dict[str, Any]) -> ClusterError:
        return self.status_error(response.status, status, response.headers.get("Retry-After", ""))

    def status_error(
        self, code: int, status: Mapping[str, Any], retry_after: str = ""
    ) -> ClusterError:
        """The error for a Kubernetes `Status`, which may also arrive inside a watch."""
        said = quote(str(status.get("message") or ""), self._credentials.secrets)
        reason: ErrorReason = "unreachable" if code in (502, 503, 504) else "protocol"
        detail = f"{self._host} answered {code}: " + (said or "no status; is a proxy in the way?")
        if code == 401:
            reason, detail = (
                "unauthorized",
                f"{self._host} refused the credentials; {self._target.remedy}",
            )
        elif code == 403:
            reason, detail = (
                "forbidden",
                f"{said or detail}; `gpu-inventory check` prints the rule to add",
            )
        elif code == 429:
            reason, detail = (
                "throttled",
                f"{self._host} asks us to slow down; check its load and flow control",
            )
        wait = _retry_after_seconds(retry_after) if code in (429, 503) else 0
        return ClusterError(reason, detail, status=code, retry_after_seconds=wait)


async def _small_json(body: Body) -> dict[str, Any]:
    content = b""
    while len(content) < _SMALL_BODY_BYTES and (chunk := await body.read(_SMALL_BODY_BYTES)):
        content += chunk
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}


def _retry_after_seconds(header: str) -> float:
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        seconds = (
            int(header)
            if header.isdigit()
            else parsedate_to_datetime(header).timestamp() - time.time()
        )
    return max(0, min(seconds, _MOST_RETRY_AFTER_SECONDS))
