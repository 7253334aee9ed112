"""Writes the chart's values schema. Its `config` part is the daemon's own, so the two agree."""

import json
from pathlib import Path
from typing import Any

import msgspec
import yaml

from gpu_inventory.config.settings import Settings
from gpu_inventory.core.basics.validation import DNS_LABEL

CHART = Path(__file__).parents[1] / "config/helm/gpu-inventory"

_SET_BY_THE_CHART = ("listen", "kubeconfig", "in_cluster_name", "auth", "tls")
_TYPES = {bool: "boolean", int: "integer", str: "string"}
_OPEN = {"type": "object"}
_COUNT_OR_PERCENT = {"type": ["integer", "string"], "minimum": 0, "pattern": "^([0-9]+%?)?$"}
_AMOUNTS = {"type": "object", "additionalProperties": {"type": ["string", "number"]}}


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": False, "properties": properties}


# Every other value takes the shape of its default.
_SPECIAL: dict[str, Any] = {
    "image.repository": {"type": "string", "minLength": 1},
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "image.digest": {"type": "string", "pattern": "^(sha256:[0-9a-f]{64})?$"},
    "fullnameOverride": {"type": "string", "pattern": "^([a-z]([-a-z0-9]*[a-z0-9])?)?$"},
    "podDisruptionBudget.maxUnavailable": _COUNT_OR_PERCENT,
    "podDisruptionBudget.minAvailable": _COUNT_OR_PERCENT,
    "replicaCount": {"type": "integer", "minimum": 0},
    "inClusterName": {"type": "string", "minLength": 1},
    "service.type": {"enum": ["ClusterIP", "NodePort", "LoadBalancer"]},
    "service.port": {"type": "integer", "minimum": 1, "maximum": 65535},
    "serviceMonitor.interval": {"type": "string", "pattern": "^([0-9]+(h|m|s))+$"},
    "auth.teams": {
        "type": "array",
        "items": _closed(
            {
                "name": {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]{0,56}[a-z0-9])?$"},
                "existingSecret": {"type": "string", "minLength": 1},
                "namespaces": {"type": "array", "minItems": 1, "items": {"type": "string"}},
                "maxHeld": {"type": "integer", "minimum": 0},
            }
        )
        | {"required": ["name", "existingSecret", "namespaces"]},
    },
    "members": {
        "type": "array",
        "items": _closed(
            {
                "name": {"type": "string", "pattern": DNS_LABEL, "maxLength": 63},
                "url": {"type": "string", "pattern": "^https?://"},
                "tokenSecret": {"type": "string"},
                "caSecret": {"type": "string"},
                "contexts": {"type": "array", "items": {"type": "string"}},
            }
        )
        | {"required": ["name"]},
    },
    "nats.url": {"type": "string", "pattern": "^((tls|nats)://.+)?$"},
    "nats.member": {"type": "string", "pattern": f"^$|{DNS_LABEL}", "maxLength": 63},
    "logLevel": {"enum": ["debug", "info", "warning", "error"]},
    "resources": _closed({"requests": _AMOUNTS, "limits": _AMOUNTS}),
    "affinity": _OPEN,
    "podSecurityContext": _OPEN,
}


def _config() -> dict[str, Any]:
    definitions = msgspec.json.schema(Settings)["$defs"]

    def inline(schema: Any) -> Any:
        if isinstance(schema, list):
            return [inline(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        if "$ref" in schema:
            return inline(definitions[schema["$ref"].rpartition("/")[2]])
        notes = ("default", "title", "description")
        return {k: inline(v) for k, v in schema.items() if k not in notes and v != []}

    properties = inline(definitions["Settings"])["properties"]
    return _closed({k: v for k, v in properties.items() if k not in _SET_BY_THE_CHART})


def _shape(path: str, default: Any) -> Any:
    if path == "config":
        return _config()
    if path in _SPECIAL:
        return _SPECIAL[path]
    if isinstance(default, list):
        return {"type": "array", "items": _OPEN}
    if not isinstance(default, dict):
        return {"type": _TYPES[type(default)]}
    if not default or path.endswith(".labels"):
        return {"type": "object", "additionalProperties": {"type": "string"}}
    return _closed(
        {key: _shape(f"{path}.{key}".lstrip("."), value) for key, value in default.items()}
    )


def generate() -> dict[Path, str]:
    schema = _shape("", yaml.safe_load((CHART / "values.yaml").read_text()))
    schema["properties"]["global"] = _OPEN  # Helm passes it to every subchart.
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
    return {CHART / "values.schema.json": json.dumps(schema, indent=2) + "\n"}


if __name__ == "__main__":
    for file, text in generate().items():
        file.write_text(text)
