"""An operation's input as JSON Schema, made small enough for an agent to read."""

from typing import Any

from node.fields import Input


def compact_schema(model: type[Input]) -> dict[str, Any]:
    """An input's JSON Schema, less what says nothing: titles, empty defaults, and null for a field left out."""

    def trim(schema: dict[str, Any]) -> dict[str, Any]:
        if len(options := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]) == 1:
            schema = {key: value for key, value in schema.items() if key != "anyOf"} | options[0]
        kept = {key: value for key, value in schema.items() if key not in ("title", "minLength", "maxItems")}
        if kept.get("maxLength") == 4096:
            del kept["maxLength"]
        if "default" in kept and kept["default"] in (None, "", [], {}, False):
            del kept["default"]
        if "$ref" in kept:
            return trim(whole["$defs"][kept["$ref"].rpartition("/")[2]])
        if "items" in kept:
            kept["items"] = trim(kept["items"])
        if "properties" in kept:
            kept["properties"] = {name: trim(each) for name, each in kept["properties"].items()}
        return kept

    whole = model.model_json_schema()
    return {key: value for key, value in trim(whole).items() if key not in ("description", "$defs")}
