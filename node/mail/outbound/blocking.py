"""Stops the words that wait in the outbox for a domain that the company has blocked. Statements go on."""

from federation.service.transactions import Connection
from node.access import company_rules
from node.mail.outbound import endings
from node.mail.outbound.outbox import ROUTE, Route

_WORDS = f"{ROUTE} AND kind IN ('message', 'record', 'chunk')"


def is_blocked(db: Connection, home: str) -> bool:
    return company_rules.in_force(db).blocks(home)


def stop(db: Connection, route: Route, home: str) -> int:
    """Stop what is on one route, whose recipient is at that blocked home. Count the messages and records."""
    values, error = route._asdict(), company_rules.refusal(home, " A copy that had left may still arrive.")
    db.execute(
        "UPDATE deliveries SET parts_sent = parts, code = :code, problem = :problem "
        f"WHERE {_WORDS} AND parts_done < parts",
        {**values, "code": error.code, "problem": error.message},
    )
    count = db.execute(f"SELECT count(*) FROM deliveries WHERE {_WORDS} AND open AND kind != 'chunk'", values).get
    endings.reject(db, _WORDS, values, error)
    return int(count)


def stop_all(db: Connection) -> int:
    routes = [Route(*row) for row in db.rows("SELECT author, target, home FROM routes")]
    return sum(stop(db, route, route.home) for route in routes if is_blocked(db, route.home))
