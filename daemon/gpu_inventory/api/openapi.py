"""The OpenAPI document, derived from the structs that the routes read and write."""

from functools import cache
from typing import Any

import msgspec

from gpu_inventory import __version__
from gpu_inventory.api import bodies, fit_bodies, queries
from gpu_inventory.api.routes import ROUTES

_REF = "#/components/schemas/{name}"
_EVENTS = (
    "Server-sent events: `inventory` (an Inventory) on connect, then `context` (a ContextEntry) "
    "when one changes, and `removed` (its `name`) when one goes. "
    "With `changes`, also `changed` (its `name`) when any of its nodes, pods or queues does"
)


def _content(media_type: str, struct: type) -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _REF.format(name=struct.__name__)}}}


def _operation(summary: str, content: dict[str, Any], query: type | None = None) -> dict[str, Any]:
    properties = {}
    if query:
        properties = msgspec.json.schema(query)["$defs"][query.__name__]["properties"]
    problem = _content("application/problem+json", bodies.Problem)
    return {
        "summary": summary,
        "parameters": [{"name": n, "in": "query", "schema": s} for n, s in properties.items()],
        "responses": {
            "200": {"description": summary, "content": content},
            "default": {"description": "What is wrong, and the remedy", "content": problem},
        },
    }


def _text(media_type: str = "text/plain") -> dict[str, Any]:
    return {media_type: {"schema": {"type": "string"}}}


@cache
def document() -> bytes:
    structs = [route.body for route in ROUTES.values()]
    _, schemas = msgspec.json.schema_components(
        [*structs, fit_bodies.FitAnswer, bodies.Problem, queries.FitRequest, queries.HoldRequest],
        ref_template=_REF,
    )
    paths = {
        path: {
            "get": _operation(route.summary, _content("application/json", route.body), route.query)
        }
        for path, route in ROUTES.items()
    }
    fit = ("Where a job fits now", _content("application/json", fit_bodies.FitAnswer))
    request = {"required": True, "content": _content("application/json", queries.FitRequest)}
    either = {
        "description": "A JSON request takes no parameters. A YAML body is a manifest file.",
        "content": _content("application/json", queries.FitRequest) | _text("application/yaml"),
    }
    paths["/v1/fit"] = {
        "get": _operation(*fit, queries.FitQuery),
        "post": _operation(*fit, queries.FitQuery) | {"requestBody": request | either},
    }
    paths["/v1/holds"]["post"] = hold = _operation("Nothing fits, so `hold` is null", fit[1])
    hold["summary"] = "Fit a job, and set its room aside"
    hold["requestBody"] = request | {"content": _content("application/json", queries.HoldRequest)}
    hold["responses"]["201"] = {"description": "The room is set aside", "content": fit[1]}
    release = _operation("End a hold", {})
    release["parameters"] = [
        {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
    ]
    release["responses"]["204"] = {"description": "It has ended, now or before"}
    del release["responses"]["200"]
    paths["/v1/holds/{id}"] = {"delete": release}
    paths["/v1/events"] = {
        "get": _operation(_EVENTS, _text("text/event-stream"), queries.EventsQuery)
    }
    paths["/metrics"] = {"get": _operation("Prometheus metrics", _text(), queries.MetricsQuery)}
    paths["/openapi.json"] = {"get": _operation("This document", {"application/json": {}})}
    for path, summary, media_type in (
        ("/", "The web page", "text/html"),
        ("/-/healthy", "The event loop runs", "text/plain"),
        ("/-/ready", "No context is still syncing since start, or 60 s have passed", "text/plain"),
    ):
        paths[path] = {"get": _operation(summary, _text(media_type)) | {"security": []}}
    description = "Clients must accept fields and enum values that they do not know."
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "gpu-inventory", "version": __version__, "description": description},
            "paths": paths,
            "security": [{}, {"token": []}],
            "components": {
                "schemas": schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }
    )
