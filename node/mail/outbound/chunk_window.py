"""Attachments on their way: chunks follow their message's `ingested`, a window at a time."""

import apsw

from federation.core.ids import digest
from federation.service.sql import rows
from node.mail.outbound import chunks
from node.mail.outbound import outbox
from node.mail.outbound.outbox import Route

WINDOW = 32
"""How many chunks may be unconfirmed on one route."""


def feed(db: apsw.Connection, route: Route, now: int) -> None:
    ours = "author = ? AND target = ?"
    sql = (
        f"SELECT id, num, address, parts, parts_sent FROM deliveries WHERE {ours} "
        "AND parts_sent < parts AND admission = 'ingested' ORDER BY id"
    )
    for id_, num, address, parts, first in rows(db, sql, route[:2]):
        room = (
            WINDOW
            - db.execute(f"SELECT count(*) FROM deliveries WHERE {ours} AND open AND kind = 'chunk'", route[:2]).get
        )
        if room <= 0:
            return
        message, last = chunks.message_of(db, num), min(parts, first + room)
        for part in range(first, last):
            name = digest(chunks.payload(db, message, route.principal or b"", part))
            known = {"kind": "chunk", "num": num, "address": address, "whole": id_, "part": part}
            outbox.enqueue(db, route, name, now + outbox.MESSAGE_LIFETIME, **known)
        db.execute("UPDATE deliveries SET parts_sent = ? WHERE id = ?", (last, id_))
