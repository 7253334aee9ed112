"""A manifest as people write it: YAML or JSON, of one document or several."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.yaml_loader import yaml_errors
from gpu_inventory.workloads.manifest_loader import ManifestLoader

_MARKS_AFTER_A_SEPARATOR = re.compile(rb"(?m)^(---[^\n]*\n)\xef\xbb\xbf")
_JSON = json.JSONDecoder(parse_constant=str)
_SPACE = re.compile(r"[\s\ufeff]*")


def _json_documents(content: bytes) -> list[Any]:
    """One after another, as `kubectl get -o json >> file` leaves them. Raises ValueError."""
    text, found, at = content.decode(json.detect_encoding(content)), [], 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        document, at = _JSON.raw_decode(text, space.end())
        found.append(document)
    json.dumps(found, ensure_ascii=False).encode()  # Half of a surrogate pair is not text.
    return found


def _documents(content: bytes) -> list[Any]:
    with suppress(ValueError, RecursionError):
        return _json_documents(content)
    # Where it is JSON with a fault, this finds the same fault and gives its line.
    with yaml_errors():
        return list(yaml.load_all(_MARKS_AFTER_A_SEPARATOR.sub(rb"\1", content), ManifestLoader))  # type: ignore[arg-type]


def parse_manifest(content: bytes, name: str) -> dict[str, Any]:
    """Several documents become a List. `name` is for errors."""
    try:
        documents = [document for document in _documents(content) if document is not None]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    objects = [item for doc in documents for item in (doc if isinstance(doc, list) else [doc])]
    if not objects or not all(isinstance(found, dict) for found in objects):
        what = "something that is not a Kubernetes object" if objects else "no workload"
        raise InputError(f"{name} holds {what}; pass the YAML or JSON that you would give kubectl")
    return (
        objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}
    )
