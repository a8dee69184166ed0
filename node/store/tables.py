"""The store's part of the workspace file."""

from pathlib import Path

from federation.service.sql import Schema

STORE = Schema("workspace", b"TdWs", (Path(__file__).parent / "schema/1.sql",))
