"""Lets a directory sign again after its database has moved to another server. See `directory/continuity.py`."""

from typing import Any

from directory import witnessed_logs
from directory.transparency_log import Log
from federation.core.errors import Code, TidingsError
from federation.service.sql import Sql
from tidings.domain import publishing
from tidings.domain.folder import DomainFolder


def carry_on(folder: DomainFolder, *, lossless: bool) -> dict[str, Any]:
    """Begin a new log, or with `lossless` keep the present one. If nothing keeps it from signing, change nothing."""
    continuity, before = folder.continuity(), folder.descriptor()
    with folder.directory() as db:
        log, is_promoted = Log(db), continuity.is_promoted(db)
        if lossless or not is_promoted or log.generation > before.fields.generation:
            log.require(before.fields.generation)  # or it is the wrong database, or this host's descriptor is old
        signed = continuity.remembered(before.origin)
        lacking = [before.domain] if signed and not log.holds(signed) else []
        if is_promoted:
            lacking += _forgotten(folder, db)
        if lossless and lacking:
            raise TidingsError(
                Code.LOG_ROLLBACK,
                f"Commits were lost: this host has signed more of the log of {lacking[0]} than the database has. "
                "Run `tidings domain failover` without --lossless.",
            )
        if lossless:
            continuity.trust_server(db)
    outcome = "unchanged" if not (is_promoted or lacking) else "same_log" if lossless else "new_log"
    if outcome == "new_log":
        publishing.rotate(folder, ["log"], revoke=False, lost=False)
    has_new_key = folder.descriptor().fields.witness_key != before.fields.witness_key
    return folder.summary() | {"outcome": outcome, "new_witness_key": has_new_key}


def _forgotten(folder: DomainFolder, db: Sql) -> list[str]:
    """List the witnessed domains of whose logs this host has cosigned more than the database says."""
    continuity = folder.continuity()
    return [
        each.domain
        for each in witnessed_logs.listing(db)
        if each.tree and (signed := continuity.remembered(each.tree.origin)) and signed.size > each.tree.size
    ]
