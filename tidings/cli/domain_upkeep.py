"""The operator's commands for keeping a domain well: status, diagnosis, abuse, backups and a change of database."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from federation import clock
from federation.core import names
from federation.core.errors import TidingsError
from federation.core.ids import cid, cid_range
from node.errors import NodeCode
from tidings.cli.domain_setup import Database, panel, summary
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, count, fields, say, says
from tidings.cli.workspace import diagnosis

if TYPE_CHECKING:
    from node.custody.passphrase import Passphrases
    from tidings.domain.folder import DomainFolder

Who = Annotated[str, "A domain with all beneath it, an address, or a principal's whole id."]
Replace = Annotated[bool, "Write over what is there."]


def _usage(result: Result) -> None:
    def used(row: Result) -> str:
        return (
            f"{count(row['envelopes'], 'envelope')}, {count(row['bytes'], 'byte')}, {row['fullness']:.0%} of the quota"
        )

    summary(result)
    say()
    fields({"Names": ", ".join(f"{number:,} {state}" for state, number in result["names"].items())})
    fields({"Log": f"{result['leaves']:,} entries", "Waiting": used(result["waiting"])})
    for label, name in (("Mailbox", "mailboxes"), ("Sent by", "senders")):
        fields({label: [f"{row['who']}: {used(row)}" for row in result[name]]})
    fields({"Blocked": result["blocked"]})


@panel.by_hand("domain status", _usage)
def _status(domain: "DomainFolder") -> Result:
    """Show the names, the waiting mail, the fullest mailboxes, the heaviest senders and the blocks."""
    from tidings.domain import health

    return health.status(domain)


@panel.by_hand("domain doctor [OTHER]", diagnosis, doing="Checking")
def _doctor(
    domain: "DomainFolder",
    other: Annotated[str | None, Spelling("DOMAIN", "Check it too, as the relay sees it.")] = None,
    quick: Annotated[bool, "Skip the 50-second test of a proxy's timeout."] = False,
) -> Result:
    """Try each step of the way to the domain, and say what is broken and how to mend it."""
    from tidings.domain import health

    return health.examine(domain, other and names.parse_domain(other.rpartition("@")[2]), quick=quick)


@panel.by_hand("domain block WHO", says("The relay refuses mail from {who}, within a second."))
def _block(domain: "DomainFolder", who: Who) -> Result:
    """Have the relay refuse someone's mail. What it has taken already is still delivered."""
    from relay import blocks

    who = _who(who)
    if relay := domain.config().relay_domain:
        raise TidingsError(NodeCode.INPUT_INVALID, f"This domain uses the relay of {relay}. Ask its operator.")
    with domain.relay() as db:
        blocks.add(db, who, clock.now())
    return {"who": who, "blocked": True}


@panel.by_hand("domain unblock WHO", says("The relay takes mail from {who}, within a second."))
def _unblock(domain: "DomainFolder", who: Who) -> Result:
    """End a block."""
    from relay import blocks

    who = _who(who)
    with domain.relay() as db:
        if not blocks.remove(db, who):
            raise TidingsError(NodeCode.NOT_FOUND, f"{who} is not among the blocks that `tidings domain status` lists.")
    return {"who": who, "blocked": False}


def _who(text: str) -> str:
    low, high = cid_range(text) or (None, b"")
    return cid(high) if low == high else names.parse_address_or_domain(text)


def _backed_up(result: Result) -> None:
    say(f"Wrote {result['file']}: {count(result['rows'], 'row')}, the settings, and the keys.")
    if not result["has_authority"]:
        say("The authority key is not in the folder, so it is not in the backup. A restore needs it.", "yellow")


@panel.by_hand("domain backup FILE", _backed_up, doing="Writing the backup")
def _backup(domain: "DomainFolder", secrets: "Passphrases", file: Path, replace: Replace = False) -> Result:
    """Write the databases, settings and keys to one file, encrypted under a passphrase. Daemons may be running."""
    from tidings.domain import backups

    file = file.expanduser().resolve()
    return backups.back_up(domain, file, lambda: secrets.get("the backup", new=True), replace=replace)


def _restored(result: Result) -> None:
    say(f"Restored the {' and the '.join(result['restored'])} of {result['domain']} in {result['dir']}.")
    if "directory" in result["restored"]:
        say("The log has a new generation. Give descriptor.cose to any other host, and start the daemons.")
        say("Members' nodes put back the keys and names that are missing.")
        say("Repeat any later suspension, release or block.")


@panel.by_hand("domain restore FILE", _restored, doing="Restoring")
def _restore(
    domain: "DomainFolder",
    secrets: "Passphrases",
    file: Path,
    database: Database = None,
    only: Annotated[str | None, Spelling("relay|directory", "If the other is sound.")] = None,
    authority_key: Annotated[Path | None, "If it is in neither the folder nor the backup."] = None,
    replace: Replace = False,
) -> Result:
    """Put a backup back, and start a new generation of the log."""
    from node.custody.package import Package
    from tidings.domain import backups
    from tidings.domain.domain_file import ROLES

    if not (roles := [role for role in ROLES if only is None or only.strip().lower() == role]):
        raise typer.BadParameter("--only takes relay or directory.")
    backup = Package(file.expanduser(), lambda: secrets.get("the backup"))
    return backups.restore(domain, backup, roles, database, authority_key, replace=replace)


def _migrated(result: Result) -> None:
    say(f"{result['domain']} is now in {result['database']}: {count(result['rows'], 'row')}. Start its daemons.")


@panel.by_hand("domain migrate", _migrated, doing="Copying")
def _migrate(
    domain: "DomainFolder",
    database: Annotated[str, Spelling("URL", "postgresql://…, or sqlite.")],
    replace: Replace = False,
) -> Result:
    """Move the domain to another database. Stop its daemons first."""
    from tidings.domain import backups

    return backups.migrate(domain, database, replace=replace)


def _carried_on(result: Result) -> None:
    if result["outcome"] == "unchanged":
        say("Nothing keeps this host's directory from signing, so nothing was changed.")
    elif result["outcome"] == "same_log":
        say("The directory signs again, and goes on with the same log. No daemon needs a restart.")
    else:
        files = "descriptor.cose and directory/witness.key" if result["new_witness_key"] else "descriptor.cose"
        say(f"The directory signs again, in a new log. Copy {files} to every other host.")
        say("Members and their contacts get an alarm: tell them why. Their nodes put back any names and keys it lost.")
        say("Repeat any invite, suspension, release, block or `peer repin` from just before the failover.")
        say("A witness that is not a Tidings domain needs the origin that `domain witness list` now shows.")
    if result["new_witness_key"]:
        say("The witness key is new, since cosigned trees may have been lost. Tell those who rely on this witness.")


@panel.by_hand("domain failover", _carried_on)
def _failover(
    domain: "DomainFolder",
    lossless: Annotated[bool, "The new server has every commit, as a synchronous standby does: keep the log."] = False,
) -> Result:
    """Have the directory sign again after a PostgreSQL standby was promoted. It begins a new log."""
    from tidings.domain import failover

    return failover.carry_on(domain, lossless=lossless)
