"""The checks that a node makes unasked: on its members, their former homes and correspondents, and logs."""

import asyncio
import logging
import time
from typing import Literal, NamedTuple

import apsw

from federation import clock
from federation.client.resolver import Resolver
from federation.core.checkpoints import Checkpoint
from federation.core.errors import TidingsError
from federation.service.sql import rows
from federation.service.sqlite import transaction
from node.custody.vault import Vault
from node.attention import alarms
from node.mail import correspondents
from node.access import member_states
from node.identity import former_homes
from node.identity import log_scan
from node.identity import monitor
from node.identity.key_changes import Keeper
from node.home import Home
from node.installation.spool import Spool
from node.records.record_events import Cause

log = logging.getLogger(__name__)

_SOON, _AFTER_FAILURE, _LATER = 2, 30, 3600
_RECHECK_SECONDS = 5
_RECHECKED_BY_SYNC = 64


class Round(NamedTuple):
    kind: Literal["member", "correspondent", "former", "heard"]
    who: bytes
    about: bytes | str | None


_ALL = """(
    SELECT 'member' AS kind, member AS who, NULL AS about, due FROM standings
    UNION ALL SELECT 'correspondent', member, principal, due FROM correspondents WHERE due IS NOT NULL
    UNION ALL SELECT 'former', member, domain, due FROM former_homes
    UNION ALL SELECT 'heard', sender, domain, due FROM heard
)"""


def due(db: apsw.Connection, now: float) -> list[Round]:
    return [Round(*row) for row in rows(db, f"SELECT kind, who, about FROM {_ALL} WHERE due <= ?", (now,))]


def hurry(db: apsw.Connection) -> None:
    db.execute(
        "UPDATE standings SET due = 0; UPDATE heard SET due = 0; UPDATE correspondents SET due = 0 WHERE rowid IN "
        "(SELECT rowid FROM correspondents WHERE due IS NOT NULL ORDER BY due LIMIT ?)",
        (_RECHECKED_BY_SYNC,),
    )
    db.execute("UPDATE former_homes SET due = 0 WHERE since > ?", (clock.now() - former_homes.URGENT,))


def hear(db: apsw.Connection, sender: bytes, domains: set[str], checkpoints: list[bytes], now: int) -> None:
    """Keep those that are not of the very log that we have pinned. A sender speaks only of its domain and ours.

    Its latest will do, since it has held that one to all that it saw before.
    """
    for data in checkpoints:
        try:
            heard = Checkpoint.parse(data)
        except TidingsError:
            continue
        pinned = db.execute("SELECT data FROM pinned_checkpoints WHERE domain = ?", (heard.domain,)).get
        if heard.domain in domains and not (pinned and Checkpoint.parse(pinned).tree == heard.tree):
            sql = (
                "INSERT INTO heard (sender, domain, data, time) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET data = ?3"
            )
            db.execute(sql, (sender, heard.domain, data, now))


class Rounds:
    def __init__(self, home: Home, db: apsw.Connection, vault: Vault, spool: Spool, resolver: Resolver) -> None:
        self._home, self._db, self._vault, self._spool, self._resolver = home, db, vault, spool, resolver
        self._turns = asyncio.Lock()
        self.failures: dict[bytes, TidingsError] = {}
        """Why the last check on a member could not be made."""

    async def work(self, round_: Round) -> None:
        match round_:
            case "correspondent", member, bytes(principal):
                await self._recheck(member, principal)
            case "former", member, str(domain):
                await former_homes.remind(self._db, self._resolver, self._vault.label(member).history, domain)
            case "heard", sender, str(domain):
                await self._compare(sender, domain)
            case _:
                await self._watch(round_.who)

    def destroy_spent_keys(self) -> None:
        for (member,) in rows(self._db, "SELECT member FROM standings WHERE state != 'arriving'"):
            with self._home.identity_lock.attempt() as taken:
                if taken and self._vault.has(member):
                    monitor.destroy_spent_keys(self._keeper(member), self._spool)

    def _keeper(self, member: bytes) -> Keeper:
        return Keeper(self._home, self._db, self._vault, self._resolver, _cause(member))

    async def _watch(self, member: bytes) -> None:
        try:
            try:
                wait = await self._check(self._keeper(member)) if self._vault.has(member) else _LATER
                self.failures.pop(member, None)
            finally:
                self.destroy_spent_keys()
        except TidingsError as error:
            if member not in self.failures:
                log.warning("This node's own history cannot be checked: %r", error.message)
            wait, self.failures[member] = _AFTER_FAILURE, error
        with transaction(self._db):
            member_states.update(self._db, member, due=time.time() + wait)

    async def _check(self, keeper: Keeper) -> int:
        """It returns how long the result is good for."""
        async with self._turns:
            with self._home.identity_lock.attempt() as taken:
                if not taken:
                    return _SOON
                await keeper.settle()
                if (state := member_states.of(self._db, keeper.member).state) not in ("active", "removed"):
                    log.warning("%s", member_states.refusal(state))
                if state != "active" or not self._vault.label(keeper.member).history.home:
                    return _LATER
                word = await monitor.inspect(keeper)
                await monitor.tend(keeper, word)
        await log_scan.scan(keeper, word.attestation.domain)
        return word.attestation.expires - word.attestation.time

    async def _recheck(self, member: bytes, principal: bytes) -> None:
        """One who has restored an old backup, or recovered into an empty home, does not know whom to tell."""
        self._resolver.forget(principal)
        try:
            async with asyncio.timeout(_RECHECK_SECONDS):
                identity = await self._resolver.by_principal(
                    principal, correspondents.home_of(self._db, member, principal)
                )
        except (TidingsError, TimeoutError):
            identity = None
        with transaction(self._db):
            if identity and self._resolver.is_latest(identity):
                correspondents.heed(self._db, _cause(member), identity)
            correspondents.put_off(
                self._db, member, principal, clock.now(), correspondents.RECHECK if identity else _LATER
            )

    async def _compare(self, sender: bytes, domain: str) -> None:
        row = "sender = ? AND domain = ?"
        data, heard = self._db.execute(f"SELECT data, time FROM heard WHERE {row}", (sender, domain)).get
        waited, again = clock.now() - heard, False
        try:
            await self._resolver.logs.compare(Checkpoint.parse(data))
        except TidingsError as error:
            again = not error.proof and waited <= log_scan.PATIENCE
            if not error.proof and not again and await self._answers_lookups(domain, sender):
                alarms.about_directory(self._db, domain, log_scan.withheld(domain, error))
        with transaction(self._db):
            if again:
                self._db.execute(
                    f"UPDATE heard SET due = ? WHERE {row}", (time.time() + max(_SOON, waited), sender, domain)
                )
            else:
                self._db.execute(f"DELETE FROM heard WHERE {row} AND data = ?", (sender, domain, data))

    async def _answers_lookups(self, domain: str, principal: bytes) -> bool:
        """A directory that is simply down hides nothing."""
        try:
            await self._resolver.directories.lookup(domain, principal)
        except TidingsError as error:
            return not error.retryable
        return True


def _cause(member: bytes) -> Cause:
    return Cause(actor=member, channel="exchange", time=clock.now())
