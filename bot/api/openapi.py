"""The OpenAPI 3.1 document, made from the endpoints' models."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import models_json_schema

from bot.endpoint import PREFIX, Endpoint, Failure

FAILURES = {
    "401": "No valid bearer token.",
    "422": "The request is wrong; `error` says where.",
    "429": "Too many requests; wait for `Retry-After` seconds.",
    "default": "Any other failure.",
}


def document(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    schemas, definitions = models_json_schema(
        [
            (Failure, "serialization"),
            *((endpoint.response, "serialization") for endpoint in endpoints),
            *((endpoint.request, "validation") for endpoint in endpoints if endpoint.method == "POST"),
        ],
        ref_template="#/components/schemas/{model}",
    )
    failure = _json(schemas[Failure, "serialization"])
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        summary, _, description = (inspect.getdoc(endpoint.function) or "").partition("\n\n")
        operation: dict[str, Any] = {
            "operationId": endpoint.function.__name__,
            "summary": summary,
            "description": description,
            "responses": {
                "200": {"description": "Done.", **_json(schemas[endpoint.response, "serialization"])},
                **{status: {"description": why, **failure} for status, why in FAILURES.items()},
            },
        }
        if endpoint.method == "POST":
            operation["requestBody"] = {"required": True, **_json(schemas[endpoint.request, "validation"])}
        else:
            operation["parameters"] = _parameters(endpoint)
        paths.setdefault(PREFIX + endpoint.path, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Xinglin", "version": version("xinglin")},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: object) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    schema = endpoint.request.model_json_schema()
    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in endpoint.path else "query",
            "required": name in schema.get("required", ()),
            "schema": field,
        }
        for name, field in schema["properties"].items()
    ]
