"""Keeps a member's former homes informed. One that has missed a recovery would go on attesting the thief."""

from collections.abc import Iterable

from federation import clock
from federation.client.resolver import Resolver
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.recoveries import is_accepted, previous_home
from federation.service.transactions import Connection

URGENT = 30 * limits.DAY
"""For this long each `sync` tries, and says so if it fails. After that a home is tried daily, and in silence."""

_SOONEST = 10


def note(db: Connection, history: TrustedHistory, untold: Iterable[str]) -> None:
    member, now = history.principal, clock.now()
    for domain in history.homes():
        db.execute("INSERT INTO former_homes VALUES (?, ?, ?, 0, 0) ON CONFLICT DO NOTHING", (member, domain, now))
    db.executemany("REPLACE INTO former_homes VALUES (?, ?, ?, 1, 0)", [(member, domain, now) for domain in untold])
    db.execute("DELETE FROM former_homes WHERE member = ? AND domain = ?", (member, history.home))


def untold(db: Connection, member: bytes) -> list[str]:
    sql = "SELECT domain FROM former_homes WHERE member = ? AND untold AND since > ?"
    return [domain for (domain,) in db.rows(sql, (member, clock.now() - URGENT))]


async def remind(db: Connection, resolver: Resolver, history: TrustedHistory, domain: str) -> None:
    told = bool(await resolver.at_former_home(domain, lambda: _offer_what_it_lacks(resolver, history, domain)))
    await db.write(lambda db: put_off(db, history.principal, domain, told=told))


def put_off(db: Connection, member: bytes, domain: str, *, told: bool) -> None:
    db.execute(
        "UPDATE former_homes SET untold = untold AND NOT ?1, due = ?2 + "
        f"iif(untold AND NOT ?1, min({limits.DAY}, max({_SOONEST}, (?2 - since) / 8)), {limits.DAY}) "
        "WHERE member = ?3 AND domain = ?4",
        (told, clock.exact(), member, domain),
    )


def hurry(db: Connection) -> None:
    db.execute("UPDATE former_homes SET due = 0 WHERE since > ?", (clock.now() - URGENT,))


def pull_back(db: Connection, now: int) -> None:
    db.execute("UPDATE former_homes SET due = min(due, ?1 + ?2), since = min(since, ?1)", (now, limits.DAY))


def forget(db: Connection, member: bytes) -> None:
    db.execute("DELETE FROM former_homes WHERE member = ?", (member,))


async def _offer_what_it_lacks(resolver: Resolver, history: TrustedHistory, domain: str) -> bool:
    directories, member = resolver.directories, history.principal
    try:
        attested = (await directories.lookup(domain, member)).attestation
    except TidingsError as error:
        return error.code == Code.PRINCIPAL_UNKNOWN
    position = attested.position if history.has(attested.head) else -1
    if position < history.recovered:
        await directories.append(domain, member, history.through(position := history.recovered).entries)
    await _pass_on_acceptance(resolver, history, domain)
    # Restored from a backup, it may have forgotten that we left.
    while position < history.current.position and history.through(position).home == domain:
        position += 1
        await directories.append(domain, member, [history.links[position].data])
    return True


async def _pass_on_acceptance(resolver: Resolver, history: TrustedHistory, domain: str) -> None:
    """Give the present home the domain's stamp on the last recovery, so that readers need not reach the domain."""
    pinned, position = await resolver.directories.pinned(history.principal), history.recovered
    if not (position and history.home and pinned and pinned.has(history.head)):
        return
    left = previous_home(history.links, position)
    if (
        left
        and left.domain == domain
        and is_accepted(pinned.links, position)
        and not is_accepted(history.links, position)
    ):
        await resolver.directories.append(history.home, history.principal, [pinned.links[position].data])
