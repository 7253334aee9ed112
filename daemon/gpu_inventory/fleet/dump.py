"""A cluster as saved by kubectl, shown as one context."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unicodedata import normalize

from gpu_inventory.api.board import Board, Context
from gpu_inventory.api.bodies import Failure
from gpu_inventory.config.catalog import load_catalog
from gpu_inventory.core.catalog import spelling_key
from gpu_inventory.core.errors import InputError
from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.records import ApiResource, Notice, Record
from gpu_inventory.core.rules import Rules
from gpu_inventory.fleet.dump_reader import read_documents

CONTEXT_NAME = "file"

_COMMAND = "kubectl get nodes,pods -A -o json"
_RESOURCES: dict[str, ApiResource] = {
    "Node": "nodes",
    "Pod": "pods",
    "ResourceSlice": "resourceslices",
    "ResourceClaim": "resourceclaims",
}
_MISSPELT = {kind.upper(): kind for kind in _RESOURCES}
_GROUPS = ("", "resource.k8s.io")


def load_dump(files: Sequence[str], rules: Rules) -> Board:
    loader = _Loader(Ledger(load_catalog(), rules))
    name = ""
    try:
        for name in files:
            try:
                with (
                    nullcontext(sys.stdin.buffer)
                    if name == "-"
                    else Path(name).open("rb") as stream
                ):
                    for document in read_documents(stream, loader.item):
                        loader.document(document)
                loader.end_of_file()
            except OSError as error:
                raise InputError(f"it cannot be read ({error.strerror})") from None
        if loader.unfinished:
            raise InputError(f"it holds only the first pages of a {min(loader.unfinished)}")
        if "nodes" not in loader.seen:
            raise InputError("it holds no nodes")
    except InputError as error:
        shown = "standard input" if name == "-" else name
        raise InputError(
            f"{shown} is not a usable dump: {error}; make one with `{_COMMAND}`"
        ) from None

    context = Context(CONTEXT_NAME, loader.ledger)
    context.usage_known = "pods" in loader.seen
    context.state = "live" if context.usage_known else "partial"
    if not context.usage_known:
        context.error = Failure("config", f"the dump holds no pods; make one with `{_COMMAND}`")
    if loader.ledger.pods.claimants and "resourceslices" not in loader.seen:
        detail = (
            "pods use resource claims; add resourceslices,resourceclaims to the dump to count those"
        )
        context.notices = (Notice("dra_missing", detail),)
    board = Board()
    board.contexts[CONTEXT_NAME] = context
    return board


class _Loader:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.seen: set[ApiResource] = set()
        self.unfinished: set[str] = set()
        # Items without a kind, in a list whose own kind comes after them.
        self._undecided: list[tuple[str, str, Record | None]] = []
        self._last_is_cut = False
        self._documents = 0

    def item(self, raw: Any, document: dict[Any, Any]) -> None:
        if not isinstance(raw, dict):
            raise InputError("it is cut short, or an entry of `items` is not an object")
        kind = raw.get("kind") or str(document.get("kind", "")).removesuffix("List")
        if kind:
            self._add(str(kind), raw)
        elif "kind" in document:
            raise InputError("it is cut short, or an entry of its List has no kind")
        else:
            guess = _guess_kind(raw)
            self._undecided.append((guess, *self.ledger.reduce(_RESOURCES[guess], raw)))

    def document(self, document: Any) -> None:
        self._documents += 1
        if not isinstance(document, dict):
            raise InputError("it is neither JSON nor YAML of Kubernetes objects")
        kind = document.get("kind")
        if not isinstance(kind, str) or ("items" in document and not kind.endswith("List")):
            # kubectl writes a list's kind after its items.
            raise InputError(
                "it is cut short" if "items" in document else "an object in it has no kind"
            )
        if kind == "Status":
            raise InputError("it is an error from the API server")
        if kind == "Table":
            raise InputError("it is a table, which leaves out the requests")
        if not kind.endswith("List"):
            self._add(kind, document)
            return
        if "items" not in document or not isinstance(document["items"], list | None):
            raise InputError(f"it is cut short: its {kind} has no items")

        if resource := _RESOURCES.get(kind.removesuffix("List")):
            self.seen.add(resource)
            for guess, key, record in self._undecided:
                if _RESOURCES[guess] == resource:
                    self.ledger.put(resource, key, record)
        elif kind == "List" and self._undecided:
            raise InputError("an entry of its List has no kind")
        self._undecided = []
        metadata = document.get("metadata")
        if isinstance(metadata, dict) and metadata.get("continue"):
            self.unfinished.add(kind)
        else:
            self.unfinished.discard(kind)
        if next(reversed(document)) != "items":
            self._last_is_cut = False

    def end_of_file(self) -> None:
        """YAML has no closing bracket, so a cut shows only in the object that it went through."""
        if self._last_is_cut:
            raise InputError("it is cut short: its last object is incomplete")
        if not self._documents:
            raise InputError("it is empty")
        self._documents = 0

    def _add(self, kind: str, raw: dict[str, Any]) -> None:
        self._last_is_cut = "metadata" not in raw
        resource = _RESOURCES.get(kind)
        if resource is None and (meant := _MISSPELT.get(spelling_key(normalize("NFKC", kind)))):
            raise InputError(f"an object's kind is {kind!r}, where Kubernetes writes {meant!r}")
        if resource and str(raw.get("apiVersion", "")).rpartition("/")[0] in _GROUPS:
            self.seen.add(resource)
            self.ledger.put(resource, *self.ledger.reduce(resource, raw))
            self._last_is_cut = not _looks_whole(kind, raw)


def _part(raw: dict[str, Any], name: str) -> dict[str, Any]:
    part = raw.get(name)
    return part if isinstance(part, dict) else {}


def _guess_kind(raw: dict[str, Any]) -> str:
    spec = _part(raw, "spec")
    if "namespace" not in _part(raw, "metadata") and "containers" not in spec:
        return "ResourceSlice" if "pool" in spec else "Node"
    return "ResourceClaim" if "devices" in spec else "Pod"


def _looks_whole(kind: str, raw: dict[str, Any]) -> bool:
    """Whether fields that the API server always writes, and writes late, are there."""
    if kind == "Node":
        return "capacity" in _part(raw, "status") or "nodeInfo" in _part(raw, "status")
    if kind == "Pod":
        written_by_server = "resourceVersion" in _part(raw, "metadata")
        has_phase = bool(_part(raw, "status").get("phase"))
        return "containers" in _part(raw, "spec") and (has_phase or not written_by_server)
    return bool(_part(raw, "spec"))
