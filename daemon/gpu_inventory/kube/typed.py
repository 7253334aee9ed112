"""kubernetes_asyncio's typed APIs over our own connection, with its credentials and its errors.

The import takes half a second, so only `check` uses this.
"""

import json
from dataclasses import dataclass
from typing import Any

from kubernetes_asyncio.client import ApiClient, Configuration

from gpu_inventory.kube.connection import Connection


@dataclass
class _Response:
    data: bytes
    status: int = 200

    def getheader(self, name: str, default: str | None = None) -> str | None:
        return default

    def getheaders(self) -> dict[str, str]:
        return {}


class TypedClient(ApiClient):
    """Use it with `async with`, and pass it to an API class such as `CoreV1Api`."""

    def __init__(self, connection: Connection, timeout_seconds: float) -> None:
        configuration = Configuration(host="/")  # Its own: the default one is global.
        configuration.host = ""
        configuration.client_side_validation = False
        super().__init__(configuration)
        self._connection = connection
        self._timeout_seconds = timeout_seconds

    async def request(  # type: ignore[override]
        self, method: str, url: str, *, query_params: Any = None, body: Any = None, **_: Any
    ) -> _Response:
        answer = await self._connection.fetch(
            url,
            dict(query_params or ()),
            timeout_seconds=self._timeout_seconds,
            method=method,
            body=body,
        )
        return _Response(json.dumps(answer).encode())
