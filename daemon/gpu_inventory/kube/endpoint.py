"""The requests that we make of one API resource: list, watch and probe."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from gpu_inventory.config.settings import DecoderName
from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.decode.decoders import Sink, make_decoder
from gpu_inventory.kube.decode.wire_fields import Identities
from gpu_inventory.kube.errors import ClusterError, SinkError

_PAGE_SIZE = "500"
_PAGE_SECONDS = 300
_PAGE_SILENCE_SECONDS = 30
_NO_SUCH_NAME = "gpu-inventory-probe-matches-nothing"


class Probed(NamedTuple):
    version: int
    found: Any
    """The object, or None."""


def version_of(metadata: Any) -> int | None:
    try:
        return int(metadata["resourceVersion"])
    except (LookupError, TypeError, ValueError):
        return None


def _list_version(metadata: Any) -> int:
    """Without this check, a `Status` or any other JSON would read as an empty cluster."""
    if (version := version_of(metadata)) is None:
        raise ClusterError(
            "protocol", "the answer is not a Kubernetes list; is a proxy in the way?"
        )
    return version


def _own(sink: Sink) -> Sink:
    """A sink runs inside the parser and the request, which must not take its bug for theirs."""

    def call(value: Any) -> None:
        try:
            sink(value)
        except ClusterError:
            raise
        except Exception as error:
            raise SinkError from error

    return call


class Endpoint:
    def __init__(
        self, connection: Connection, resource: Resource[Any], decoder: DecoderName, version: str
    ) -> None:
        self.connection = connection
        self._resource = resource
        self._version = version
        self._decoder = make_decoder(decoder, resource)
        self._path = resource.path(version)
        selector = f"metadata.name={resource.only[1]}" if resource.only else resource.field_selector
        self._selector = {"fieldSelector": selector} if selector else {}

    async def page(
        self,
        token: str,
        on_item: Sink,
        on_token: Callable[[str], None],
        before: asyncio.Event | None,
    ) -> tuple[int, str]:
        """One page of a consistent list. Returns its version and the next page's token.

        `on_token` may hear of that token sooner. No item is passed on until `before` is set.
        """

        def on_metadata(metadata: Any) -> None:
            if version_of(metadata) is not None and metadata.get("continue"):
                on_token(str(metadata["continue"]))

        parameters = {
            "limit": _PAGE_SIZE,
            **self._selector,
            **({"continue": token} if token else {}),
        }
        async with self.connection.open(
            self._path,
            parameters,
            timeout_seconds=_PAGE_SECONDS,
            silence_seconds=_PAGE_SILENCE_SECONDS,
        ) as body:
            if before:
                await before.wait()
            metadata = await self._decoder.page(body, _own(on_item), on_metadata)
        return _list_version(metadata), str(metadata.get("continue") or "")

    async def watch(
        self,
        version: int,
        seconds: int,
        deadline_seconds: float,
        on_open: Callable[[], None],
        on_event: Sink,
    ) -> None:
        parameters = {
            "watch": "true",
            "resourceVersion": str(version),
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
            **self._selector,
        }
        async with self.connection.open(
            self._path, parameters, timeout_seconds=deadline_seconds
        ) as body:
            on_open()
            await self._decoder.watch(body, _own(on_event))

    async def probe(self, timeout_seconds: float, key: str = _NO_SUCH_NAME) -> Probed:
        """A consistent list of one name. It proves that etcd answers, and gives its version."""
        namespace, _, name = key.rpartition("/")
        # Across all namespaces the server would scan every object to find one.
        path = self._resource.path(self._version, namespace or "default")
        selector = filter(None, [f"metadata.name={name}", self._resource.field_selector])
        return await self._one(path, {"fieldSelector": ",".join(selector)}, timeout_seconds)

    async def probe_any(self, timeout_seconds: float) -> Probed:
        """The same for whichever object comes first."""
        return await self._one(self._path, {"limit": "1", **self._selector}, timeout_seconds)

    async def _one(self, path: str, parameters: dict[str, str], timeout_seconds: float) -> Probed:
        answer = await self.connection.fetch(
            path, parameters, timeout_seconds=timeout_seconds, shape=Identities
        )
        items = answer.get("items")
        found = items[0] if items and isinstance(items, list) else None
        return Probed(_list_version(answer.get("metadata")), found)


async def served_versions(connection: Connection, timeout_seconds: float) -> set[str]:
    """Every `GROUP/VERSION` that the cluster serves."""
    answer = await connection.fetch("/apis", {}, timeout_seconds=timeout_seconds)
    try:
        return {
            f"{group['name']}/{entry['version']}"
            for group in answer["groups"]
            for entry in group["versions"]
        }
    except (LookupError, TypeError) as error:
        detail = "API discovery gave no versions; is a proxy in the way?"
        raise ClusterError("protocol", detail) from error
