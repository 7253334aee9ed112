"""A client for the gpu-inventory daemon, on the standard library alone.

>>> answer = Client().fit("H100", 8, replicas=2)
>>> if answer["fits"]:
...     print(answer["contexts"][0]["name"])

Answers are the JSON API's bodies, as typed dicts. Every failure is an `InventoryError`.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from gpu_inventory.client import types
from gpu_inventory.client._http import HttpTransport, InventoryError, Parameters, Transport

__all__ = ["Client", "InventoryError", "types"]

_Names = str | Sequence[str]
_Path = str | os.PathLike[str] | None


def _parameters(**given: _Names | int | None) -> list[tuple[str, str]]:
    return [
        (name, str(value))
        for name, values in given.items()
        if values
        for value in ([values] if isinstance(values, str | int) else values)
    ]


def _listed(names: _Names) -> list[str] | None:
    return [names] if isinstance(names, str) else list(names) or None


class Client:
    """Holds no connection, so threads may share one.

    `server`, `token_file` and `ca_file` default to GPU_INVENTORY_SERVER (else the daemon's default
    address), GPU_INVENTORY_TOKEN_FILE and GPU_INVENTORY_CA_FILE. The token file is read for each
    request. `timeout_seconds` bounds one request, on top of any `wait_seconds`.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        token_file: _Path = None,
        ca_file: _Path = None,
        timeout_seconds: float = 10.0,
    ) -> None:
        self._transport: Transport = HttpTransport(
            server or os.environ.get("GPU_INVENTORY_SERVER") or "http://127.0.0.1:19400",
            token,
            os.fspath(token_file or os.environ.get("GPU_INVENTORY_TOKEN_FILE", "")) or None,
            os.fspath(ca_file or os.environ.get("GPU_INVENTORY_CA_FILE", "")) or None,
            timeout_seconds,
        )

    def inventory(self, *, context: _Names = (), model: _Names = ()) -> types.Inventory:
        """Counts by context and model. Check `complete` before trusting the totals."""
        return cast(
            types.Inventory, self._get("/v1/inventory", _parameters(context=context, model=model))
        )

    def nodes(
        self, *, context: _Names = (), model: _Names = (), min_free: int = 0, all: bool = False
    ) -> types.Nodes:
        """Every page of nodes. With `all`, also those without accelerators."""
        parameters = _parameters(context=context, model=model, min_free=min_free, all=all)
        return cast(types.Nodes, self._pages("nodes", parameters))

    def pods(
        self, *, context: _Names = (), model: _Names = (), node: _Names = (), namespace: _Names = ()
    ) -> types.Pods:
        """Every page of the pods that hold or wait for accelerators."""
        parameters = _parameters(context=context, model=model, node=node, namespace=namespace)
        return cast(types.Pods, self._pages("pods", parameters))

    def namespaces(
        self, *, context: _Names = (), model: _Names = (), by_label: str | None = None
    ) -> types.Namespaces:
        """Use by namespace, split by one of the daemon's `pod_labels` if asked."""
        parameters = _parameters(context=context, model=model, by_label=by_label)
        return cast(types.Namespaces, self._get("/v1/namespaces", parameters))

    def fit(
        self,
        model: _Names | None = None,
        count: int | None = None,
        *,
        replicas: int | None = None,
        cpu: str | float | None = None,
        memory: str | int | None = None,
        node_selector: Mapping[str, str] | None = None,
        tolerations: Sequence[Mapping[str, Any]] | None = None,
        manifest: Mapping[str, Any] | None = None,
        validate: bool = True,
        contexts: _Names = (),
        same: str | None = None,
        preempt: bool = False,
        resource: str | None = None,
        priority: int | None = None,
        wait_seconds: float = 0,
    ) -> types.FitAnswer:
        """Where a job fits now, best context first. `fits` is None when that is not known."""
        request = {
            "model": _listed(model or ()),
            "count": count,
            "replicas": replicas,
            "cpu": cpu,
            "memory": memory,
            "node_selector": None if node_selector is None else dict(node_selector),
            "tolerations": None if tolerations is None else [dict(t) for t in tolerations],
            "manifest": None if manifest is None else dict(manifest),
            "validate": validate,
            "contexts": _listed(contexts),
            "same": same,
            "preempt": preempt,
            "resource": resource,
            "priority": priority,
            "wait_seconds": wait_seconds,
        }
        body = {key: value for key, value in request.items() if value is not None}
        wait = wait_seconds if 0 < wait_seconds < 3600 else 0
        return cast(types.FitAnswer, self._transport.call("POST", "/v1/fit", [], body, wait))

    def events(self, *, context: _Names = ()) -> Iterator[tuple[str, Any]]:
        """`("inventory", body)` first, then `("context", entry)` and `("removed", {"name": ...})`.

        Never just ends: a lost or silent connection raises, so old data cannot pass as current.
        """
        return self._transport.events(_parameters(context=context))

    def _get(self, path: str, parameters: Parameters) -> Any:
        return self._transport.call("GET", path, parameters)

    def _pages(self, name: str, parameters: Parameters) -> Any:
        answer = self._get(f"/v1/{name}", parameters)
        while token := answer.pop("continue", None):
            page = self._get(f"/v1/{name}", [*parameters, ("continue", token)])
            # A context counts as live only if it was for every page.
            worse = {c["name"]: c for c in answer["contexts"] if c["state"] != "live"}
            page["contexts"] = [worse.get(context["name"], context) for context in page["contexts"]]
            page["complete"] = page["complete"] and answer["complete"]
            page[name] = answer[name] + page[name]
            answer = page
        return answer


def _client_over(transport: Transport) -> Client:
    client = Client("localhost")
    client._transport = transport
    return client
