"""Keeps a member's former homes informed. One that has missed a recovery would go on attesting the thief."""

import time
from collections.abc import Iterable

import apsw

from federation import clock
from federation.client.resolver import Resolver
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.service.sql import rows
from federation.service.sqlite import transaction

URGENT = 30 * limits.DAY
"""For this long each `sync` tries, and says so if it fails. After that a home is tried daily, and in silence."""

_SOONEST = 10


def note(db: apsw.Connection, history: TrustedHistory, untold: Iterable[str]) -> None:
    member, now = history.principal, clock.now()
    for domain in history.homes():
        db.execute("INSERT INTO former_homes VALUES (?, ?, ?, 0, 0) ON CONFLICT DO NOTHING", (member, domain, now))
    db.executemany("REPLACE INTO former_homes VALUES (?, ?, ?, 1, 0)", [(member, domain, now) for domain in untold])
    db.execute("DELETE FROM former_homes WHERE member = ? AND domain = ?", (member, history.home))


def untold(db: apsw.Connection, member: bytes) -> list[str]:
    sql = "SELECT domain FROM former_homes WHERE member = ? AND untold AND since > ?"
    return [domain for (domain,) in rows(db, sql, (member, clock.now() - URGENT))]


async def remind(db: apsw.Connection, resolver: Resolver, history: TrustedHistory, domain: str) -> None:
    told = bool(await resolver.at_former_home(domain, lambda: _offer_what_it_lacks(resolver, history, domain)))
    with transaction(db):
        db.execute(
            "UPDATE former_homes SET untold = untold AND NOT :told, due = :now + "
            "iif(untold AND NOT :told, min(:day, max(:soonest, (:now - since) / 8)), :day) "
            "WHERE member = :member AND domain = :domain",
            {
                "told": told,
                "now": time.time(),
                "day": limits.DAY,
                "soonest": _SOONEST,
                "member": history.principal,
                "domain": domain,
            },
        )


async def _offer_what_it_lacks(resolver: Resolver, history: TrustedHistory, domain: str) -> bool:
    directories, member = resolver.directories, history.principal
    try:
        attested = (await directories.lookup(domain, member)).attestation
    except TidingsError as error:
        return error.code == Code.PRINCIPAL_UNKNOWN
    position = attested.position if history.has(attested.head) else -1
    if position < history.recovered:
        await directories.append(domain, member, history.through(position := history.recovered).entries)
    # Restored from a backup, it may have forgotten that we left.
    while position < history.current.position and history.through(position).home == domain:
        position += 1
        await directories.append(domain, member, [history.links[position].data])
    return True
