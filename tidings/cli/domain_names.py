"""The operator's commands for names, for the domain's own keys, and for audits."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from federation import clock
from federation.core import limits, names
from federation.core.errors import Code, TidingsError
from federation.core.ids import cid
from tidings.cli.domain_setup import panel, summary, to_publish
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, count, fields, page, say, says

if TYPE_CHECKING:
    from tidings.domain.folder import DomainFolder

_ROTATABLE = ("attestation", "receipt", "authority", "witness", "log")
_SUSPENDED = "{name} is suspended. Mail from and to it waits, once the attestations that are out have lapsed."


def _invited(result: Result) -> None:
    """Print the invite alone on standard output, so that `$(tidings domain invite NAME)` is the invite."""
    print(result["invite"])
    print(f"Whoever runs `tidings join` with it within {result['days']} days is {result['address']}.", file=sys.stderr)


@panel.by_hand("domain invite NAME", _invited)
def _invite(
    domain: "DomainFolder",
    name: str,
    days: Annotated[int, Spelling("N", "How long the invite lasts.", between=(1, 365))] = 7,
) -> Result:
    """Make a one-use invite for a name."""
    made = domain.invite(name, days * limits.DAY)
    return {"invite": made.text(), "address": f"{made.name}@{made.domain}", "days": days}


def _names(result: Result) -> None:
    moved_to = ("Moved to", lambda item: item["home"] if item["state"] == "moved" else None)
    page(result, "There are no names yet.", "Name", "State", "Principal", moved_to, "Workspace")


@panel.by_hand("domain names", _names)
def _list(domain: "DomainFolder", limit: int = 50, after: str = "") -> Result:
    """List the names, and the invites that are waiting."""
    from directory.name_bindings import listing

    with domain.directory() as db:
        found = listing(db, after, limit + 1, clock.now())
    items = [
        {name: cid(value) if isinstance(value, bytes) else value for name, value in vars(each).items()}
        for each in found[:limit]
    ]
    return {"items": items, "next": found[limit].name if len(found) > limit else None}


@panel.by_hand("domain suspend NAME", says(_SUSPENDED))
def _suspend(domain: "DomainFolder", name: str) -> Result:
    """Make mail from and to a name wait. The name stays its holder's."""
    return _set_suspended(domain, name, suspended=True)


@panel.by_hand("domain resume NAME", says("{name} is active again."))
def _resume(domain: "DomainFolder", name: str) -> Result:
    """End a suspension."""
    return _set_suspended(domain, name, suspended=False)


def _set_suspended(domain: "DomainFolder", name: str, *, suspended: bool) -> Result:
    from directory.name_bindings import suspend

    name = domain.name(name)
    with domain.directory() as db:
        suspend(db, name, suspended=suspended, now=clock.now())
    return {"name": name, "state": "suspended" if suspended else "active"}


@panel.by_hand("domain release NAME", says("{name} is released. Its next holder inherits nothing."))
def _release(domain: "DomainFolder", name: str) -> Result:
    """Take a name from its holder, so that it can be given to another. The key history stays served."""
    from directory.name_bindings import release

    name = domain.name(name)
    with domain.directory() as db:
        release(db, name, clock.now())
    return {"name": name, "state": "released"}


@panel.by_hand("domain unclaim NAME", says("{name} is its holder's own again. Their contacts follow them."))
def _unclaim(domain: "DomainFolder", name: str) -> Result:
    """Undo a workspace's claim on a name, if a thief made it. The name goes back to its holder."""
    from directory.kept_names import declare_void

    name = domain.name(name)
    with domain.directory() as db:
        principal = declare_void(db, name, clock.now())
    return {"name": name, "principal": cid(principal)}


@panel.by_hand("domain withdraw NAME", says("The invites for {name} are withdrawn."))
def _withdraw(domain: "DomainFolder", name: str) -> Result:
    """Withdraw the unused invites for a name."""
    from directory.name_bindings import withdraw

    name = domain.name(name)
    with domain.directory() as db:
        if not withdraw(db, name):
            raise TidingsError(Code.INVITE_INVALID, f"No unused invite is for {name}. See `tidings domain names`.")
    return {"name": name, "state": "withdrawn"}


def _rotated(result: Result) -> None:
    summary(result)
    say(f"Replaced: {', '.join(result['rotated'])}. This folder's daemons follow at once.")
    say("Make a new backup: an earlier one has the earlier keys.")
    if not {"attestation", "log"}.isdisjoint(result["rotated"]):
        say("A witness that is not a Tidings domain needs the origin and key that `domain witness list` now shows.")
    if "authority" in result["rotated"]:
        to_publish(result)


@panel.by_hand("domain rotate [WHAT...]", _rotated)
def _rotate(
    domain: "DomainFolder",
    what: Annotated[list[str] | None, f"{', '.join(_ROTATABLE)}. Default: the first two."] = None,
    revoke: Annotated[bool, "The old keys are stolen: disown all they signed."] = False,
    lost: Annotated[bool, "The authority key is lost: all must `peer repin`."] = False,
) -> Result:
    """Replace the domain's keys. After a restore from backup, `rotate log` starts a new log."""
    from tidings.domain import publishing

    chosen = {word.strip().lower() for word in what or _ROTATABLE[:2]}
    if not chosen <= set(_ROTATABLE):
        raise typer.BadParameter(f"what can be rotated is: {', '.join(_ROTATABLE)}.")
    if lost and "authority" not in chosen:
        raise typer.BadParameter("--lost is for `domain rotate authority`.")
    if revoke and chosen.isdisjoint(_ROTATABLE[:2]):
        raise typer.BadParameter("--revoke is for the attestation and receipt keys.")
    publishing.rotate(domain, chosen, revoke=revoke, lost=lost)
    return domain.summary() | {"rotated": sorted(chosen)}


def _audited(result: Result) -> None:
    fields({"Domain": result["domain"], "Authority": result["authority"]})
    for note in result["notes"]:
        say(note, "yellow")
    for problem in result["problems"]:
        say(problem, "red")
    if result["proof"]:
        say(f"The proof is in {result['proof']}.")
    elif result["has_proof"]:
        say("There is proof: add --proof FILE to save it.")
    if result["ok"]:
        counts = f"{result['leaves']:,} log entries, {count(result['principals'], 'principal')}"
        say(f"The log and the directory's answers agree: {counts}, {count(result['names'], 'name')}.", "green")


@panel.by_hand("domain audit [TARGET]", _audited, doing="Auditing")
def _audit(
    domain: "DomainFolder",
    target: Annotated[str | None, Spelling("URL", "Or a domain. Default: the one in --dir.")] = None,
    authority: str | None = None,
    state: Annotated[Path | None, "Keep what was seen, for the next audit."] = None,
    proof: Annotated[Path | None, "Where to save proof of misconduct."] = None,
) -> Result:
    """Check a domain's whole log against its answers. Anyone can run it."""
    from tidings.domain import outside

    return outside.audit_domain(target, domain, names.parse_fingerprint(authority), state, proof)
