"""The three requests that we make of one API resource: list, watch and probe."""

from collections.abc import Callable
from typing import Any

from gpu_inventory.config.settings import DecoderName
from gpu_inventory.core.records import ApiResource
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.decoders import Sink, make_decoder
from gpu_inventory.kube.errors import ClusterError

DRA_GROUP = "resource.k8s.io"
DRA_RESOURCES: tuple[ApiResource, ...] = ("resourceslices", "resourceclaims")

_DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")
_PAGE_SIZE = "500"
_PAGE_SECONDS = 300
_PAGE_SILENCE_SECONDS = 30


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


class Endpoint:
    def __init__(
        self,
        connection: Connection,
        resource: ApiResource,
        decoder: DecoderName,
        version: str = "v1",
    ) -> None:
        self.resource = resource
        self.connection = connection
        self._decoder = make_decoder(decoder, resource)
        root = f"/apis/{DRA_GROUP}/{version}" if resource in DRA_RESOURCES else "/api/v1"
        self._path = f"{root}/{resource}"
        # Across all namespaces the server would scan every object to find none.
        namespaced = resource in ("pods", "resourceclaims")
        self._probe_path = f"{root}/namespaces/default/{resource}" if namespaced else self._path
        unfinished = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
        self._selector = unfinished if resource == "pods" else {}

    async def page(self, token: str, on_item: Sink) -> tuple[int, str]:
        """One page of a consistent list. Returns its version and the next page's token."""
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
            metadata = await self._decoder.page(body, on_item)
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
            await self._decoder.watch(body, on_event)

    async def probe(self, timeout_seconds: float) -> int:
        """The store's version, by a consistent list of nothing. It proves that etcd answers."""
        parameters = {"fieldSelector": "metadata.name=gpu-inventory-probe-matches-nothing"}
        answer = await self.connection.fetch(
            self._probe_path, parameters, timeout_seconds=timeout_seconds
        )
        return _list_version(answer.get("metadata"))


async def discover_dra(connection: Connection, timeout_seconds: float) -> str | None:
    """The best version of the DRA API that the cluster serves, if any."""
    try:
        group = await connection.fetch(f"/apis/{DRA_GROUP}", {}, timeout_seconds=timeout_seconds)
    except ClusterError as error:
        if error.status == 404:
            return None
        raise
    listed = group.get("versions")
    if not isinstance(listed, list):
        raise ClusterError("protocol", "API discovery gave no versions; is a proxy in the way?")
    served = [entry.get("version") for entry in listed if isinstance(entry, dict)]
    return next((version for version in _DRA_VERSIONS if version in served), None)
