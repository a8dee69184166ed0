"""The reference of operations, in Markdown, made from the registry."""

from typing import Any

from node.operations.registry import Operation, operations

_HEAD = """\
# Operations

Each is reached by `tidings call`, from [Python](python.md#a-workspace-with-node), over [HTTP](api.md) and, unless it is
person-only, over [MCP](agents.md). An agent's grant must reach its [class](agents.md#grants). One for the owner takes
no token. `scripts/reference` writes this page.
"""


def page() -> str:
    return _HEAD + "".join(_section(each) for _, each in sorted(operations().items()))


def _section(operation: Operation) -> str:
    schema = operation.schema()
    who = ", for the owner" if operation.owner else ", for administrators" if operation.admin else ""
    lines = ["", f"## {operation.name}", "", f"*{operation.risk}{who}.* {operation.summary}"]
    if schema["properties"]:
        lines += ["", "| Argument | Type | Notes |", "|---|---|---|"]
    for name, each in schema["properties"].items():
        notes = ["Required." if name in schema.get("required", ()) else "", each.get("description", "")]
        notes += [f"Default: `{each['default']}`."] if each.get("default") else []
        lines.append(f"| `{name}` | {_type(each)} | {' '.join(filter(None, notes))} |")
    fields = (field.serialization_alias or name for name, field in operation.output.model_fields.items())
    return "\n".join([*lines, "", f"Gives {', '.join(f'`{name}`' for name in fields)}.", ""])


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(_type, schema["anyOf"])))
    return f"list of {_type(schema['items'])}" if schema.get("items") else str(schema.get("type", "object"))
