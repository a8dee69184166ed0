"""The operator's commands for names, for the domain's own keys, and for audits."""

from pathlib import Path
from typing import Annotated

import typer

from federation import clock
from federation.core import names
from federation.core.errors import Code, TidingsError
from federation.core.ids import cid
from tidings.cli.operator import Dir, domain, folder_at, peer
from tidings.cli.shell import After, Authority, Limit, Result, command, working

_ROTATABLE = ("attestation", "receipt", "authority", "log")


@command(domain, "names", "names")
def list_names(folder: Dir = None, limit: Limit = 50, after: After = None) -> Result:
    """List the names, and the invites that are waiting."""
    from directory.name_bindings import listing

    with folder_at(folder).directory() as db:
        found = listing(db, after or "", limit + 1, clock.now())
    items = [{**vars(each), "principal": each.principal and cid(each.principal)} for each in found[:limit]]
    return {"items": items, "next": found[limit].name if len(found) > limit else None}


@command(domain, "suspend", "name")
def suspend(name: str, folder: Dir = None) -> Result:
    """Make mail from and to a name wait. The name stays its holder's."""
    return _suspend(name, folder, suspended=True)


@command(domain, "resume", "name")
def resume(name: str, folder: Dir = None) -> Result:
    """End a suspension."""
    return _suspend(name, folder, suspended=False)


@command(domain, "release", "name")
def release(name: str, folder: Dir = None) -> Result:
    """Take a name from its holder, so that it can be given to another. The key history stays served."""
    from directory.name_bindings import release

    place = folder_at(folder)
    with place.directory() as db:
        release(db, name := place.name(name), clock.now())
    return {"name": name, "state": "released"}


@command(domain, "withdraw", "name")
def withdraw(name: str, folder: Dir = None) -> Result:
    """Withdraw the unused invites for a name."""
    from directory.name_bindings import withdraw

    place = folder_at(folder)
    with place.directory() as db:
        if not withdraw(db, name := place.name(name)):
            raise TidingsError(Code.INVITE_INVALID, f"No unused invite is for {name}. See `tidings domain names`.")
    return {"name": name, "state": "withdrawn"}


@command(domain, "rotate", "domain")
def rotate(
    what: Annotated[
        list[str] | None, typer.Argument(metavar="WHAT...", help=f"{', '.join(_ROTATABLE)}. Default: the first two.")
    ] = None,
    folder: Dir = None,
    revoke: Annotated[
        bool, typer.Option("--revoke", help="The old keys are stolen: disown all that they signed.")
    ] = False,
    lost: Annotated[
        bool, typer.Option("--lost", help="The authority key is lost: everyone must `peer repin`.")
    ] = False,
) -> Result:
    """Replace the domain's keys. After a restore from backup, `rotate log` starts a new log."""
    from tidings.domain import rotation

    chosen = {word.strip().lower() for word in what or _ROTATABLE[:2]}
    if not chosen <= set(_ROTATABLE):
        raise typer.BadParameter(f"what can be rotated is: {', '.join(_ROTATABLE)}.")
    if lost and "authority" not in chosen:
        raise typer.BadParameter("--lost is for `domain rotate authority`.")
    if revoke and chosen.isdisjoint(_ROTATABLE[:2]):
        raise typer.BadParameter("--revoke is for the attestation and receipt keys.")
    place = folder_at(folder)
    place.config()
    rotation.rotate(place, chosen, revoke=revoke, lost=lost)
    return place.summary() | {"rotated": sorted(chosen)}


@command(peer, "repin", "repinned")
def peer_repin(
    name: Annotated[str, typer.Argument(metavar="DOMAIN")], folder: Dir = None, authority: Authority = None
) -> Result:
    """Have the relay accept the authority key that a domain shows now."""
    from tidings.domain import outside

    return outside.repin(folder_at(folder), names.parse_domain(name), names.parse_fingerprint(authority))


@command(domain, "audit", "audited")
def audit(
    target: Annotated[str | None, typer.Argument(metavar="URL", help="Or a domain. Default: the one in --dir.")] = None,
    folder: Dir = None,
    authority: Authority = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep what was seen here, and hold the next audit to it.")
    ] = None,
    proof: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save proof of misconduct.")] = None,
) -> Result:
    """Check a domain's whole log against its answers. Anyone can run it."""
    from tidings.domain import outside

    with working("Auditing"):
        return outside.audit_domain(target, folder_at(folder), names.parse_fingerprint(authority), state, proof)


def _suspend(name: str, folder: Path | None, *, suspended: bool) -> Result:
    from directory.name_bindings import suspend

    place = folder_at(folder)
    with place.directory() as db:
        suspend(db, name := place.name(name), suspended=suspended, now=clock.now())
    return {"name": name, "state": "suspended" if suspended else "active"}
