"""Keeps a reply within what an agent can afford to read, and says what was left out."""

import json
from typing import Any

REPLY_BYTES = 32_000


def encoded(result: dict[str, Any]) -> str:
    return json.dumps(result, ensure_ascii=False, separators=(",", ":"))


def fits(result: dict[str, Any]) -> bool:
    return len(encoded(result).encode(errors="replace")) <= REPLY_BYTES


def bounded(result: dict[str, Any]) -> dict[str, Any]:
    """Cut the longest texts and lists to one length, the greatest at which all of it fits."""
    shorter, length = result, REPLY_BYTES
    while not fits(shorter) and length > 1:
        omitted: list[str] = []
        length = length * 3 // 4
        shorter = _cut(result, length, "", omitted)
        if len(omitted) > 10:
            omitted[10:] = [f"and parts of {len(omitted) - 10} more fields"]
        shorter["omitted"] = omitted
    return shorter


def _cut(value: Any, length: int, path: str, omitted: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _cut(each, length, f"{path}.{key}".lstrip("."), omitted) for key, each in value.items()}
    if isinstance(value, list):
        if len(value) > (kept := max(1, length // 100)):
            omitted.append(f"{path}: the last {len(value) - kept} of {len(value)} items")
        return [_cut(each, length, f"{path}.{number}", omitted) for number, each in enumerate(value[:kept])]
    if isinstance(value, str) and len(value) > (kept := max(length, 100)):
        advice = f"; add {kept} to `offset` to read on, and do not write this body back" if path == "body" else ""
        omitted.append(f"{path}: the last {len(value) - kept} of {len(value)} characters{advice}")
        return value[:kept]
    return value
