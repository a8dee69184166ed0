"""Finds an id from its first characters, as people type it. A start that fits two ids is refused."""

from federation.core.errors import TidingsError
from federation.core.ids import cid_range
from federation.service.transactions import Connection
from node.errors import NodeCode


def ambiguous(text: str) -> TidingsError:
    return TidingsError(NodeCode.ID_AMBIGUOUS, f"More than one id starts with {text!r}. Give more of it.")


def match_id(db: Connection, text: str, table: str, where: str, **values: object) -> bytes | None:
    """Find the one id in `table` that starts with `text`. `where` keeps to those that the caller may know of."""
    low, high = id_range(text)
    sql = f"SELECT DISTINCT id FROM {table} WHERE id BETWEEN :low AND :high AND {where} LIMIT 2"
    found = db.rows(sql, {"low": low, "high": high, **values})
    if len(found) > 1:
        raise ambiguous(text)
    return found[0][0] if found else None


def names(text: str, version: bytes | None) -> bool:
    """Say whether the text is that version, or a start of it that goes past what all versions start with."""
    low, high = id_range(text)
    return version is not None and low <= version <= high and len(text.strip()) > len("bafyreia")


def id_range(text: str) -> tuple[bytes, bytes]:
    """Return the lowest and highest id that start with the text. If it starts none, the range is empty."""
    return cid_range(text) or (b"\1", b"")
