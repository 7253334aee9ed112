"""Checks a manifest against the Kubernetes schema that kubernetes_asyncio's models carry."""

from functools import cache
from typing import Any

from gpu_inventory.core.errors import InputError, suggest
from gpu_inventory.core.validation import join

_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "str": ((str,), "text (put it in quotes)"),
    "datetime": ((str,), "a timestamp"),
    "int": ((int,), "a whole number"),
    "float": ((int, float), "a number"),
    "bool": ((bool,), "true or false"),
    "quantity": ((str, int, float), "a quantity such as 8, 500m or 64Gi"),
}
# The models call these text, but the API server takes bare numbers too.
_QUANTITIES = {"limits", "requests", "overhead", "sizeLimit", "divisor"}
# The server writes these. One newer than our schema must not get a live pod refused.
_UNCHECKED = {"status", "managedFields"}


def check(value: Any, type_name: str, path: str) -> None:
    if value is None or type_name == "object":
        return
    if type_name in _SCALARS:
        types, wanted = _SCALARS[type_name]
        if type(value) not in types:
            raise InputError(f"expected {wanted}", path)
    elif type_name.startswith("list["):
        if not isinstance(value, list):
            raise InputError("expected a list", path)
        for index, item in enumerate(value):
            check(item, type_name[5:-1], f"{path}[{index}]")
    elif not isinstance(value, dict):
        raise InputError("expected a mapping", path)
    elif type_name.startswith("dict"):
        for key, item in value.items():
            check(item, type_name[type_name.index(",") + 1 : -1].strip(), join(path, key))
    else:
        fields = _fields(type_name)
        for key, item in value.items():
            if key not in fields:
                remedy = (
                    f"{suggest(key, fields)} If it is newer than our schema, set validate to false."
                )
                raise InputError(f"unknown field; {remedy}", join(path, key))
            if key not in _UNCHECKED:
                check(item, fields[key], join(path, key))


@cache
def _fields(model_name: str) -> dict[str, str]:
    from kubernetes_asyncio.client import models  # Slow to import, and only manifests need it.

    model = getattr(models, model_name)
    fields = {model.attribute_map[name]: type_ for name, type_ in model.openapi_types.items()}
    for name in _QUANTITIES & fields.keys():
        fields[name] = {"str": "quantity", "dict(str, str)": "dict(str, quantity)"}.get(
            fields[name], fields[name]
        )
    return fields
