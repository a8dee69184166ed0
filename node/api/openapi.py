"""The HTTP API's OpenAPI document, made from the registry."""

from importlib import metadata
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from node.fields import ErrorReport, Output
from node.operations.registry import operations


class Refusal(Output):
    error: ErrorReport


def document() -> dict[str, Any]:
    reachable = [each for each in operations().values() if not each.owner]
    models: list[tuple[Any, JsonSchemaMode]] = [(Refusal, "serialization")]
    for each in reachable:
        models += [(each.input, "validation"), (each.output, "serialization")]
    refs, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")

    def body(model: Any, mode: JsonSchemaMode, description: str) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": refs[model, mode]}}}

    paths = {
        f"/v1/operations/{each.name}": {
            "post": {
                "operationId": each.name,
                "summary": each.summary,
                "x-risk": each.risk,
                "requestBody": body(each.input, "validation", "The arguments."),
                "responses": {
                    "200": body(each.output, "serialization", "The result."),
                    "default": body(Refusal, "serialization", "A refusal."),
                },
            }
        }
        for each in reachable
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tidings workspace", "version": metadata.version("tidings")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
