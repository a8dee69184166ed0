"""The workspace file: the store's tables, with the exchange's beside them so that the two share transactions."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import apsw

from federation.core.errors import TidingsError
from federation.service.sqlite import PINS, connect, connect_read_only
from node.errors import NodeCode
from node.home import Home
from node.access import members
from node.store.tables import STORE

SCHEMA = replace(STORE, tables=(*STORE.tables, Path(__file__).parent / "schema/1.sql", PINS))


def has_workspace(home: Home) -> bool:
    if not home.workspace.exists():
        return False
    with closing(connect(home.workspace, SCHEMA)) as db:
        return bool(members.members(db))


def open_workspace(home: Home) -> apsw.Connection:
    if home.is_standby:
        return connect_read_only(home.workspace, SCHEMA)
    if home.workspace.exists():
        db = connect(home.workspace, SCHEMA)
        if members.members(db):
            return db
        db.close()
    if any(home.installation.glob("*.json")) and not home.custody.exists():
        raise TidingsError(
            NodeCode.NO_WORKSPACE, f"{home.path} has only an installation, for `tidings installation serve`."
        )
    raise TidingsError(
        NodeCode.NO_WORKSPACE,
        f"There is no workspace in {home.path}. Make one with `tidings join INVITE` or `tidings init --name NAME`, "
        "or name another folder with --home.",
    )
